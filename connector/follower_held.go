package connector

import (
	"context"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

const (
	maxHeldSteps = 2048
	maxHeldBytes = 1 << 20
	datumBytes   = 32
)

// step is one thing to publish.
type step struct {
	kind     wal.Kind     // Nothing for a change that was withheld
	table    *streamTable // nil unless it is a change
	change   envelope.Change
	number   uint64           // of the change within its transaction, from 1
	position offsets.Position // after a Commit or a Keepalive

	// otherRow is set where a Delete or an Insert is one part of a change of key. It is the new row or the old one.
	otherRow schema.Row

	wasReread bool // the table has been asked for the values that the change lacks
}

// gate decides which changes are published while tables are being copied.
type gate interface {
	// concerns reports whether the table's changes must be judged.
	concerns(table *schema.Table) bool
	// judge may withhold a step by setting its kind to wal.Nothing, or rewrite
	// its change. It is given all held steps, in order, before any is published.
	judge(ctx context.Context, steps []step) error
}

// heldSteps wait for an answer from the server, so that one query serves many
// changes. Whatever follows a held step is held too, to keep the order.
type heldSteps struct {
	steps []step
	data  []schema.Datum
	arena schema.Arena
	bytes int
}

// take publishes a step now if it can, else holds it.
func (f *follower) take(ctx context.Context, step *step) error {
	held := &f.held
	if f.replay.TxID != 0 || len(held.steps) == 0 && !f.mustAsk(step) {
		return f.apply(step)
	}
	held.steps = append(held.steps, *step)
	kept := &held.steps[len(held.steps)-1]
	change := &kept.change
	held.bytes += rowBytes(change.Before) + rowBytes(change.After) + rowBytes(step.otherRow)
	if len(held.steps) >= maxHeldSteps || held.bytes >= maxHeldBytes {
		// The last step is published before the next read, so its rows, which may be huge, need no copy.
		return f.settle(ctx)
	}
	change.Before, change.After, kept.otherRow = held.keep(change.Before), held.keep(change.After), held.keep(kept.otherRow)
	return nil
}

func (f *follower) mustAsk(step *step) bool {
	return step.table != nil && (step.lacksValues() || f.gate != nil && f.gate.concerns(step.table.Table))
}

func rowBytes(row schema.Row) (bytes int) {
	for i := range row {
		bytes += datumBytes + len(row[i].Text)
	}
	return bytes
}

// keep copies a row out of the network's buffer.
func (h *heldSteps) keep(row schema.Row) schema.Row {
	if row == nil {
		return nil
	}
	start := len(h.data)
	for _, datum := range row {
		datum.Text = h.arena.Keep(append(h.arena.Buffer(), datum.Text...))
		h.data = append(h.data, datum)
	}
	return h.data[start:len(h.data):len(h.data)]
}

// settle publishes the held steps.
func (f *follower) settle(ctx context.Context) error {
	held := &f.held
	if len(held.steps) == 0 {
		return nil
	}
	if f.gate != nil {
		if err := f.gate.judge(ctx, held.steps); err != nil {
			return err
		}
	}
	if err := f.applyHeld(ctx); err != nil {
		return err
	}
	clear(held.steps)
	clear(held.data)
	held.steps, held.data, held.bytes = held.steps[:0], held.data[:0], 0
	held.arena.Reset()
	return nil
}

// applyHeld re-reads values as their turn comes. Those can make a few held steps
// take longer than Kafka lets a transaction last, so it splits one here too.
func (f *follower) applyHeld(ctx context.Context) error {
	steps, unpublished := f.held.steps, 0
	for i := range steps {
		step := &steps[i]
		if step.awaitsReread() {
			bytes, err := f.reread(ctx, steps[i:], rereadBytes-unpublished)
			if err != nil {
				return err
			}
			unpublished += bytes
		}
		if step.wasReread {
			if split, abandon := f.splitDue(f.readClock()); split {
				if err := f.split(&step.change.Source, step.number-1, abandon); err != nil {
					return err
				}
			}
		}
		unpublished -= step.rereadSize()
		if err := f.apply(step); err != nil {
			return err
		}
		for _, column := range step.change.Reread {
			step.change.After[column] = schema.Datum{} // it may be large
		}
	}
	return nil
}
