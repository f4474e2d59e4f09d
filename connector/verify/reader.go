package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/schema"
)

// watchInterval is well within the second that another session may wait for walfeed.
const watchInterval = 100 * time.Millisecond

var (
	// errBusy means that a table is locked, or is no longer as the snapshot knows it.
	errBusy = errors.New("the table is being altered")
	// errInTheWay ends a snapshot for which another session waits.
	errInTheWay = errors.New("another session waits for the read")
)

// A reader reads tables under one snapshot, and holds the lock of only one at a time.
type reader struct {
	conn     *pgx.Conn
	position *position
}

// The timeout is for the locks that NOWAIT cannot take, such as an index's. Policies are checked before each read.
const beginReading = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
	SET LOCAL lock_timeout = '5ms'; SET LOCAL row_security = on; SET LOCAL max_parallel_workers_per_gather = 0; SAVEPOINT unlocked`

func newReader(ctx context.Context, conn *pgx.Conn) (*reader, error) {
	if _, err := conn.Exec(ctx, beginReading); err != nil {
		return nil, err
	}
	position, err := takePosition(ctx, conn)
	return &reader{conn, position}, err
}

// whileLocked calls read with the table locked. It returns errBusy rather than queue for the lock.
func (r *reader) whileLocked(ctx context.Context, table postgres.Captured, read func() error) error {
	err := r.lock(ctx, table)
	if err == nil {
		err = read()
	}
	const lockNotAvailable, undefinedTable, undefinedColumn, undefinedSchema = "55P03", "42P01", "42703", "3F000"
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused &&
		slices.Contains([]string{lockNotAvailable, undefinedTable, undefinedColumn, undefinedSchema}, refusal.Code) {
		err = errBusy
	}
	if err != nil && !errors.Is(err, errBusy) {
		return err
	}
	if _, unlockErr := r.conn.Exec(ctx, "ROLLBACK TO unlocked"); unlockErr != nil {
		return unlockErr
	}
	return err
}

// A snapshot that is older than a TRUNCATE or a rewrite sees no rows at all. pg_class is read under
// the snapshot, whereas regclass and pg_relation_filenode tell how things are now.
const unchangedSQL = `SELECT $1::text::regclass = $2::oid AND NOT EXISTS (SELECT FROM pg_class
	WHERE oid = ANY ($3::oid[]) AND relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)), row_security_active($2::oid)`

func (r *reader) lock(ctx context.Context, table postgres.Captured) error {
	var mayLock bool
	if err := r.conn.QueryRow(ctx, "SELECT coalesce(has_table_privilege($1::oid, 'SELECT'), false)", table.Table.OID).Scan(&mayLock); err != nil {
		return err
	}
	// LOCK needs a privilege on the whole table, and a SELECT needs one on any column.
	statement := "SELECT FROM " + from(table) + " LIMIT 0"
	if mayLock {
		statement = "LOCK TABLE " + from(table) + " IN ACCESS SHARE MODE NOWAIT"
	}
	if _, err := r.conn.Exec(ctx, statement); err != nil {
		return err
	}
	holders := []uint32{table.Table.OID}
	for _, leaf := range table.Leaves {
		holders = append(holders, leaf.OID)
	}
	var unchanged, hasPolicies bool
	switch err := r.conn.QueryRow(ctx, unchangedSQL, table.Table.ID.SQL(), table.Table.OID, holders).Scan(&unchanged, &hasPolicies); {
	case err != nil:
		return err
	case !unchanged:
		return errBusy
	case hasPolicies:
		return postgres.CheckPolicies(ctx, r.conn, from(table))
	}
	return nil
}

// eachRow visits a locked table's rows. A column for which wanted is false is null.
func (r *reader) eachRow(ctx context.Context, table postgres.Captured, wanted func(position int) bool, visit func(schema.Row) error) error {
	columns := make([]string, len(table.Table.Columns))
	for i, column := range table.Table.Columns {
		if columns[i] = "NULL"; wanted(i) {
			columns[i] = schema.QuoteIdentifier(column.Name)
		}
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM " + from(table)
	if table.RowFilter != "" {
		sql += " WHERE " + table.RowFilter
	}
	row := make(schema.Row, len(columns))
	result := r.conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil)
	for result.NextRow() {
		for i, text := range result.Values() {
			if row[i] = (schema.Datum{}); text != nil {
				row[i] = schema.Datum{Text: text, Presence: schema.Present}
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}

func from(table postgres.Captured) string {
	if table.Partitioned {
		return table.Table.ID.SQL()
	}
	return "ONLY " + table.Table.ID.SQL()
}

// watchForWaiters returns errInTheWay as soon as a session waits for the lock or the snapshot of another, and nil once done is closed.
func watchForWaiters(ctx context.Context, watcher *pgx.Conn, pid uint32, done <-chan struct{}) error {
	const waitersSQL = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY (pg_blocking_pids(pid)))"
	for waits := false; !waits; {
		select {
		case <-done:
			return nil
		case <-time.After(watchInterval):
		}
		if err := watcher.QueryRow(ctx, waitersSQL, int64(pid)).Scan(&waits); err != nil {
			return fmt.Errorf("looking for sessions that wait for the read: %w", err)
		}
	}
	return errInTheWay
}
