// Package transform runs Kafka Connect's single message transforms on typed records.
//
// A transform is a planner: given a Shape and a topic it works out the new schemas, and returns a
// step that only moves values. Steps are cached, so a record costs a few copies.
package transform

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform/script"
	"github.com/walfeed/walfeed/schema"
)

// Chain is a connector's transforms, in order. It is safe for concurrent use. A nil Chain changes nothing.
type Chain struct {
	links    []link
	outboxes []outboxColumns
	logger   *slog.Logger
}

// A link is one configured transform.
type link struct {
	alias   string
	class   string
	planner planner
	// dropsTopics is set when the transform leaves out whole topics, where a truncate has nothing to undo.
	dropsTopics bool
}

// WithLogger returns a Chain that reports skipped and unconverted records to logger.
func (c *Chain) WithLogger(logger *slog.Logger) *Chain {
	if c == nil {
		return nil
	}
	logging := *c
	logging.logger = logger
	return &logging
}

// ChangesKeys reports whether a record may leave the chain without something that its key held.
func (c *Chain) ChangesKeys() bool {
	return c != nil && slices.ContainsFunc(c.links, func(l link) bool {
		return l.class == valueToKeyClass || l.class == outboxClass || strings.HasSuffix(l.class, "$Key") && simpleName(l.class) != "ExtractTopic"
	})
}

// HidesFields reports whether a transform masks or removes fields, perhaps after another has routed by them.
func (c *Chain) HidesFields() bool {
	return c != nil && slices.ContainsFunc(c.links, func(l link) bool {
		return slices.Contains([]string{"MaskField", "ReplaceField", "ExtractField"}, simpleName(l.class))
	})
}

// Sink returns one goroutine's instance of the chain, which hands what is left of each record to
// next. Errors of next come back as they are. A record that a transform fails on gives a *RecordError.
func (c *Chain) Sink(next envelope.Sink) envelope.Sink {
	if c == nil {
		return next
	}
	arena, left, budget := new(schema.Arena), new(bequest), new(envelope.Budget)
	stages := make([]stage, len(c.links))
	for i, link := range c.links {
		stages[i] = stage{link: link, arena: arena, bequest: left, budget: budget, logger: c.logger}
	}
	startAfresh := func() {
		// A step is counted with the shape that it is given and the one that it makes.
		*budget, left.shapes = envelope.Budget{Stages: 2 * len(stages)}, map[[2]*envelope.Shape]*envelope.Shape{}
		for i := range stages {
			stages[i].planned = planned{}
		}
	}
	startAfresh()
	var own envelope.Record
	return func(r *envelope.Record) error {
		if budget.Exceeded() {
			startAfresh()
		}
		if own = *r; !left.admit(&own, budget) {
			arena.Reset()
		}
		isTruncate := r.Partition == envelope.EveryPartition
		for i := range stages {
			err := stages[i].stepFor(&own)(&own)
			if err == nil && isTruncate && own.Value.IsNull() {
				err = errDropped
			}
			if err != nil {
				return stages[i].explain(err, isTruncate)
			}
		}
		return next(&own)
	}
}

// RecordError is a transform's failure on one record, which errors.tolerance=all may skip. The chain
// stays usable. The message never holds a value of the record.
type RecordError struct {
	Transform string // the alias
	Origin    string // the table, or else the topic
	Err       error
}

func (e *RecordError) Error() string {
	return fmt.Sprintf("transform %q failed on a record of %s: %v", e.Transform, e.Origin, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// errDropped is how a step leaves a record out.
var errDropped = errors.New("the record is dropped")

// A stage is one goroutine's instance of a link.
type stage struct {
	link
	arena   *schema.Arena
	bequest *bequest
	budget  *envelope.Budget
	logger  *slog.Logger

	// All of a stage's plans share these, which are too large to have one for each.
	jsonParser fastjson.Parser
	program    *script.Program

	planned
}

// planned is what a stage drops when the budget is exceeded.
type planned struct {
	steps    stepCache[route]
	lastSeen route
	lastStep step
	interned memo[string] // topics and other names that are made from values
}

// A route is all that a plan may depend on.
type route struct {
	shape *envelope.Shape
	topic string
}

func (s *stage) stepFor(r *envelope.Record) step {
	if r.Shape != s.lastSeen.shape || r.Topic != s.lastSeen.topic {
		s.lastSeen = route{r.Shape, r.Topic}
		s.lastStep = s.steps.of(s, s.lastSeen, func() step { return s.planner.step(&plan{route: s.lastSeen, stage: s}) })
	}
	return s.lastStep
}

// explain turns a step's error into the chain's result.
func (s *stage) explain(err error, isTruncate bool) error {
	if errors.Is(err, errDropped) && (!isTruncate || s.dropsTopics) {
		return nil
	}
	if isTruncate {
		return fmt.Errorf("%s was truncated, and transform %q cannot tell consumers so (%w): "+
			"set skipped.operations=t to go on without truncate events", s.lastSeen.origin(), s.alias, err)
	}
	return &RecordError{Transform: s.alias, Origin: s.lastSeen.origin(), Err: err}
}

// origin prefers the table, because a topic may have been made from a value.
func (r route) origin() string {
	if r.shape.Table != nil {
		return "table " + r.shape.Table.ID.String()
	}
	return "topic " + r.topic
}
