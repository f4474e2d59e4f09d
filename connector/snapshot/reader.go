package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/internal/panics"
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
	unwatch       func() (whole bool)
	in            *bufio.Reader
	inTransaction bool
	// onView says that conn is the view's own, because the server has no other to give.
	onView bool
	// blockingSince is when another session was first seen to wait for the present transaction.
	blockingSince atomic.Pointer[time.Time]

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
		err := panics.Catch(func() error { return r.copyNext(ctx, w) })
		if err != nil && !errors.Is(err, errNoConnection) {
			r.queue.fail(explain(w, err))
		}
		if r.queue.release(); err != nil {
			return
		}
	}
}

func (r *reader) closeLane() {
	if r.lane != nil {
		r.lane.Close()
	}
	r.lane, r.shape = nil, nil
}

func explain(w *work, err error) error {
	name := w.Shape.ID
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	hidden := func(column schema.Column) bool { return w.Hidden(column.Name) }
	switch {
	case refusal != nil && strings.HasPrefix(refusal.Code, dataException) && slices.ContainsFunc(w.Shape.Columns, hidden):
		return fmt.Errorf("copy table %s: SQLSTATE %s, whose message may quote a masked value: see the server's log", name, refusal.Code)
	case isOutOfLocks(err):
		return fmt.Errorf("copy table %s: %w: raise max_locks_per_transaction if this lasts", name, err)
	case !hasCode(err, insufficientPrivilege):
		return fmt.Errorf("copy table %s: %w", name, err)
	case postgres.IsRowSecurity(err):
		return fmt.Errorf("copy table %s: %w: its policies would hide rows, so give the connector's role BYPASSRLS", name, err)
	default:
		return fmt.Errorf("copy table %s: %w: GRANT SELECT ON %s to the connector's role", name, err, name.SQL())
	}
}

// copyNext copies a table's next chunk, or puts the table off.
func (r *reader) copyNext(ctx context.Context, w *work) error {
	if err := r.connect(ctx); err != nil {
		r.queue.retry(w)
		return err
	}
	if r.onView {
		r.View.connLock.Lock()
		defer r.View.connLock.Unlock()
	}
	switch err := r.tryNext(ctx, w); {
	case errors.Is(err, errYielded):
		r.hangUp() // which ends the COPY
	case r.conn.IsClosed() && err != nil:
		return err
	case errors.Is(err, errRetry):
		r.queue.retry(w)
	case hasCode(err, lockNotAvailable, deadlockDetected):
		r.queue.retryLater(w)
	case errors.Is(err, ErrViewLost) && r.View.Released():
		r.queue.postpone(w)
	case isOutOfLocks(err) && r.narrowScope(w):
		r.queue.postpone(w)
	case errors.Is(err, errChanged):
		r.Log.Info("a table is left to the next round", "table", w.Shape.ID.String(), "cause", err)
		r.queue.postpone(w)
	case !errors.Is(err, errSkipped):
		// The view's own connection must not be left in a failed transaction.
		return errors.Join(err, r.rollBack(ctx))
	}
	return r.rollBack(ctx)
}

func (r *reader) tryNext(ctx context.Context, w *work) error {
	if r.onView {
		// An error must not end the transaction that holds the snapshot.
		if err := r.beginOnView(ctx); err != nil {
			return err
		}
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
	if err := spec.CheckSQL(ctx, r.conn); err != nil {
		return err
	}
	return r.chooseScope(ctx, w)
}

// fewLeaves is how many partitions are locked without asking how much lock memory the server has.
const fewLeaves = 32

// findEmptyTables looks from the end of the queue for a table with rows, since
// the copy's last row is marked. A failure here only costs the mark.
func (r *reader) findEmptyTables(ctx context.Context) {
	defer r.hangUp()
	if len(r.queue.tables) < 2 || r.takeConnection(ctx) != nil {
		return
	}
	for _, w := range slices.Backward(r.queue.tables) {
		if w.Select != "" || len(w.Leaves) > fewLeaves {
			return
		}
		results, err := r.conn.PgConn().Exec(ctx, r.begin()+"; "+lockStatement(w.from())+"; SELECT 1 FROM "+w.from()+" LIMIT 1").ReadAll()
		if r.rollBack(ctx) != nil || err != nil || len(results[len(results)-1].Rows) > 0 {
			return
		}
		w.empty = true
	}
}
