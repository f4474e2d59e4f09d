package wal

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/internal/panics"
)

// statusSpacing keeps a connector that commits often from flooding the server.
const statusSpacing = 100 * time.Millisecond

// feedback sends status updates from a goroutine of its own, so that they go
// on while the reader waits for Kafka or for a snapshot.
type feedback struct {
	conn      *pgconn.PgConn
	confirmed atomic.Uint64
	hurried   chan struct{}
	stopping  chan struct{}
	stopped   chan struct{}
	failure   atomic.Pointer[error] // a panic of the goroutine

	delay    time.Duration
	trailing []confirmation // not yet older than delay
	reported uint64
}

type confirmation struct {
	lsn uint64
	at  time.Time
}

// startFeedback calls abort if the updates fail, so that the reader fails too.
func startFeedback(conn *pgconn.PgConn, interval, delay time.Duration, abort func()) *feedback {
	f := &feedback{conn: conn, delay: delay, hurried: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(f.stopped)
		if err := panics.Catch(func() error { f.run(interval); return nil }); err != nil {
			f.failure.Store(&err)
			abort()
		}
	}()
	return f
}

// failureOr returns the failure that aborted the stream, or else the reader's own.
func (f *feedback) failureOr(err error) error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

func (f *feedback) confirm(lsn uint64) {
	f.confirmed.Store(lsn)
	f.hurry()
}

func (f *feedback) hurry() {
	select {
	case f.hurried <- struct{}{}:
	default:
	}
}

func (f *feedback) stop() {
	close(f.stopping)
	<-f.stopped
}

func (f *feedback) run(interval time.Duration) {
	defer f.send(false)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-f.stopping:
			return
		case <-ticker.C:
			f.send(true)
		case <-f.hurried:
			f.send(false)
			select {
			case <-f.stopping:
			case <-time.After(statusSpacing):
			}
		}
	}
}

// send reports the position that is due. The answer that a periodic update
// asks for shows the reader that the connection is alive.
func (f *feedback) send(wantAnswer bool) {
	update := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(f.due(time.Now())), ReplyRequested: wantAnswer}
	_ = pglogrepl.SendStandbyStatusUpdate(context.Background(), f.conn, update) // the reader meets the same failure
}

// due returns the newest position that was confirmed at least delay ago.
func (f *feedback) due(now time.Time) uint64 {
	f.trailing = append(f.trailing, confirmation{f.confirmed.Load(), now})
	for len(f.trailing) > 0 && now.Sub(f.trailing[0].at) >= f.delay {
		f.reported, f.trailing = f.trailing[0].lsn, f.trailing[1:]
	}
	return f.reported
}
