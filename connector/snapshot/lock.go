package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/postgres"
)

// lockScope says how much of a partitioned table the readers lock at a time. All sessions of a server
// share one lock table, and a read through the parent locks every partition and every index.
type lockScope int

const (
	scopeUnknown lockScope = iota
	allReaders             // any number of readers lock the whole table
	oneReader              // one reader at a time does
	oneLeaf                // a reader locks one partition, and the table is read whole
)

// errRetry means that a table is to be tried again at once, in a way that has just been noted in it.
var errRetry = errors.New("try again")

const lockBudgetQuery = `SELECT count(*) + (SELECT count(*) FROM pg_index WHERE indrelid IN (SELECT oid FROM tree)),
	current_setting('max_locks_per_transaction')::int8 * (current_setting('max_connections')::int8 + current_setting('max_prepared_transactions')::int8)
	FROM tree`

// chooseScope keeps the readers together within half of the server's lock table, and a single one within all of
// it. The server holds about half as many again as its settings say, which leaves room for the application.
func (r *reader) chooseScope(ctx context.Context, w *work) error {
	if w.scope != scopeUnknown || !w.Partitioned || w.Select != "" {
		return nil
	}
	var locks, capacity int
	if err := r.conn.QueryRow(ctx, storageOf("ARRAY[$1::oid]")+lockBudgetQuery, pgx.QueryExecModeExec, w.OID).Scan(&locks, &capacity); err != nil {
		return fmt.Errorf("count the partitions: %w", err)
	}
	scope := allReaders
	if locks > capacity {
		scope = oneLeaf
	} else if locks*r.Settings.Readers > capacity/2 {
		scope = oneReader
	}
	r.queue.update(func() { w.scope = scope })
	return nil
}

// narrowScope follows a refusal for want of lock memory, and reports whether fewer locks are possible.
func (r *reader) narrowScope(w *work) (narrowed bool) {
	if !w.Partitioned || w.Select != "" || w.scope == oneLeaf {
		return false
	}
	r.Log.Warn("PostgreSQL is short of lock memory, so a table is copied with fewer locks; a higher max_locks_per_transaction would make that faster",
		"table", w.Shape.ID.String())
	r.queue.update(func() { w.scope = max(w.scope+1, oneReader) })
	return true
}

// lock begins a chunk's transaction, and returns what the table's published columns stand for today.
// It does not queue for a lock: it may hold that of one partition already, which a migration wants next.
func (r *reader) lock(ctx context.Context, w *work) (fields []pgconn.FieldDescription, err error) {
	var names []string
	for i := range w.Shape.Columns {
		if r.plan.Publishes(i) && w.Select == "" {
			names = append(names, w.Shape.Columns[i].Name)
		}
	}
	// A partition that is read by itself is locked with its chunk. The parent's lock keeps the columns as they are.
	from, unchanged := w.from(), filesUnchanged(w.OID)
	if w.scope == oneLeaf {
		from, unchanged = "ONLY "+w.Shape.ID.SQL(), "SELECT true"
	}
	statements := r.begin()
	if w.rowSecurity {
		statements += "; SET LOCAL row_security = on"
	}
	// LOCK needs a privilege on the whole table. Without that the SELECT takes the lock, under the readers' lock_timeout.
	if !w.columnGrants {
		statements += "; " + lockStatement(from)
	}
	results := r.conn.PgConn().Exec(ctx, fmt.Sprintf("%s; SELECT %s FROM %s LIMIT 0; SELECT %s AND (%s)",
		statements, columnList(names), from, stillNamed(w.Shape.ID.SQL(), w.OID), unchanged))
	same := false
	for results.NextResult() {
		result := results.ResultReader()
		described := slices.Clone(result.FieldDescriptions())
		if result.NextRow() {
			same = string(result.Values()[0]) == "t"
		} else if len(described) > 0 {
			fields = described
		}
		_, _ = result.Close() // results.Close returns the same
	}
	if err := r.explainLock(w, results.Close(), same); err != nil {
		return nil, err
	}
	if w.rowSecurity {
		return fields, postgres.CheckPolicies(ctx, r.conn, from)
	}
	return fields, nil
}

func lockStatement(from string) string { return "LOCK TABLE " + from + " IN ACCESS SHARE MODE NOWAIT" }

// stillNamed is the condition that a name leads to a table today, and that the snapshot has that table.
// pg_class is read under the snapshot; regclass is not.
func stillNamed(name string, oid uint32) string {
	return fmt.Sprintf("%s::regclass::oid = %d AND EXISTS (SELECT FROM pg_class WHERE oid = %[2]d)", literal(name), oid)
}

// filesUnchanged is a query for whether a table's rows are still in the files that the snapshot knows.
func filesUnchanged(oid uint32) string {
	return storageOf(fmt.Sprintf("'{%d}'", oid)) +
		"SELECT NOT EXISTS (SELECT FROM storage JOIN pg_class USING (oid) WHERE relfilenode IS DISTINCT FROM pg_relation_filenode(oid))"
}

func (r *reader) explainLock(w *work, err error, same bool) error {
	switch {
	case hasCode(err, undefinedTable, undefinedColumn, undefinedSchema), err == nil && !same:
		return errChanged
	case hasCode(err, invalidParameter, undefinedObject, notInPrerequisiteState):
		return fmt.Errorf("%w: %w", ErrViewLost, err)
	case postgres.IsRowSecurity(err) && !w.rowSecurity && w.Select == "":
		w.rowSecurity = true
		return errRetry
	case hasCode(err, insufficientPrivilege) && !postgres.IsRowSecurity(err) && !w.columnGrants:
		w.columnGrants = true
		return errRetry
	}
	return err
}
