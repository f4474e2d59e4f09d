package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// unreadFilter stands for a row filter whose table was locked. A query that used it would fail, not read other rows.
const unreadFilter = `"the publication's row filter is not read yet"`

// filterPause is the time between two tries to print the row filter of a locked table.
const filterPause = 200 * time.Millisecond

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
			e.filter, v.unreadFilters = unreadFilter, append(v.unreadFilters, oid)
		}
		pub.tables[oid] = e
	}
	return nil
}

// surveyWithFilters is surveyOf for a caller that will read the tables, and so would wait for
// their locks anyway. It leaves the connection to others while it waits.
func (s *Source) surveyWithFilters(ctx context.Context, families []uint32) (*survey, error) {
	for waited := false; ; waited = true {
		v, err := s.surveyOf(ctx, families)
		if err != nil || len(v.unreadFilters) == 0 {
			if waited {
				s.notices.post(filterNotices)
			}
			return v, err
		}
		var holders string
		if err := s.useBriefly(ctx, func(ctx context.Context) (err error) {
			holders, err = LockHolders(ctx, s.conn, v.unreadFilters[:1], AccessShare)
			return err
		}); err != nil {
			return nil, err
		}
		if id := v.relations[v.unreadFilters[0]].id; holders != "" {
			s.notices.post(filterNotices, Notice{Table: id, Waiting: true, Message: fmt.Sprintf("reading the row filter of %s waits for a lock of %s", id, holders)})
		}
		if err := pause(ctx, filterPause); err != nil {
			return nil, err
		}
	}
}
