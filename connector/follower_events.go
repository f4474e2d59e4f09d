package connector

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
)

var rowOps = [...]envelope.Op{wal.Insert: envelope.Create, wal.Update: envelope.Update, wal.Delete: envelope.Delete}

// receive turns an event into steps, and keeps count of where the stream is.
func (f *follower) receive(ctx context.Context, event *wal.Event) error {
	if event.Relation != nil {
		if err := f.describe(ctx, event.Relation); err != nil {
			return err
		}
	}
	switch event.Kind {
	case wal.Insert, wal.Update, wal.Delete:
		return f.receiveRow(ctx, event)
	case wal.Begin:
		return f.receiveBegin(ctx, event)
	case wal.Commit:
		return f.receiveCommit(ctx, event)
	case wal.Keepalive:
		// Inside a transaction it says nothing of that one, and it can go backwards.
		if f.inTransaction {
			return nil
		}
		f.position.LSN, f.caughtUp = max(f.position.LSN, event.LSN), true
		return f.take(ctx, f.newStep(wal.Keepalive, event))
	case wal.Origin:
		f.source.Origin, f.source.OriginLSN = event.Origin, event.OriginLSN
	case wal.Truncate:
		return f.receiveTruncate(ctx, event)
	case wal.Message:
		return f.receiveMessage(ctx, event)
	case wal.Nothing:
	}
	return nil
}

func (f *follower) newStep(kind wal.Kind, event *wal.Event) *step {
	f.source.LSN = event.LSN
	f.step.kind, f.step.table, f.step.otherRow, f.step.number, f.step.position = kind, nil, nil, f.changes, f.position
	f.step.change = envelope.Change{Source: f.source}
	return &f.step
}

func (f *follower) receiveBegin(ctx context.Context, event *wal.Event) error {
	f.inTransaction, f.changes = true, 0
	f.source = envelope.Source{TxID: uint64(event.TxID), Micros: event.Micros, PreviousCommit: f.source.PreviousCommit}
	if f.position.Split.TxID == event.TxID {
		f.replay = f.position.Split
		f.lane.builder.SetReplaying(true)
	}
	if err := f.refreshXmin(ctx); err != nil {
		return err
	}
	return f.take(ctx, f.newStep(wal.Begin, event))
}

func (f *follower) refreshXmin(ctx context.Context) error {
	interval := f.session.config.Stream.XminInterval
	if interval == 0 || f.now.Before(f.duties.xmin) {
		return nil
	}
	f.duties.xmin = f.now.Add(interval)
	xmin, err := f.session.source.CatalogXmin(ctx)
	f.lane.builder.SetXmin(xmin)
	return err
}

// count notes one more change of the transaction, and ends the replay at the
// first that is new.
func (f *follower) count(event *wal.Event) {
	f.changes++
	switch replay := &f.replay; {
	case replay.TxID == 0, event.LSN < replay.AtLSN:
	case replay.Changes > 0 && (replay.AtLSN == 0 || event.LSN == replay.AtLSN):
		replay.Changes--
	default:
		f.endReplay()
	}
}

func (f *follower) endReplay() {
	f.replay = offsets.Split{}
	f.lane.builder.SetReplaying(false)
}

func (f *follower) receiveCommit(ctx context.Context, event *wal.Event) error {
	if f.deferred.inOrder != nil {
		if err := f.releaseAll(ctx); err != nil {
			return err
		}
	}
	f.endReplay()
	f.inTransaction = false
	f.position = offsets.Position{LSN: event.LSN, TxID: uint32(f.source.TxID), Micros: f.source.Micros}
	if f.onCommit != nil {
		f.onCommit(f.position.TxID)
	}
	step := f.newStep(wal.Commit, event)
	f.source.PreviousCommit = event.LSN
	return f.take(ctx, step)
}

func (f *follower) receiveRow(ctx context.Context, event *wal.Event) error {
	table, err := f.tables.get(event.Table)
	if err != nil {
		return err
	}
	if table.Provisional && table.describedIn != f.source.TxID || table.hasNewLabel(event.After) || table.hasNewLabel(event.Before) {
		if table, err = f.describeAgain(ctx, table, event); err != nil {
			return err
		}
	}
	if f.count(event); table.plan == nil {
		return nil
	}
	step := f.newStep(event.Kind, event)
	step.table, step.change.Op, step.change.KeyOnly = table, rowOps[event.Kind], event.KeyOnly
	if step.change.Before, step.change.After, err = table.arrange(event.Before, event.After); err != nil {
		return err
	}
	if table.defersRows {
		err = f.takeOrDefer(ctx, step)
	} else {
		err = f.take(ctx, step)
	}
	if table.Order != nil {
		// They would keep the buffer of a huge message alive.
		clear(table.before)
		clear(table.after)
	}
	return err
}

func (f *follower) receiveTruncate(ctx context.Context, event *wal.Event) error {
	for _, oid := range event.Tables {
		if err := f.releaseBefore(ctx, oid, nil); err != nil {
			return err
		}
	}
	f.count(event)
	var told []uint32
	for _, oid := range event.Tables {
		table, err := f.tables.get(oid)
		if err != nil {
			return err
		}
		if table.plan == nil || table.plan.Skips(envelope.Truncate) || slices.Contains(told, table.Table.OID) {
			continue
		}
		if table.Leaf {
			if err := f.checkWholeTruncate(ctx, table, event.Tables); err != nil {
				return err
			}
			told = append(told, table.Table.OID)
		}
		step := f.newStep(wal.Truncate, event)
		step.table, step.change.Op = table, envelope.Truncate
		if err := f.take(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// checkWholeTruncate refuses the truncate of a partition unless all of its parent's were truncated with it.
func (f *follower) checkWholeTruncate(ctx context.Context, leaf *streamTable, truncated []uint32) error {
	leaves, err := f.session.source.Leaves(ctx, leaf.Table.OID, uint32(f.source.TxID))
	if err == nil && slices.ContainsFunc(leaves, func(oid uint32) bool { return !slices.Contains(truncated, oid) }) {
		return fmt.Errorf("partition %s was truncated, and a truncate event would tell consumers that all of %s is gone: "+
			"set skipped.operations=t to carry on without one", leaf.wire.ID, leaf.Table.ID)
	}
	return err
}

// receiveMessage does not hold messages: they are rare, and may be huge.
func (f *follower) receiveMessage(ctx context.Context, event *wal.Event) error {
	if err := f.settle(ctx); err != nil {
		return err
	}
	f.source.LSN = event.LSN
	if event.Transactional {
		f.count(event)
		return f.lane.builder.Message(&f.source, event.Prefix, event.Content)
	}
	f.source.TxID = 0
	if err := f.lane.builder.Message(&f.source, event.Prefix, event.Content); err != nil {
		return err
	}
	f.position.LSN, f.source.PreviousCommit = max(f.position.LSN, event.LSN), event.LSN
	f.reach(&f.position)
	return nil
}

// apply publishes a step.
func (f *follower) apply(step *step) error {
	switch step.kind {
	case wal.Begin:
		return f.lane.builder.Begin(&step.change.Source)
	case wal.Commit:
		if err := f.lane.builder.Commit(&step.change.Source); err != nil {
			return err
		}
		f.duties.split = time.Time{}
		f.reach(&step.position)
	case wal.Keepalive:
		f.session.offset.Position = step.position
		if f.lane.added > f.hurried {
			f.checkpoint(kafka.CommitSoon)
		}
	case wal.Nothing:
	default:
		if step.otherRow != nil {
			return emitKeyChangePart(step)
		}
		return step.table.plan.Emit(&step.change)
	}
	return nil
}

// reach notes that everything up to position has been published. A position
// without new records is not worth a commit of its own yet.
func (f *follower) reach(position *offsets.Position) {
	f.session.offset.Position = *position
	if f.lane.added > f.checkpointed {
		f.checkpoint(kafka.CommitWhenDue)
	}
}
