package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/internal/panics"
)

// These intervals and yieldLimit add up to less than the second that another session may wait for walfeed.
const (
	watchInterval   = 200 * time.Millisecond
	blockedInterval = 40 * time.Millisecond // while a session waits for a reader
	watchTimeout    = 10 * time.Second
)

// A session waits for a read only if it wants an exclusive lock, or if it waits for older
// transactions to end, as CREATE INDEX CONCURRENTLY does.
const blockingPIDsQuery = `SELECT ARRAY(SELECT DISTINCT unnest(pg_blocking_pids(pid)) FROM pg_locks
	WHERE NOT granted AND (locktype = 'virtualxid' OR mode = 'AccessExclusiveLock' AND locktype = 'relation'))`

// A watcher looks for sessions that wait for a View or for its readers. PostgreSQL's deadlock
// detector cannot help them, because it does not know that the view's session waits for the readers.
type watcher struct {
	stop     func() error  // nil unless it was started
	released chan struct{} // closed when it gives the snapshot up
	readers  sync.Map      // by pid, the func() to call while that reader blocks a session
	// slotPID is the session that holds the snapshot of the next round's slot, if any.
	slotPID atomic.Uint32
}

// Watch gives the snapshot up as soon as another session waits for it, and makes the readers of a Round
// yield to a session that waits for them. Until Close, the caller must hold connLock to use the view's connection.
func (v *View) Watch(connLock *sync.Mutex) {
	v.connLock = connLock
	stopping, ended := make(chan struct{}), make(chan error, 1)
	v.watcher.stop = sync.OnceValue(func() error { close(stopping); return <-ended })
	go func() { ended <- panics.Catch(func() error { return v.watch(stopping) }) }()
}

// WatchSlot names a session that is exporting a later snapshot. One who waits for that would wait for this view next.
func (v *View) WatchSlot(pid uint32) { v.watcher.slotPID.Store(pid) }

// Released reports whether the snapshot was given up for another session's sake.
func (v *View) Released() bool {
	select {
	case <-v.watcher.released:
		return true
	default:
		return false
	}
}

func (v *View) watch(stopping <-chan struct{}) error {
	for interval := watchInterval; ; {
		select {
		case <-stopping:
			return nil
		case <-time.After(interval):
		}
		pids, err := v.releaseIfBlocking()
		if err != nil {
			return err
		}
		interval = watchInterval
		for _, pid := range pids {
			if yield, ours := v.watcher.readers.Load(pid); ours {
				yield.(func())()
				interval = blockedInterval
			}
		}
	}
}

// releaseIfBlocking returns the sessions that others wait for, having given the snapshot up if it is among them.
func (v *View) releaseIfBlocking() (pids []uint32, err error) {
	v.connLock.Lock()
	defer v.connLock.Unlock()
	// A query that is cut off closes the connection, so a stop of the task does not reach this one.
	ctx, cancel := context.WithTimeout(context.Background(), watchTimeout)
	defer cancel()
	if err := v.conn.QueryRow(ctx, blockingPIDsQuery, pgx.QueryExecModeExec).Scan(&pids); err != nil {
		return nil, fmt.Errorf("look for sessions that wait for the copy: %w", err)
	}
	slotPID := v.watcher.slotPID.Load()
	if v.Released() || !slices.Contains(pids, v.conn.PgConn().PID()) && (slotPID == 0 || !slices.Contains(pids, slotPID)) {
		return pids, nil
	}
	close(v.watcher.released)
	return pids, v.rollBack(ctx)
}
