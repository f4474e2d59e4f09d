package snapshot

import (
	"context"
	"errors"
	"strings"
)

// errNoConnection ends a reader for which the server has no connection to spare.
var errNoConnection = errors.New("no connection to spare")

// connect gives the reader a connection. If the server is short of them, the reader leaves the work
// to the others, and the last one reads on the view's own connection.
func (r *reader) connect(ctx context.Context) error {
	if r.conn != nil {
		return nil
	}
	if r.Pool.isShort() && r.leave() {
		return errNoConnection
	}
	err := r.takeConnection(ctx)
	if !r.Pool.noteRefusal(err, r.Log) {
		return err
	}
	if r.leave() {
		return errNoConnection
	}
	r.conn, r.onView = r.View.conn, true
	return nil
}

// leave takes the reader out of the count of those at work, unless it is the last.
func (r *reader) leave() bool {
	for {
		readers := r.readers.Load()
		if readers == 1 || r.readers.CompareAndSwap(readers, readers-1) {
			return readers > 1
		}
	}
}

func (r *reader) takeConnection(ctx context.Context) (err error) {
	if r.conn, err = r.Pool.get(ctx); err == nil {
		r.unwatch = r.watchConnection(ctx)
	}
	return err
}

func (r *reader) hangUp() {
	switch {
	case r.conn == nil, r.onView:
	case !r.unwatch() || r.Settings.CloseIdleReaders || r.conn.IsClosed() || r.inTransaction:
		Disconnect(r.conn)
	default:
		r.Pool.put(r.conn)
	}
	r.conn, r.inTransaction, r.onView = nil, false, false
}

// begin returns the statements that open a chunk's transaction under the view.
func (r *reader) begin() string {
	r.blockingSince.Store(nil)
	r.inTransaction = true
	if r.onView {
		return strings.ReplaceAll(readerSettings, "SET ", "SET LOCAL ")
	}
	return importing(r.View.name)
}

// beginOnView sets a savepoint, since going back to it releases a chunk's locks and keeps the snapshot.
func (r *reader) beginOnView(ctx context.Context) error {
	if r.View.Released() {
		return ErrViewLost
	}
	_, err := r.conn.Exec(ctx, "SAVEPOINT chunk; "+r.begin())
	return err
}

// end returns the statements that close a chunk's transaction, which has written nothing.
func (r *reader) end() string {
	if r.onView {
		return "ROLLBACK TO chunk; RELEASE chunk"
	}
	return "ROLLBACK"
}

func (r *reader) rollBack(ctx context.Context) error {
	if !r.inTransaction {
		return nil
	}
	_, err := r.conn.Exec(ctx, r.end())
	r.inTransaction = err != nil
	return err
}
