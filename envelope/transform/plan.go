package transform

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/walfeed/walfeed/envelope"
)

// A planner is a configured transform. It works out what to do with the records of one Shape and topic.
type planner func(*plan) (step, error)

// A step changes a record in place, or returns errDropped. It never writes to the items or bytes
// that the record borrows, and takes what it needs from the plan's arena.
type step func(*envelope.Record) error

// A plan is what a planner has to go by.
type plan struct {
	route
	*stage
}

// step plans, and holds a failure back for the records that reach the step.
func (planner planner) step(p *plan) step {
	planned, err := planner(p)
	if err != nil {
		return fail(err)
	}
	return planned
}

func pass(*envelope.Record) error { return nil }

func drop(*envelope.Record) error { return errDropped }

func fail(err error) step { return func(*envelope.Record) error { return err } }

// moveTo returns the step that changes only the topic.
func moveTo(topic string) step {
	return func(r *envelope.Record) error {
		r.Topic = topic
		return nil
	}
}

// byNullness runs one step for records with a null value and another for the rest.
func byNullness(null, present step) step {
	return func(r *envelope.Record) error {
		if r.Value.IsNull() {
			return null(r)
		}
		return present(r)
	}
}

// then runs one step after another.
func (first step) then(second step) step {
	return func(r *envelope.Record) error {
		if err := first(r); err != nil {
			return err
		}
		return second(r)
	}
}

// on returns a plan for the records that an earlier step of the same transform gave another Shape.
func (p *plan) on(shape *envelope.Shape) *plan {
	return &plan{route: route{shape, p.topic}, stage: p.stage}
}

func (p *plan) log(level slog.Level, message string, attributes ...slog.Attr) {
	attributes = append(attributes, slog.String("transform", p.alias), slog.String("origin", p.origin()))
	cmp.Or(p.logger, slog.Default()).LogAttrs(context.Background(), level, message, attributes...)
}

// replanned returns the step that runs transform on whatever Shape an earlier step has left.
func (p *plan) replanned(transform planner) step {
	var steps stepCache[*envelope.Shape]
	return func(r *envelope.Record) error {
		return steps.of(p.stage, r.Shape, func() step { return transform.step(p.on(r.Shape)) })(r)
	}
}
