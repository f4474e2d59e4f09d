package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/schema"
)

const (
	// heartbeatLockTimeout is short, since the application's statements queue behind one that waits.
	heartbeatLockTimeout = 200 * time.Millisecond
	// sharedStatementTimeout applies where the query has to use the Source's connection.
	sharedStatementTimeout = 500 * time.Millisecond
)

// HeartbeatQuery runs heartbeat.action.query beside the stream.
type HeartbeatQuery struct {
	source *Source
	sql    string
	due    chan struct{}
	conn   sideConn
	notice waitingNotice
	// blockers names the sessions that the query was last seen to wait for.
	blockers string
}

// NewHeartbeatQuery returns a HeartbeatQuery that has not connected yet. Call its Run.
func (s *Source) NewHeartbeatQuery(sql string) *HeartbeatQuery {
	return &HeartbeatQuery{source: s, sql: sql, due: make(chan struct{}, 1), conn: sideConn{source: s}}
}

// Request asks for one more run of the query, unless one is waiting already. It does not block.
func (h *HeartbeatQuery) Request() {
	select {
	case h.due <- struct{}{}:
	default:
	}
}

// Run serves requests until ctx ends. A query that meets a lock is given up until the next request.
func (h *HeartbeatQuery) Run(ctx context.Context) error {
	defer h.conn.close()
	for {
		select {
		case <-h.due:
		case <-ctx.Done():
			return nil
		}
		var reason string
		switch err := h.conn.useAgainIfLost(ctx, h.exec); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			h.notice.withdraw(&h.source.notices)
			h.blockers = ""
			continue
		case hasCode(err, codeLockNotAvailable, codeDeadlock):
			reason = "it waits for a lock" + h.blockers
		case hasCode(err, codeQueryCanceled) && h.conn.conn == nil:
			reason = "it is slow, and PostgreSQL has no free connection for it"
		default:
			return fmt.Errorf("heartbeat.action.query: %w", err)
		}
		h.notice.show(&h.source.notices, schema.TableID{}, "heartbeat.action.query is skipped while "+reason)
		// Frequent heartbeats would otherwise keep a statement in the lock's queue all the time.
		if pause(ctx, time.Second) != nil {
			return nil
		}
	}
}

// exec sends the settings apart from the query, which may not be able to run in a transaction block.
func (h *HeartbeatQuery) exec(ctx context.Context, conn *pgx.Conn) error {
	run := func(sql string) error { return conn.PgConn().Exec(ctx, sql).Close() }
	settings := fmt.Sprintf("SET lock_timeout = %d", heartbeatLockTimeout.Milliseconds())
	shared := conn != h.conn.conn
	if shared {
		settings += fmt.Sprintf("; SET statement_timeout = %d", sharedStatementTimeout.Milliseconds())
	}
	if err := run(settings); err != nil {
		return err
	}
	var lookup errgroup.Group
	running, finish := context.WithCancel(ctx)
	if pid := conn.PgConn().PID(); !shared {
		lookup.Go(func() error { return panics.Catch(func() error { return h.findBlockers(ctx, running, pid) }) })
	}
	err := run(h.sql)
	if finish(); !conn.IsClosed() && (conn.PgConn().TxStatus() != 'I' || shared) {
		// A query that began a transaction and failed, or left it open, would keep its locks.
		reset := "SET lock_timeout = 0; SET statement_timeout = 0"
		if conn.PgConn().TxStatus() != 'I' {
			reset = "ROLLBACK; " + reset
		}
		if resetErr := run(reset); resetErr != nil {
			hangUp(conn)
			err = resetErr
		}
	}
	if lookupErr := lookup.Wait(); lookupErr != nil {
		return lookupErr
	}
	return err
}

// findBlockers asks whom the query waits for, if it is still running halfway to its timeout.
func (h *HeartbeatQuery) findBlockers(ctx, running context.Context, pid uint32) error {
	select {
	case <-running.Done():
		return nil
	case <-time.After(heartbeatLockTimeout / 2):
	}
	var pids string
	err := h.source.queryRow(ctx, "SELECT array_to_string(pg_blocking_pids($1::int), ', pid ')", []any{pid}, &pids)
	if pids != "" {
		h.blockers = " (pid " + pids + ")"
	}
	return err
}
