package snapshot

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// prepare checks that the locked table's columns are those of the snapshot. For
// a table's first chunk of the round, it also decides how to split it.
func (r *reader) prepare(ctx context.Context, w *work, fields []pgconn.FieldDescription) error {
	if w.splitter != nil {
		return w.splitter.checkColumns(w.Shape, fields)
	}
	layout, err := readLayout(ctx, r.conn, w.Table, r.Withholding)
	if err != nil {
		return err
	}
	if err := layout.checkColumns(w.Shape, fields); err != nil {
		return err
	}
	// Such rows can only be told from their repeats by starting the topic afresh.
	keyless := len(r.plan.KeyColumns()) == 0 && !w.Subset && (layout.key == nil || !r.Fresh)
	if keyless {
		layout.key, layout.integer = nil, false
	}
	if keyless && r.Live && r.ExactPossible {
		w.NeedsExactRound = true
		r.queue.postpone(w)
		return errSkipped
	}
	s := &splitter{layout: layout, from: w.from(), tailFirst: r.Settings.TailFirst}
	if w.chunkRows == 0 {
		w.chunkRows = min(layout.rowsByBytes(), firstChunkRows)
	}
	if !layout.tiny(r.chunkRows(w)) {
		if err := s.measureSpread(ctx, r.conn, r.Settings.FactorLow, r.Settings.FactorHigh); err != nil {
			return err
		}
	}
	r.queue.update(func() { r.adopt(w, s, keyless) })
	return r.truncateStale(w)
}

func (l *layout) checkColumns(shape *schema.Table, fields []pgconn.FieldDescription) error {
	for _, field := range fields {
		// Some changes of type, such as timestamp to timestamptz, rewrite nothing.
		described := shape.Columns[shape.ColumnIndex(field.Name)].Type.Root()
		if l.numbers[field.Name] != field.TableAttributeNumber || described.OID != field.DataTypeOID {
			return errChanged
		}
	}
	return nil
}

// adopt starts a table over unless its copied ranges still mean the same.
func (r *reader) adopt(w *work, s *splitter, keyless bool) {
	w.splitter, w.Estimate = s, max(w.Estimate, s.rows)
	if w.key != nil && slices.Equal(w.key, s.key) {
		return
	}
	again := w.partly() || w.Whole || w.Tainted && s.key == nil
	if again {
		r.Log.Warn("a table is copied again from the start, because its key has changed or it has none to resume by", "table", w.Shape.ID.String())
	}
	w.Stale = w.Stale || again && r.Fresh || keyless && (!r.Fresh || w.Loose)
	w.key, w.left, w.placement, w.Whole = s.key, []*span{{}}, nil, s.key == nil
	w.rows.Store(0)
	w.begun.Store(false)
}

// truncateStale tells consumers to drop what the topic holds of a table.
func (r *reader) truncateStale(w *work) error {
	if !w.Stale {
		return nil
	}
	skipped := r.plan.Skips(envelope.Truncate)
	if skipped {
		r.Log.Warn("skipped.operations holds t, so consumers are not told to drop this table's earlier rows before it is copied again",
			"table", w.Shape.ID.String())
	}
	source := r.Source
	source.Snapshot = envelope.NotSnapshot
	if err := r.plan.Emit(&envelope.Change{Op: envelope.Truncate, Source: source}); err != nil {
		return err
	}
	if err := r.lane.Flush(); err != nil {
		return err
	}
	r.queue.update(func() { w.Stale, w.Loose = false, skipped || !r.Fresh })
	return nil
}
