package connector

import (
	"context"
	"slices"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// The copier is the follower's gate. During a first copy, and that of a created table, it keeps one rule true
// at every commit: the topics equal the copied ranges as of the position.

// withhold makes the gate judge the tables whose exact copy is unfinished or yet to be begun.
func (c *copier) withhold() {
	clear(c.withheld)
	untold := slices.Contains(c.config.Records.Skipped, envelope.Truncate)
	for _, job := range c.jobs {
		if !c.withholds(job) {
			continue
		}
		for _, t := range job.pending() {
			// Without a truncate event, consumers keep the earlier rows, and need their deletes.
			if t.Loose = t.Loose || untold && (t.Stale || t.Whole); !t.Loose {
				c.withheld[t.OID] = t
			}
		}
	}
	for oid, t := range c.unadopted {
		if t != nil {
			c.withheld[oid] = t
		}
	}
	if len(c.withheld) == 0 {
		c.withheldEvents = withheldEvents{}
	}
	c.follower.gate = nil
	if len(c.withheld) > 0 || c.config.Signals.Table != "" {
		c.follower.gate = c
	}
}

func (c *copier) concerns(table *schema.Table) bool {
	return c.isSignalTable(table.ID) || len(c.withheld) > 0 && c.withheld[table.OID] != nil
}

func (c *copier) judge(ctx context.Context, steps []step) error {
	byShape := map[*streamTable][]*step{}
	for i := range steps {
		step := &steps[i]
		switch {
		case step.table == nil || step.kind == wal.Truncate:
		case c.isSignalTable(step.table.Table.ID):
			if err := c.signalRow(ctx, step); err != nil {
				return err
			}
		case c.withheld[step.table.Table.OID] != nil:
			byShape[step.table] = append(byShape[step.table], step)
		}
	}
	// A table that turns loose does so for the whole batch, since shapes are judged in no order.
	for shape := range byShape {
		if t := c.withheld[shape.Table.OID]; t != nil {
			if _, placeable := t.KeyPositions(shape.Table); !placeable {
				c.loosen(t)
			}
		}
	}
	var ghosts []step
	for shape, changes := range byShape {
		if t := c.withheld[shape.Table.OID]; t != nil {
			var err error
			if ghosts, err = c.judgeTable(ctx, t, changes, ghosts); err != nil {
				return err
			}
		}
	}
	return c.layGhosts(ctx, ghosts, &steps[0])
}

// loosen gives up withholding a table's changes, which is always safe for its final state.
func (c *copier) loosen(t *jobTable) {
	c.log.Warn("the key of a half-copied table has changed, so some of its rows may be published twice", "table", t.name)
	t.Loose = true
	delete(c.withheld, t.OID)
	c.storeProgress()
}

// judgeTable keeps of each change the side that lies in a copied range. It adds
// to ghosts the withheld ends of rows that may have been seen in an aborted chunk.
func (c *copier) judgeTable(ctx context.Context, t *jobTable, changes []*step, ghosts []step) ([]step, error) {
	copied := make([]bool, 2*len(changes))
	if key, _ := t.KeyPositions(changes[0].table.Table); key != nil {
		var err error
		if copied, err = c.copiedKeys(ctx, t, keysOf(changes, key)); err != nil {
			return nil, err
		}
	}
	outbox := c.config.Transforms.IsOutbox(changes[0].table.Table)
	for i, step := range changes {
		before, after, change := copied[2*i], copied[2*i+1], &step.change
		if t.Tainted && !before && endsKey(step) {
			ghost := *step
			ghost.change.Op, ghost.change.After = envelope.Delete, nil
			ghosts = append(ghosts, ghost)
		}
		switch {
		case before && after:
		case before:
			step.kind, change.Op, change.After = wal.Delete, envelope.Delete, nil
		case after:
			for column := range change.After {
				change.After[column] = newValue(change, column)
			}
			step.kind, change.Op, change.Before, change.KeyOnly = wal.Insert, envelope.Create, nil, false
		case outbox:
			c.withholdEvent(step)
		default:
			step.kind = wal.Nothing
		}
	}
	return ghosts, nil
}

func (c *copier) copiedKeys(ctx context.Context, t *jobTable, keys [][]string) ([]bool, error) {
	c.connLock.Lock()
	defer c.connLock.Unlock()
	return t.Copied(ctx, c.conn, keys)
}

// keysOf lists, column by column, each change's old key and then its new one.
func keysOf(changes []*step, key []int) [][]string {
	columns := make([][]string, len(key))
	for i, column := range key {
		for _, step := range changes {
			change := &step.change
			var before, after schema.Datum
			switch {
			case change.After == nil:
				before, after = change.Before[column], change.Before[column]
			case change.Before == nil:
				before, after = change.After[column], change.After[column]
			default:
				before, after = change.Before[column], newValue(change, column)
			}
			columns[i] = append(columns[i], string(before.Text), string(after.Text))
		}
	}
	return columns
}

// newValue takes an unchanged TOAST value from the old row, if that has it.
func newValue(change *envelope.Change, column int) schema.Datum {
	if change.After[column].Presence == schema.Unchanged && change.Before != nil && change.Before[column].Presence == schema.Present {
		return change.Before[column]
	}
	return change.After[column]
}

// endsKey reports whether a change leaves no row under its old record key.
func endsKey(step *step) bool {
	change := &step.change
	if change.Before == nil || change.After == nil {
		return change.After == nil
	}
	return slices.ContainsFunc(step.table.plan.KeyColumns(), func(column int) bool {
		return string(change.Before[column].Text) != string(newValue(change, column).Text)
	})
}

// layGhosts sends deletes in a Kafka transaction and aborts it, so that they reach
// just the consumers that may have seen the aborted rows. It does so before the
// held steps, which begin with first, can move the stored position past them.
func (c *copier) layGhosts(ctx context.Context, ghosts []step, first *step) error {
	if len(ghosts) == 0 {
		return nil
	}
	f := c.follower
	if f.lane.added > f.checkpointed && first.number > 1 {
		c.offset.Position.Split = offsets.Split{TxID: uint32(first.change.Source.TxID), Changes: first.number - 1} //nolint:gosec // an xid of the stream
	}
	if err := f.lane.commit(&c.offset); err != nil {
		return err
	}
	lane, plans := c.newLane(ctx), map[*streamTable]*envelope.Plan{}
	lane.doomed = true
	for i := range ghosts {
		ghost := &ghosts[i]
		if plans[ghost.table] == nil {
			plan, err := lane.plan(ghost.table.Table)
			if err != nil {
				return err
			}
			plans[ghost.table] = plan
		}
		if err := plans[ghost.table].Emit(&ghost.change); err != nil {
			return err
		}
	}
	return lane.abort()
}
