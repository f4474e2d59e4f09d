package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
)

// Measurement is what the server says of a connector at one moment.
type Measurement struct {
	// Slot is nil while the connector has no slot with a position.
	Slot  *Slot
	Waits []LockWait
}

// LockWait is a statement of the connector's that other sessions have held up for over a second.
type LockWait struct {
	Message string
	// Blockers names those sessions, as in "pid 812".
	Blockers []string
}

// WALEnd returns the end of the server's WAL when the slot was read.
func (s *Slot) WALEnd() uint64 { return s.walEnd }

// The statement itself is left out, since it may hold values.
const lockWaitsSQL = `SELECT coalesce((SELECT min(relation::regclass::text) FROM pg_locks l WHERE l.pid = a.pid AND NOT granted), ''),
		ARRAY(SELECT DISTINCT CASE blocker WHEN 0 THEN 'a prepared transaction' ELSE 'pid ' || blocker END FROM unnest(pg_blocking_pids(pid)) blocker ORDER BY 1)
	FROM pg_stat_activity a
	WHERE wait_event_type = 'Lock' AND query_start < clock_timestamp() - interval '1 second'
		AND application_name = current_setting('application_name') AND usename = session_user AND datname = current_database()
	ORDER BY pid`

// Measure takes a Measurement, once the Source's connection is free.
func (s *Source) Measure(ctx context.Context) (found Measurement, err error) {
	err = s.useBriefly(ctx, func(ctx context.Context) error {
		found, err = measure(ctx, s.conn, s.cfg)
		return err
	})
	return found, err
}

// Measure takes a Measurement on a short connection of its own.
func Measure(ctx context.Context, cfg *config.Config) (Measurement, error) {
	conn, err := Dial(ctx, cfg)
	if err != nil {
		return Measurement{}, err
	}
	defer hangUp(conn)
	return measure(ctx, conn, cfg)
}

func measure(ctx context.Context, conn *pgx.Conn, cfg *config.Config) (found Measurement, err error) {
	if cfg.Snapshot.Startup.Stream {
		slots, err := readSlots(ctx, conn, cfg.Capture.Slot)
		if err != nil {
			return found, err
		}
		if len(slots) > 0 && slots[0].Database == cfg.Database.Name && slots[0].Confirmed != 0 {
			found.Slot = slots[0]
		}
	}
	found.Waits, err = readLockWaits(ctx, conn)
	return found, err
}

func readLockWaits(ctx context.Context, conn *pgx.Conn) (waits []LockWait, err error) {
	var (
		relation string
		blockers []string
	)
	err = eachRow(ctx, conn, lockWaitsSQL, nil, []any{&relation, &blockers}, func() {
		if len(blockers) == 0 {
			return // the lock has just been granted
		}
		lock := "a lock"
		if relation != "" {
			lock += " on " + relation
		}
		waits = append(waits, LockWait{fmt.Sprintf("a statement of this connector waits for %s, behind %s", lock, strings.Join(blockers, ", ")), blockers})
		blockers = nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking for statements that wait: %w", err)
	}
	return waits, nil
}
