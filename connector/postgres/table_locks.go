package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A tableLock is a lock that a session holds on a table, or waits for.
type tableLock struct {
	holder     string
	mode       string
	autovacuum bool
}

// tableLocks are the locks of some tables, by OID. Unlike LockHolders, they tell the tables apart.
type tableLocks map[uint32][]tableLock

// A request that waits for ShareUpdateExclusiveLock, as walfeed's own may, is only ever behind another lock.
// Any role can see that a process has no user, which among the holders of locks marks autovacuum.
const tableLocksSQL = `SELECT l.relation, coalesce('pid ' || l.pid, 'a prepared transaction'), l.mode, a.pid IS NOT NULL AND a.usesysid IS NULL
	FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
	WHERE l.locktype = 'relation' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND l.relation = ANY ($1::oid[]) AND l.mode <> 'SIReadLock' AND (l.granted OR l.mode <> 'ShareUpdateExclusiveLock')
	ORDER BY l.pid`

func readTableLocks(ctx context.Context, conn *pgx.Conn, tables []*relation) (tableLocks, error) {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.oid
	}
	var oid uint32
	var lock tableLock
	locks := tableLocks{}
	err := eachRow(ctx, conn, tableLocksSQL, []any{oids}, []any{&oid, &lock.holder, &lock.mode, &lock.autovacuum}, func() {
		locks[oid] = append(locks[oid], lock)
	})
	if err != nil {
		return nil, fmt.Errorf("looking for the holders of locks: %w", err)
	}
	return locks, nil
}

// against returns the locks that keep r from being added to a publication, or with exclusive from being altered.
func (locks tableLocks) against(r *relation, exclusive bool) []tableLock {
	return slices.DeleteFunc(slices.Clone(locks[r.oid]), func(lock tableLock) bool {
		return !exclusive && !slices.Contains(conflictingLocks[ShareUpdateExclusive], lock.mode)
	})
}

// onlyAutovacuum reports whether nothing else keeps r from being added to a publication.
func (locks tableLocks) onlyAutovacuum(r *relation) bool {
	held := locks.against(r, false)
	return len(held) > 0 && every(held, func(lock tableLock) bool { return lock.autovacuum })
}

func holderNames(locks []tableLock) string {
	if len(locks) == 0 {
		return "another session"
	}
	names := make([]string, len(locks))
	for i, lock := range locks {
		if names[i] = lock.holder; lock.autovacuum {
			names[i] += " (autovacuum)"
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}
