package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// LockMode is a table lock, by its name in pg_locks.
type LockMode string

// The locks that walfeed takes.
const (
	// AccessShare is the lock of a read.
	AccessShare LockMode = "AccessShareLock"
	// ShareUpdateExclusive is the lock of ALTER PUBLICATION.
	ShareUpdateExclusive LockMode = "ShareUpdateExclusiveLock"
)

var conflictingLocks = map[LockMode][]string{
	AccessShare:          {"AccessExclusiveLock"},
	ShareUpdateExclusive: {"ShareUpdateExclusiveLock", "ShareLock", "ShareRowExclusiveLock", "ExclusiveLock", "AccessExclusiveLock"},
}

// A request that waits keeps later ones out as a granted lock does, so both count. A prepared transaction has no pid.
const lockHoldersSQL = `SELECT ARRAY(SELECT DISTINCT coalesce('pid ' || pid, 'a prepared transaction') FROM pg_locks
	WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND mode = ANY ($2::text[])
		AND relation = ANY (` + familyOIDs + ` || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY (` + familyOIDs + `)))
	ORDER BY 1)`

// LockHolders names the sessions that keep a lock on some tables, their parents, partitions or indexes
// from being granted, as in "pid 812, pid 940". It is empty if there are none, and waits for no lock itself.
func LockHolders(ctx context.Context, conn *pgx.Conn, tables []uint32, wanted LockMode) (string, error) {
	var holders []string
	if err := conn.QueryRow(ctx, lockHoldersSQL, pgx.QueryExecModeExec, tables, conflictingLocks[wanted]).Scan(&holders); err != nil {
		return "", fmt.Errorf("looking for the holder of a lock: %w", err)
	}
	return strings.Join(holders, ", "), nil
}

// IsBlocked reports whether a session waits for another's lock or transaction.
func IsBlocked(ctx context.Context, conn *pgx.Conn, pid uint32) (blocked bool, err error) {
	if err := conn.QueryRow(ctx, "SELECT cardinality(pg_blocking_pids($1)) > 0", pid).Scan(&blocked); err != nil {
		return false, fmt.Errorf("looking for what pid %d waits for: %w", pid, err)
	}
	return blocked, nil
}

// WaitsForMigration reports whether a session waits for a transaction that has locked one of some tables, their
// parents or their partitions more strongly than a read or a write of rows does.
func WaitsForMigration(ctx context.Context, conn *pgx.Conn, pid uint32, tables []uint32) (waits bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE pid IN (SELECT unnest(pg_blocking_pids($2)))
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY (`+familyOIDs+`)
		AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock'))`, tables, pid).Scan(&waits)
	if err != nil {
		return false, fmt.Errorf("looking for a migration: %w", err)
	}
	return waits, nil
}
