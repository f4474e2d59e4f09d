package transform

import (
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// A bequest is the headers that a delete leaves to its tombstone. In Debezium the two share one list
// until a transform rebuilds the record, so what is added to it before that shows on both.
type bequest struct {
	entered route           // how the record at hand entered the chain
	shape   *envelope.Shape // of the delete; nil if there is nothing to inherit
	headers []schema.Value
	shapes  map[[2]*envelope.Shape]*envelope.Shape // of tombstones that inherit, by their own and their delete's
}

// bequeath is the step that follows the adding of headers to a delete.
func (p *plan) bequeath(r *envelope.Record) error {
	if b, entered := p.bequest, p.bequest.entered.shape; r.Topic == b.entered.topic && r.Shape.Key == entered.Key && r.Shape.Value == entered.Value {
		b.shape, b.headers = r.Shape, copyValues(r.Headers, p.arena)
	}
	return nil
}

// admit takes note of a record that enters the chain, and reports whether it inherits headers, which live in the arena.
func (b *bequest) admit(r *envelope.Record, budget *envelope.Budget) bool {
	left := b.shape
	b.entered, b.shape = route{r.Shape, r.Topic}, nil
	if left == nil || r.Shape.Value != nil {
		return false
	}
	r.Headers = b.headers
	key := [2]*envelope.Shape{r.Shape, left}
	if b.shapes[key] == nil {
		b.shapes[key] = &envelope.Shape{Table: r.Shape.Table, Key: r.Shape.Key, Headers: left.Headers}
		budget.Spend(r.Shape.Table, left.PlanBytes())
	}
	r.Shape = b.shapes[key]
	return true
}

// copyValues returns values that borrow from the arena alone.
func copyValues(values []schema.Value, arena *schema.Arena) []schema.Value {
	copies := arena.Values(len(values))
	for i := range values {
		switch v := &values[i]; {
		case len(v.Items()) > 0:
			copies[i] = schema.IrregularValue(copyValues(v.Items(), arena), v.Irregularity())
		case len(v.Bytes()) > 0:
			copies[i] = schema.BytesValue(arena.Keep(append(arena.Buffer(), v.Bytes()...)))
		default:
			copies[i] = *v
		}
	}
	return copies
}
