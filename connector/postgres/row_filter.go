package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/schema"
)

// unreadFilter stands for a row filter whose table was locked. A query that used it would fail, not read other rows.
const unreadFilter = `"the publication's row filter is not read yet"`

// FilterUnread reports that the table was locked, so that it must be described again before its rows are read.
func (c *Captured) FilterUnread() bool { return strings.Contains(c.RowFilter, unreadFilter) }

// A printedFilter is a row filter as SQL, which holds for as long as the table's columns keep their names.
type printedFilter struct{ columns, sql string }

// Printing a row filter locks its table, so this passes over the tables whose lock is not free.
const filtersSQL = `SELECT oid, pg_get_expr(prqual, prrelid) FROM pg_publication_rel WHERE oid = ANY ($1::oid[])
	AND prrelid <> ALL (ARRAY(SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())))`

// printFilters gives the publication's entries the SQL of their row filters, as far as that takes no waiting.
// The caller has the connection, in a transaction of which this is the last work.
func (s *Source) printFilters(ctx context.Context, v *survey) error {
	pub := v.publication
	columns, wanted := map[uint32]string{}, []uint32{}
	for oid, e := range pub.tables {
		if r := v.relations[oid]; e.filterTree != "" && r != nil && r.attributes != nil {
			var names strings.Builder
			for _, a := range r.attributes {
				fmt.Fprintf(&names, "%d%q", a.number, a.Name)
			}
			if columns[e.oid] = names.String(); s.filters[e.oid].columns != columns[e.oid] {
				wanted = append(wanted, e.oid)
				delete(s.filters, e.oid)
			}
		}
	}
	if len(wanted) > 0 {
		var oid uint32
		var sql *string // nil for a table that was dropped since
		var batch pgx.Batch
		batch.Queue(lockTimeoutSQL(leastLockWait)) // for a lock that is taken at this very moment
		queueEach(&batch, filtersSQL, []any{wanted}, []any{&oid, &sql}, func() {
			if sql != nil {
				s.filters[oid] = printedFilter{columns[oid], *sql}
			}
		})
		if err := s.conn.SendBatch(ctx, &batch).Close(); err != nil && !hasCode(err, codeLockNotAvailable) {
			return fmt.Errorf("reading the row filters of publication %s: %w", pub.sql(), err)
		}
	}
	for oid, e := range pub.tables {
		if columns[e.oid] == "" {
			continue
		}
		if e.filter = s.filters[e.oid].sql; e.filter == "" {
			e.filter, v.lacksFilters = unreadFilter, true
		}
		pub.tables[oid] = e
	}
	return nil
}

// lockedFilter is the error of the server for a lock that is not free, which a copy answers by trying again later.
func lockedFilter(table schema.TableID) error {
	return &pgconn.PgError{Severity: "ERROR", Code: codeLockNotAvailable, Message: fmt.Sprintf("the row filter of %s cannot be read while the table is locked", table)}
}
