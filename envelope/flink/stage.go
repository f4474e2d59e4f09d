package flink

import (
	"fmt"
	"log/slog"
	"sync"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Job is one run of a job: what the goroutines that publish its records share.
type Job struct {
	options *Options
	logger  *slog.Logger

	mu      sync.Mutex
	history history
	warned  map[schema.TableID]bool
}

// NewJob starts a run. If there is a schema topic, published holds the newest value of each of its keys.
func NewJob(options *Options, published map[string][]byte, logger *slog.Logger) (*Job, error) {
	history, err := restoreHistory(published)
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", options.SchemaTopic, err)
	}
	return &Job{options: options, logger: logger, history: history, warned: map[schema.TableID]bool{}}, nil
}

// A stage is one goroutine's part in a Job.
type stage struct {
	*Job
	next, announce envelope.Sink
	arena          schema.Arena

	plans       map[*envelope.Shape][]*Output
	budget      envelope.Budget // of plans
	lastShape   *envelope.Shape
	lastOutputs []*Output
	// seen holds the columns of each table as this goroutine last saw them, so that one that reads
	// behind another does not announce the past as a change.
	seen map[stream][]field
}

// Sink returns one goroutine's instance of the job, which hands records to next. Schema changes go
// to announce, which must put them ahead of whatever any goroutine sends later. A nil Job changes nothing.
func (j *Job) Sink(next, announce envelope.Sink) envelope.Sink {
	if j == nil {
		return next
	}
	s := &stage{Job: j, next: next, announce: announce, plans: map[*envelope.Shape][]*Output{}, seen: map[stream][]field{}}
	return s.take
}

func (s *stage) take(r *envelope.Record) error {
	if r.Shape.Table == nil {
		return s.next(r)
	}
	if r.Shape.Value == nil {
		return nil // each output makes its own tombstones
	}
	if r.Shape != s.lastShape {
		if err := s.turnTo(r); err != nil {
			return err
		}
	}
	s.arena.Reset()
	for _, output := range s.lastOutputs {
		if err := output.emit(r, &s.arena, s.next); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) turnTo(r *envelope.Record) (err error) {
	outputs, planned := s.plans[r.Shape]
	if !planned {
		var settle func(int, []Column) ([]Column, error)
		if s.options.SchemaTopic != "" {
			settle = func(rule int, columns []Column) ([]Column, error) { return s.settle(r, rule, columns) }
		}
		if outputs, err = s.options.outputs(r.Shape, r.Topic, settle); err != nil {
			return err
		}
		if s.budget.Exceeded() {
			s.plans, s.budget = map[*envelope.Shape][]*Output{}, envelope.Budget{}
		}
		s.budget.Spend(r.Shape.Table, r.Shape.PlanBytes()*max(len(outputs), 1))
		s.plans[r.Shape] = outputs
		for _, output := range outputs {
			s.checkIdentity(output)
		}
	}
	s.lastShape, s.lastOutputs = r.Shape, outputs
	return nil
}

// NeedsFullIdentity reports whether a consumer in Flink lacks the old rows that it retracts.
func (o *Output) NeedsFullIdentity() bool {
	return (o.Format == DebeziumJSON || o.Format == CanalJSON) && o.Table.Identity != schema.IdentityFull && !o.options.Upserts
}

func (j *Job) checkIdentity(output *Output) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if id := output.Table.ID; j.options.ForFlink && output.NeedsFullIdentity() && !j.warned[id] {
		j.warned[id] = true
		j.logger.Warn("updates and deletes will lack their old rows, which Flink needs to read them",
			"table", id.String(), "fix", "ALTER TABLE "+id.SQL()+" REPLICA IDENTITY FULL")
	}
}
