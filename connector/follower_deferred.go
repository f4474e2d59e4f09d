package connector

import (
	"context"
	"errors"
	"slices"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Under a deferrable constraint, two rows may have one key until the commit, while a consumer keeps one row for each key.
// So only the changes of rows that had their key before the transaction are published as they come. A row that
// comes to a key waits, with all its further changes, until the end, when the key is unique again.
//
// A restart inside a split transaction receives all of it again, and defers the same rows. Each
// deferred change counts as one more change of the transaction when it is published, so a split may fall among them.

// deferredTables holds the open transaction's deferred rows.
type deferredTables struct {
	inOrder []*deferredRows
	byOID   map[uint32]*deferredRows
}

func (t *deferredTables) of(table *streamTable) *deferredRows {
	d := t.byOID[table.wire.OID]
	if d == nil {
		if t.byOID == nil {
			t.byOID = map[uint32]*deferredRows{}
		}
		d = &deferredRows{table: table}
		t.byOID[table.wire.OID], t.inOrder = d, append(t.inOrder, d)
	}
	return d
}

func (t *deferredTables) discard() {
	for _, d := range t.inOrder {
		d.log.close()
	}
	*t = deferredTables{}
}

// takeOrDefer is take for a change of a table whose key may be duplicated for a while.
func (f *follower) takeOrDefer(ctx context.Context, step *step) error {
	if f.replay.AtLSN != 0 {
		return f.take(ctx, step) // Debezium has published it
	}
	change, d := &step.change, f.deferred.of(step.table)
	for column := range change.After {
		change.After[column] = newValue(change, column)
	}
	logged := loggedChange{kind: step.kind, keyOnly: change.KeyOnly, lsn: change.Source.LSN, before: change.Before, after: change.After}
	if step.kind == wal.Insert {
		return d.add(logged)
	}
	old := change.Before
	if old == nil {
		old = change.After // the replica identity is unchanged
	}
	changesKey := step.kind == wal.Update && digestOf(old, step.table.key) != digestOf(change.After, step.table.key)
	if changesKey {
		logged.kind = wal.Delete
	}
	deferred, err := d.continues(old, logged)
	if err == nil && changesKey {
		err = d.add(logged)
	}
	if err != nil || deferred {
		return err
	}
	return f.takeLogged(ctx, d, &logged)
}

// takeLogged publishes a change, or one part of a change of key.
func (f *follower) takeLogged(ctx context.Context, d *deferredRows, c *loggedChange) error {
	step := f.newStep(c.kind, &wal.Event{LSN: c.lsn})
	change := &step.change
	step.table, change.Op, change.KeyOnly, change.Before, change.After = d.table, rowOps[c.kind], c.keyOnly, c.before, c.after
	switch c.kind {
	case wal.Delete:
		step.otherRow, change.After = c.after, nil
		d.deleteLSN = max(d.deleteLSN, c.lsn)
	case wal.Insert:
		step.otherRow, change.Before = c.before, nil
	default:
	}
	return f.take(ctx, step)
}

// emitKeyChangePart publishes the delete or the create of a change of key, with the header that names the other key.
func emitKeyChangePart(step *step) error {
	whole := step.change
	whole.Op = envelope.Update
	if step.kind == wal.Delete {
		whole.After = step.otherRow
		return step.table.plan.EmitExcept(&whole, envelope.Create, envelope.Update)
	}
	whole.Before = step.otherRow
	return step.table.plan.EmitExcept(&whole, envelope.Delete)
}

// releaseAll publishes all deferred rows, at the end of their transaction.
func (f *follower) releaseAll(ctx context.Context) error {
	for _, d := range f.deferred.inOrder {
		if err := f.release(ctx, d); err != nil {
			return err
		}
	}
	f.deferred.discard()
	return nil
}

// releaseBefore publishes a table's deferred rows ahead of its TRUNCATE, or of a shape that they do not fit. PostgreSQL
// refuses to truncate or alter a table whose keys are duplicated. next is nil for a TRUNCATE.
func (f *follower) releaseBefore(ctx context.Context, oid uint32, next *streamTable) (err error) {
	d := f.deferred.byOID[oid]
	if d == nil {
		return nil
	}
	if next == nil || !d.fits(next) {
		err = f.release(ctx, d)
	}
	if next != nil {
		d.table = next
	}
	return err
}

// release publishes first the rows that have left their key again, so that their deletes take no other row along.
func (f *follower) release(ctx context.Context, d *deferredRows) error {
	if d.count == 0 {
		return nil
	}
	d.byIdentity, d.twins = nil, nil
	if slices.Contains(d.removed, true) {
		shadowing, err := f.shadowingRows(ctx, d)
		if err != nil {
			return err
		}
		if err := f.releaseSome(ctx, d, true, shadowing); err != nil {
			return err
		}
	}
	err := f.releaseSome(ctx, d, false, nil)
	d.log.close()
	d.count, d.removed = 0, nil
	return err
}

func (f *follower) releaseSome(ctx context.Context, d *deferredRows, removed bool, withheld []bool) error {
	// A consumer that orders a key's records by source.lsn must come to the same row.
	leastLSN := d.deleteLSN + 1
	return d.log.each(func(c *loggedChange) error {
		if d.isRemoved(c.row) != removed {
			return nil
		}
		c.lsn = max(c.lsn, leastLSN)
		// What is withheld counts too, since the table may give another answer after a restart.
		if f.count(&wal.Event{LSN: c.lsn}); withheld == nil || !withheld[c.row] {
			if err := f.takeLogged(ctx, d, c); err != nil {
				return err
			}
		}
		_, err := f.attendInside(ctx, f.readClock())
		return err
	})
}

// shadowingRows finds the removed rows whose key may still belong to an older row. The stream does not tell whether
// there is one, and a consumer would lose it to their records. Unless the table shows that there is none, they are withheld.
func (f *follower) shadowingRows(ctx context.Context, d *deferredRows) (shadowing []bool, err error) {
	key, taken := d.table.key, map[rowDigest]bool{}
	if err := d.log.each(func(c *loggedChange) error {
		if c.kind == wal.Insert && !d.removed[c.row] {
			taken[digestOf(c.after, key)] = true
		}
		return nil
	}); err != nil {
		return nil, err
	}
	shadowing = make([]bool, d.count)
	request := postgres.RereadRequest{Relation: &d.table.Relation, Key: key, Bytes: rereadBytes}
	var asked []uint32
	ask := func() error {
		for len(asked) > 0 {
			answers, err := f.rereader.Read(ctx, &request)
			if err != nil {
				return err
			}
			var unanswered error
			for i, answer := range answers {
				if shadowing[asked[i]] = !errors.Is(answer.Missing, postgres.ErrRowGone); shadowing[asked[i]] && answer.Missing != nil {
					unanswered = answer.Missing
				}
			}
			if unanswered != nil {
				f.rereader.ReportWithheld(d.table.Table.ID, unanswered)
			}
			asked, request.Rows = asked[len(answers):], request.Rows[len(answers):]
		}
		_, err := f.attendInside(ctx, f.readClock())
		return err
	}
	if err := d.log.each(func(c *loggedChange) error {
		if c.kind != wal.Insert || !d.removed[c.row] || taken[digestOf(c.after, key)] {
			return nil
		}
		row := make(schema.Row, len(c.after))
		for _, column := range key {
			row[column] = schema.Datum{Text: slices.Clone(c.after[column].Text), Presence: c.after[column].Presence}
		}
		asked, request.Rows = append(asked, c.row), append(request.Rows, postgres.ChangedRow{After: row, TxID: uint32(f.source.TxID)})
		if len(asked) < maxRereadRows {
			return nil
		}
		return ask()
	}); err != nil {
		return nil, err
	}
	return shadowing, ask()
}
