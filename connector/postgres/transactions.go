package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// Snapshot says which transactions had ended at one moment.
type Snapshot struct {
	next    uint32 // neither this one nor any later one had
	running []uint32
}

// CurrentSnapshot returns the snapshot of conn's transaction, or a new one.
func CurrentSnapshot(ctx context.Context, conn *pgx.Conn) (Snapshot, error) {
	var s Snapshot
	err := conn.QueryRow(ctx, `SELECT pg_snapshot_xmax(s)::xid, ARRAY(SELECT pg_snapshot_xip(s)::xid) FROM pg_current_snapshot() s`,
		pgx.QueryExecModeExec).Scan(&s.next, &s.running)
	if err != nil {
		return s, fmt.Errorf("reading the current snapshot: %w", err)
	}
	return s, nil
}

// Sees reports whether a transaction that the stream has delivered is visible.
func (s Snapshot) Sees(xid uint32) bool {
	return precedes(xid, s.next) && !slices.Contains(s.running, xid)
}

// precedes compares transaction ids, which wrap around.
func precedes(a, b uint32) bool { return int32(a-b) < 0 }

// poll asks until done, at first often.
func poll(ctx context.Context, done func() (bool, error)) error {
	for delay := time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, delay); err != nil {
			return err
		}
	}
}

// A wait is for the transactions that had written to some tables when it began: PostgreSQL
// never sends the rows that they wrote before the tables were published.
type wait struct {
	tables  []uint32 // nil for all
	writers []string // their transaction ids
	blocked bool     // there was such a transaction
	horizon uint64   // on a standby, which sees no writer's locks: the first transaction not waited for
}

// A prepared transaction has no pid, but keeps its locks.
const writersSQL = `WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
	SELECT DISTINCT x.transactionid::text, coalesce(x.pid, 0) FROM locks l JOIN locks x USING (virtualtransaction)
	WHERE l.locktype = 'relation' AND l.mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')
		AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND ($1::oid[] IS NULL OR l.relation = ANY ($1)) AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock'
		AND ($2::text[] IS NULL OR x.transactionid::text = ANY ($2))
	ORDER BY 2, 1`

// blockers names those of the transactions that are still open.
func (s *Source) blockers(ctx context.Context, w *wait) (names []string, err error) {
	if s.server.Standby {
		var oldest, next uint64
		err := s.queryRow(ctx, "SELECT pg_snapshot_xmin(s)::text::bigint, pg_snapshot_xmax(s)::text::bigint FROM pg_current_snapshot() s", nil, &oldest, &next)
		if w.horizon == 0 {
			w.horizon = next
		}
		if oldest < w.horizon {
			names = []string{fmt.Sprintf("transaction %d on the primary", uint32(oldest))}
		}
		return names, err
	}
	var xid string
	var pid int32
	open := []string{}
	err = s.use(ctx, func(ctx context.Context) error {
		return eachRow(ctx, s.conn, writersSQL, []any{w.tables, w.writers}, []any{&xid, &pid}, func() {
			if open = append(open, xid); pid == 0 {
				names = append(names, "prepared transaction "+xid)
			} else {
				names = append(names, fmt.Sprintf("the transaction of pid %d", pid))
			}
		})
	})
	if err != nil {
		return nil, fmt.Errorf("looking for open transactions: %w", err)
	}
	w.writers = open
	return slices.Compact(names), nil
}

// patience is how long a wait lasts before it is worth a notice.
const patience = 500 * time.Millisecond

func (s *Source) awaitWriters(ctx context.Context, tables []uint32) error {
	defer s.notices.post(writerNotices)
	w, began := &wait{tables: tables}, time.Now()
	return poll(ctx, func() (bool, error) {
		names, err := s.blockers(ctx, w)
		if names != nil && time.Since(began) > patience {
			s.notices.post(writerNotices, noticeOf(schema.TableID{}, "the start waits for %s, open since before the tables were published", strings.Join(names, ", ")))
		}
		return names == nil, err
	})
}

// holdBack returns the new tables that cannot be backfilled yet. Tables found together wait together.
func (s *Source) holdBack(ctx context.Context, added []*target) (map[*target]bool, error) {
	waits, fresh := map[uint32]*wait{}, &wait{tables: []uint32{}}
	for _, t := range added {
		if waits[t.oid] = s.watch.waits[t.oid]; waits[t.oid] == nil {
			waits[t.oid] = fresh
			for _, member := range t.members {
				fresh.tables = append(fresh.tables, member.oid)
			}
		}
	}
	s.watch.waits = waits
	var notices []Notice
	waiting, blockers, began := map[*target]bool{}, map[*wait][]string{}, time.Now()
	for _, t := range added {
		w := waits[t.oid]
		if _, asked := blockers[w]; !asked {
			if err := poll(ctx, func() (done bool, err error) {
				blockers[w], err = s.blockers(ctx, w)
				w.blocked = w.blocked || blockers[w] != nil
				return blockers[w] == nil || w != fresh || time.Since(began) > patience, err
			}); err != nil {
				return nil, err
			}
		}
		if blockers[w] == nil && w.blocked && s.plugin == config.Pgoutput && s.server.missesNewTables() {
			s.watch.askForRestart()
			blockers[w] = []string{"a restart of the stream, after a transaction"}
		}
		if blockers[w] == nil {
			delete(waits, t.oid)
			continue
		}
		waiting[t] = true
		notices = append(notices, noticeOf(t.id, "the backfill of %s waits for %s, open since before the table was published", t.id, strings.Join(blockers[w], ", ")))
	}
	s.notices.post(writerNotices, notices...)
	return waiting, nil
}

func oidText(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
