package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// yieldMargin is how long autovacuum may take to give way, once deadlock_timeout has passed.
	yieldMargin = 500 * time.Millisecond
	// A table that is read or written without a break is free only for moments, so it is asked for often.
	exclusiveTries      = 100
	exclusiveRetryPause = 15 * time.Millisecond
)

// A retrier makes the edits whose locks were not free at once, on a goroutine and a connection of its own.
type retrier struct {
	mu      sync.Mutex
	closed  bool
	cancel  context.CancelFunc // nil between rounds
	failure error
	rounds  sync.WaitGroup
}

// start begins a round for the edits, unless one is under way. It returns the failure of the last round, once.
func (r *retrier) start(cfg *config.Config, edits []edit, locks tableLocks) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure := r.failure; failure != nil {
		r.failure = nil
		return failure
	}
	// Any other holder keeps its lock however long one queues, and would only make others queue too.
	vacuumed := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !locks.onlyAutovacuum(e.tables[0]) })
	busy := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.exclusive || len(locks.against(e.tables[0], false)) > 0 })
	if r.closed || r.cancel != nil || len(vacuumed)+len(busy) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	r.rounds.Go(func() {
		defer cancel()
		err := panics.Catch(func() error {
			e := editor{cfg: cfg}
			defer e.close()
			if err := e.outwaitAutovacuum(ctx, vacuumed); err != nil {
				return err
			}
			return e.tryOften(ctx, busy)
		})
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.cancel = nil; !raced(err) {
			r.failure = err
		}
	})
	return nil
}

func (r *retrier) close() {
	r.mu.Lock()
	if r.closed = true; r.cancel != nil {
		r.cancel()
	}
	r.mu.Unlock()
	r.rounds.Wait()
}

// outwaitAutovacuum queues for one table at a time. Autovacuum gives way to a request that has waited for deadlock_timeout.
func (e *editor) outwaitAutovacuum(ctx context.Context, edits []edit) error {
	for _, change := range edits {
		if err := e.connect(ctx); err != nil {
			return err
		}
		var millis int64
		if err := e.conn.QueryRow(ctx, "SELECT (extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000)::bigint").Scan(&millis); err != nil {
			return fmt.Errorf("reading deadlock_timeout: %w", err)
		}
		// Autovacuum may have given way to another holder since. This try also fills the session's
		// caches, so that it waits without a snapshot, for which CREATE INDEX CONCURRENTLY would wait.
		done, err := e.try(ctx, change, 0)
		var locks tableLocks
		if !done && err == nil {
			locks, err = readTableLocks(ctx, e.conn, change.tables)
		}
		if locks.onlyAutovacuum(change.tables[0]) {
			_, err = e.try(ctx, change, time.Duration(millis)*time.Millisecond+yieldMargin)
		}
		if err != nil {
			return fmt.Errorf("running `%s;`: %w", change.sql, err)
		}
	}
	return nil
}

// tryOften asks for the edits' locks in turn, and never queues.
func (e *editor) tryOften(ctx context.Context, edits []edit) error {
	for tries := 0; tries < exclusiveTries && len(edits) > 0; tries++ {
		change := edits[0]
		done, err := e.try(ctx, change, 0)
		if err != nil {
			return fmt.Errorf("running `%s;`: %w", change.sql, err)
		}
		if edits = edits[1:]; !done {
			edits = append(edits, change)
		}
		if err := pause(ctx, exclusiveRetryPause); err != nil {
			return err
		}
	}
	return nil
}
