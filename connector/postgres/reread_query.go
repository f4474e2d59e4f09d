package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

// maxRereadRowBytes bounds the values that are read for one row, whatever the topic would take.
const maxRereadRowBytes = 64 << 20

// LOCK TABLE with NOWAIT needs a right on the whole table, and reaches neither indexes nor TOAST tables. The least
// lock_timeout does the same for every lock. Without constraint exclusion, planning a leaf does not lock its parent.
const rereadSettingsSQL = `SELECT set_config('lock_timeout', '1ms', true), set_config('statement_timeout', '900ms', true),
	set_config('row_security', 'on', true), set_config('constraint_exclusion', 'off', true)`

// rereadSQL first measures row after row, until it has enough bytes or has held its locks long enough. So
// the server sends no more than was asked for, however the sizes jump. The second look-up has the same snapshot.
const rereadSQL = `WITH RECURSIVE measured(place, matches, size, total) AS (
		SELECT 0, 0::bigint, 0::bigint, 0::bigint
		UNION ALL
		SELECT k.place, m.matches, m.size, previous.total + m.size FROM measured previous, LATERAL (SELECT previous.place + 1) k(place),
			LATERAL (SELECT count(*), coalesce(max(size), 0) FROM (SELECT %[1]s FROM %[2]s t WHERE %[3]s LIMIT 2) found(size)) m(matches, size)
		WHERE previous.place = 0 OR previous.place < $1::int AND previous.total < $2::bigint AND clock_timestamp() < statement_timestamp() + interval '200ms')
	SELECT k.matches, k.size, v.* FROM measured k
	LEFT JOIN LATERAL (SELECT %[4]s FROM %[2]s t WHERE k.matches = 1 AND k.size <= %[5]d AND %[3]s LIMIT 1) v ON true WHERE k.place > 0`

var (
	errNoKey         = errors.New("its changes have no key that finds one row: give the table a primary key")
	errColumnChanged = errors.New("a column was dropped, replaced or given another type after the change")
	errAmbiguous     = errors.New("several rows have the key of a change")
	errRowTooLarge   = fmt.Errorf("the values of a row are over %d MiB", maxRereadRowBytes>>20)
)

type rereadResult struct {
	rows []RereadRow
	slow bool // it took far longer than look-ups in an index do
}

// rereadOnce makes one attempt. It returns an *obstacle unless it has an answer for the first row.
func rereadOnce(ctx context.Context, conn *pgx.Conn, request *RereadRequest, user string) (rereadResult, error) {
	began := time.Now()
	// A commit reaches the stream first, and stays invisible for as long as it waits for a synchronous standby.
	snapshot, err := CurrentSnapshot(ctx, conn)
	if err != nil {
		return rereadResult{}, err
	}
	rows, roundTrip := request.Rows, time.Since(began)
	switch at := slices.IndexFunc(rows, func(row ChangedRow) bool { return row.TxID != 0 && !snapshot.Sees(row.TxID) }); {
	case at == 0:
		return rereadResult{}, &obstacle{reason: "a commit that changed it is not visible yet, as when it waits for a synchronous standby", passes: true, invisible: rows[0].TxID}
	case at > 0:
		rows = rows[:at]
	}
	for _, sql := range []string{liveTablesSQL, liveIndexesSQL} {
		// Planning these takes longer than running them. A connection prepares each only once.
		if _, err := conn.Prepare(ctx, sql, sql); err != nil {
			return rereadResult{}, err
		}
	}
	var batch pgx.Batch
	q := rereadQuery{request: request, rows: rows, user: user, roundTrip: roundTrip, tables: queueLiveTables(&batch, request.Relation)}
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return rereadResult{}, err
	}
	if q.table = q.tables.choose(request); q.table == nil {
		return rereadResult{rows: unreadRows(len(rows), ErrRowGone)}, nil
	}
	keys, err := readLiveKeys(ctx, conn, q.table)
	if err != nil {
		return rereadResult{}, err
	}
	q.columns = q.tables.columnsIn(q.table, request.Relation)
	if err := q.planKey(keys); err != nil {
		return rereadResult{rows: unreadRows(len(rows), err)}, nil
	}
	q.planValues()
	return q.run(ctx, conn)
}

// A rereadQuery is a request in the terms of today's catalog.
type rereadQuery struct {
	request *RereadRequest
	rows    []ChangedRow
	user    string
	// roundTrip is how long the server takes to answer a query that reads nothing.
	roundTrip time.Duration

	tables  liveTables
	table   *liveTable
	columns []*liveColumn // for each column of the change

	conditions []string
	keyValues  [][]*string // for each condition, the value of each row
	selected   []string    // for each column that is asked for
	sizes      []string
	unreadable error // why some of selected are NULL
}

func (q *rereadQuery) planKey(keys *liveKeys) error {
	table, positions := q.request.Relation.Table, q.request.Key
	if positions == nil && table.Identity != schema.IdentityFull {
		for i := range table.Columns {
			if table.Columns[i].InIdentity {
				positions = append(positions, i)
			}
		}
	}
	if positions == nil {
		positions = table.Key
	}
	var key []string
	for _, at := range positions {
		if q.columns[at] == nil {
			return errColumnChanged
		}
		key = append(key, q.columns[at].name)
	}
	if key == nil {
		// PostgreSQL names only the root, and the keys are the partitions'.
		if key = keys.identityColumns(); key == nil {
			return errNoKey
		}
	}
	for _, name := range key {
		operator, collation := keys.equality(key, name)
		if !q.require(name, func(column, value string) string { return column + " " + operator + " " + value + collation }) {
			return errNoKey
		}
	}
	if keys.unique(key) {
		return nil
	}
	// Each partition may hold the key, so the row is looked for only in the one that the change belongs to.
	for _, name := range keys.partitionColumns {
		if !slices.Contains(key, name) && !q.require(name, func(column, value string) string { return column + "::text IS NOT DISTINCT FROM " + value + "::text" }) {
			return errNoKey
		}
	}
	return nil
}

// require adds a condition on a column, and reports whether the changes have that column.
func (q *rereadQuery) require(name string, compare func(column, value string) string) bool {
	at := slices.IndexFunc(q.columns, func(c *liveColumn) bool { return c != nil && c.name == name })
	if at < 0 {
		return false
	}
	values := make([]*string, len(q.rows))
	for i := range q.rows {
		switch datum := q.rows[i].datum(at); datum.Presence {
		case schema.Present:
			values[i] = new(string(datum.Text))
		case schema.Unchanged:
			return false
		case schema.Null:
		}
	}
	q.keyValues = append(q.keyValues, values)
	// A domain may have no operators of its own, and its checks may refuse an old row.
	cast := "::" + q.columns[at].baseType
	column, value := "t."+schema.QuoteIdentifier(name), fmt.Sprintf("($%d::text[])[k.place]", 2+len(q.keyValues))
	condition := compare(column+cast, value+cast)
	if slices.Contains(values, nil) {
		// A key may hold a null under NULLS NOT DISTINCT, or when message.key.columns names it.
		condition = fmt.Sprintf("(%s OR %s IS NULL AND %s IS NULL)", condition, column, value)
	}
	q.conditions = append(q.conditions, condition)
	return true
}

func (q *rereadQuery) planValues() {
	// A role that may read none of them is refused by the server, which suspends the table.
	somePermitted := slices.ContainsFunc(q.request.Columns, func(at int) bool { return q.columns[at] != nil && q.columns[at].permitted })
	q.sizes = []string{"0::bigint"}
	for _, at := range q.request.Columns {
		then, live := &q.request.Relation.Table.Columns[at], q.columns[at]
		takesAnyText := then.Type.OID == pgtype.TextOID || then.Type.OID == pgtype.VarcharOID
		switch {
		case live == nil || !takesAnyText && (live.typeOID != then.Type.OID || live.modifier != then.Modifier):
			q.selected, q.unreadable = append(q.selected, "NULL"), errColumnChanged
		case !live.permitted && somePermitted:
			q.selected = append(q.selected, "NULL")
			q.unreadable = fmt.Errorf("the role may not read column %s: %s", live.name, q.table.grantAdvice(q.user))
		default:
			column := "t." + schema.QuoteIdentifier(live.name)
			q.selected, q.sizes = append(q.selected, column), append(q.sizes, "coalesce("+sizeSQL(column, live.baseType)+", 0)")
		}
	}
}

// sizeSQL gives the length of a column's text. That of a string or a bytea is known without fetching the value.
func sizeSQL(column, baseType string) string {
	switch baseType {
	case "text", "character varying", "bpchar":
		return "octet_length(" + column + ")"
	case "bytea":
		return "2::bigint * octet_length(" + column + ")"
	}
	return fmt.Sprintf("CASE WHEN pg_column_size(%s) > %d THEN pg_column_size(%[1]s) ELSE octet_length(format('%%s', %[1]s)) END", column, maxRereadRowBytes)
}

// run sends one batch, which is one transaction, so no lock is held across a round trip.
func (q *rereadQuery) run(ctx context.Context, conn *pgx.Conn) (result rereadResult, err error) {
	var batch pgx.Batch
	batch.Queue(rereadSettingsSQL)
	// The names were looked up without a lock, and a migration may have given them to other tables or columns since.
	batch.Queue("SELECT FROM " + q.table.from() + " WHERE false")
	locked := queueLiveTables(&batch, q.request.Relation)
	args := []any{len(q.rows), q.request.Bytes}
	for _, values := range q.keyValues {
		args = append(args, values[:len(q.rows)])
	}
	sql := fmt.Sprintf(rereadSQL, strings.Join(q.sizes, " + "), q.table.from(), strings.Join(q.conditions, " AND "), strings.Join(q.selected, ", "), maxRereadRowBytes)
	bytes := 0
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			row, size := q.row(rows.RawValues())
			result.rows, bytes = append(result.rows, row), bytes+size
		}
		return rows.Err()
	})
	began := time.Now()
	err = conn.SendBatch(ctx, &batch).Close()
	result.slow = time.Since(began) > q.allowance(len(result.rows), bytes)

	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch badData := refused && strings.HasPrefix(refusal.Code, classDataException); {
	case err != nil && (!refused || conn.IsClosed()):
		return rereadResult{}, err
	case (err == nil || len(locked) > 0) && !maps.EqualFunc(locked, q.tables, (*liveTable).equal):
		return rereadResult{}, errBeingAltered
	case badData && len(result.rows) == 0 && len(q.rows) > 1:
		// All keys are decoded before the first row is read, so the fault may be a later row's.
		q.rows = q.rows[:1]
		return q.run(ctx, conn)
	case badData:
		// It concerns one row, as when the key's type has changed, or a value is not in the client's encoding.
		result.rows = append(result.rows, RereadRow{Missing: fmt.Errorf("PostgreSQL refuses a row's key or value with SQLSTATE %s", refusal.Code)})
		result.rows = result.rows[:min(len(result.rows), len(q.rows))]
	case len(result.rows) == 0:
		return rereadResult{}, obstacleOf(err, q.table, q.user)
	}
	return result, nil
}

// allowance is how long an answer may take from a cold disk, at 10 MB a second. Over a distance it needs
// a further round trip each time that TCP doubles its window, and one for each full window after that.
func (q *rereadQuery) allowance(rows, size int) time.Duration {
	const firstWindow, fullWindow = 8 << 10, 1 << 20
	roundTrips := 1 + bits.Len(uint(size/firstWindow)) + size/fullWindow //nolint:gosec // a size is not negative
	return 150*time.Millisecond + time.Duration(rows)*5*time.Millisecond + time.Duration(size)*100*time.Nanosecond + time.Duration(roundTrips)*q.roundTrip
}

// row makes a RereadRow of a row of rereadSQL, and returns the bytes that the server measured.
func (q *rereadQuery) row(fields [][]byte) (row RereadRow, size int) {
	size, _ = strconv.Atoi(string(fields[1]))
	switch matches := string(fields[0]); {
	case matches == "0" && q.table.rowSecurity:
		return RereadRow{Missing: fmt.Errorf("row-level security may hide a row from the role: add a policy that shows it, or run `ALTER ROLE %s BYPASSRLS;`",
			schema.QuoteIdentifier(q.user))}, size
	case matches == "0":
		return RereadRow{Missing: ErrRowGone}, size
	case matches != "1":
		return RereadRow{Missing: errAmbiguous}, size
	case size > maxRereadRowBytes:
		return RereadRow{Missing: errRowTooLarge}, size
	}
	row = RereadRow{Values: make(schema.Row, len(q.selected)), Missing: q.unreadable}
	for i, text := range fields[2:] {
		if q.selected[i] == "NULL" {
			row.Values[i].Presence = schema.Unchanged
		} else if text != nil {
			row.Values[i] = schema.Datum{Text: slices.Clone(text), Presence: schema.Present}
		}
	}
	return row, size
}
