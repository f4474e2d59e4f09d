package snapshot

import (
	"context"
	"errors"
	"time"
)

// yieldLimit is how long a reader may go on with a chunk once another session is seen to wait for it.
const yieldLimit = 500 * time.Millisecond

// ErrInterrupted means that a round was cut off inside a chunk. Its rows since the last commit must be aborted.
var ErrInterrupted = errors.New("the copy let go of a table in the middle of a chunk, because another session waited for it")

// errYielded ends a chunk before its last row, with the rows so far accounted for.
var errYielded = errors.New("another session waits for the table")

// yield is called by the view's watcher, again and again, while a session waits for the reader.
// A chunk that comes in key order ends at its next row. Any other gets yieldLimit to end by itself.
func (r *reader) yield() {
	now := time.Now()
	if r.blockingSince.CompareAndSwap(nil, &now) {
		return
	}
	if since := r.blockingSince.Load(); since != nil && now.Sub(*since) > yieldLimit {
		r.interrupt()
	}
}

// interrupt closes the readers' connections, and with them the round. It waits for nothing,
// because the reason that a chunk takes so long may be that Kafka is slow.
func (r *Round) interrupt() {
	if r.sending.TryLock() {
		defer r.sending.Unlock()
		r.closeQuietly()
		return
	}
	r.interrupted.Store(true)
	r.stopReading()
}

// giveBack ends a chunk before the row in hand, and leaves the rest of its range for a later one.
func (c *chunk) giveBack() error {
	if err := c.accountForRows(); err != nil {
		return err
	}
	c.queue.update(func() { c.span.taken = false })
	return errYielded
}

// watchConnection lets the watcher find the reader, and closes the connection when ctx ends, whatever the reader is waiting for.
// The function that it returns undoes both, and reports whether the connection is still whole.
func (r *reader) watchConnection(ctx context.Context) (unwatch func() bool) {
	conn := r.conn.PgConn()
	pid, socket := conn.PID(), conn.Conn()
	r.View.watcher.readers.Store(pid, r.yield)
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	return func() bool {
		r.View.watcher.readers.Delete(pid)
		return stop()
	}
}
