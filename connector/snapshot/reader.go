package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// ErrViewLost means that the session that held a round's snapshot has ended.
var ErrViewLost = errors.New("the snapshot is gone")

// errSkipped means that a table needs no chunk in this round.
var errSkipped = errors.New("skipped")

// reader copies one chunk after another, each in a transaction of its own: a lock
// kept for a whole round would hold up an ALTER TABLE, and the application behind it.
type reader struct {
	*Round
	conn          *pgx.Conn
	in            *bufio.Reader
	inTransaction bool

	// The table of the last chunk.
	shape *schema.Table
	lane  Lane
	plan  *envelope.Plan
}

func (r *reader) run(ctx context.Context) {
	defer r.hangUp()
	defer r.closeLane()
	for {
		if !r.Pool.pace(ctx, r.Until) && (!r.queue.readsWhole() || !r.Pool.pace(ctx, nil)) {
			return
		}
		w := r.queue.take()
		if w == nil {
			return
		}
		if err := r.copyNext(ctx, w); err != nil {
			r.queue.fail(explain(w, err))
		}
		r.queue.release()
	}
}

func (r *reader) connect(ctx context.Context) (err error) {
	if r.conn == nil {
		r.conn, err = r.Pool.get(ctx)
	}
	return err
}

func (r *reader) closeLane() {
	if r.lane != nil {
		r.lane.Close()
	}
	r.lane, r.shape = nil, nil
}

func (r *reader) hangUp() {
	switch {
	case r.conn == nil:
	case r.Settings.CloseIdleReaders || r.conn.IsClosed() || r.inTransaction:
		Disconnect(r.conn)
	default:
		r.Pool.put(r.conn)
	}
}

func explain(w *work, err error) error {
	name := w.Shape.ID
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	hidden := func(column schema.Column) bool { return w.Hidden(column.Name) }
	switch {
	case refusal != nil && strings.HasPrefix(refusal.Code, dataException) && slices.ContainsFunc(w.Shape.Columns, hidden):
		return fmt.Errorf("copy table %s: SQLSTATE %s, whose message may quote a masked value: see the server's log", name, refusal.Code)
	case !hasCode(err, insufficientPrivilege):
		return fmt.Errorf("copy table %s: %w", name, err)
	case strings.Contains(err.Error(), "row-level security"):
		return fmt.Errorf("copy table %s: %w: its policies would hide rows, so give the connector's role BYPASSRLS", name, err)
	default:
		return fmt.Errorf("copy table %s: %w: GRANT SELECT ON %s to the connector's role", name, err, name.SQL())
	}
}

// copyNext copies a table's next chunk, or puts the table off.
func (r *reader) copyNext(ctx context.Context, w *work) error {
	err := r.tryNext(ctx, w)
	switch {
	case hasCode(err, lockNotAvailable, deadlockDetected) && !r.conn.IsClosed():
		if !w.locked {
			r.Log.Warn("the copy of a table waits for another session's lock", "table", w.Shape.ID.String())
		}
		w.locked = true
		r.queue.retryLater(w)
	case errors.Is(err, errChanged):
		r.Log.Info("a table is left to the next round", "table", w.Shape.ID.String(), "cause", err)
		r.queue.postpone(w)
	case !errors.Is(err, errSkipped):
		return err
	}
	return r.rollBack(ctx)
}

func (r *reader) rollBack(ctx context.Context) error {
	if !r.inTransaction {
		return nil
	}
	_, err := r.conn.Exec(ctx, "ROLLBACK")
	r.inTransaction = err != nil
	return err
}

func (r *reader) tryNext(ctx context.Context, w *work) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	if w.splitter == nil {
		if err := r.describe(ctx, w); err != nil {
			return err
		}
	}
	if r.shape != w.Shape {
		// A lane remembers every shape that it has seen, so it serves one table.
		r.closeLane()
		r.lane = r.NewLane()
		var err error
		if r.plan, err = r.lane.Plan(w.Shape); err != nil {
			return err
		}
		r.shape = w.Shape
	}
	fields, err := r.lock(ctx, w)
	if err != nil {
		return err
	}
	w.locked = false
	if err := r.prepare(ctx, w, fields); err != nil {
		return err
	}
	return r.copyChunk(ctx, w)
}

func (r *reader) describe(ctx context.Context, w *work) error {
	spec, err := r.currentSpec(w)
	if err != nil {
		return err
	}
	if spec == nil {
		r.Log.Warn("a table is no longer captured, so its copy ends here", "table", w.Shape.ID.String())
		r.queue.update(func() { r.queue.remove(w) })
		return errSkipped
	}
	r.queue.update(func() { w.Spec = *spec })
	return spec.CheckSQL(ctx, r.conn)
}

// lock begins a chunk's transaction, and returns what the table's published
// columns stand for today. Selecting no rows locks the table as LOCK would, but
// needs no privilege on the other columns.
func (r *reader) lock(ctx context.Context, w *work) (fields []pgconn.FieldDescription, err error) {
	var names []string
	for i := range w.Shape.Columns {
		if r.plan.Publishes(i) && w.Select == "" {
			names = append(names, w.Shape.Columns[i].Name)
		}
	}
	// pg_class is read under the snapshot; regclass and pg_relation_filenode are not.
	r.inTransaction = true
	results := r.conn.PgConn().Exec(ctx, fmt.Sprintf(`%s; SELECT %s FROM %s LIMIT 0;
		%s SELECT %s::regclass::oid = %d AND EXISTS (SELECT FROM tree) AND NOT EXISTS (
			SELECT FROM storage JOIN pg_class USING (oid) WHERE relfilenode IS DISTINCT FROM pg_relation_filenode(oid))`,
		importing(r.View.name), columnList(names), w.from(), storageOf(fmt.Sprintf("'{%d}'", w.OID)), literal(w.Shape.ID.SQL()), w.OID))
	same := false
	for results.NextResult() {
		result := results.ResultReader()
		described := slices.Clone(result.FieldDescriptions())
		if result.NextRow() {
			same = string(result.Values()[0]) == "t"
		} else if len(described) > 0 {
			fields = described
		}
		_, _ = result.Close() // results.Close returns the same
	}
	switch err := results.Close(); {
	case hasCode(err, undefinedTable, undefinedColumn, undefinedSchema), err == nil && !same:
		return nil, errChanged
	case hasCode(err, invalidParameter, undefinedObject, notInPrerequisiteState):
		return nil, fmt.Errorf("%w: %w", ErrViewLost, err)
	default:
		return fields, err
	}
}

// findEmptyTables looks from the end of the queue for a table with rows, since
// the copy's last row is marked. A failure here only costs the mark.
func (r *reader) findEmptyTables(ctx context.Context) {
	defer r.hangUp()
	if len(r.queue.tables) < 2 || r.connect(ctx) != nil {
		return
	}
	for _, w := range slices.Backward(r.queue.tables) {
		if w.Select != "" {
			return
		}
		r.inTransaction = true
		results, err := r.conn.PgConn().Exec(ctx, importing(r.View.name)+"; SELECT 1 FROM "+w.from()+" LIMIT 1").ReadAll()
		if r.rollBack(ctx) != nil || err != nil || len(results[len(results)-1].Rows) > 0 {
			return
		}
		w.empty = true
	}
}
