package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/offsets"
)

// errChanged means that a table was truncated, rewritten, altered or dropped
// after the round's snapshot. None of these respects the snapshot.
var errChanged = errors.New("the table changed after the snapshot was taken")

// storageOf lists, as "storage", the relations that hold the rows of the tables
// in an OID array. Unlike pg_partition_tree it takes no lock and obeys the snapshot.
func storageOf(oids string) string {
	return `WITH RECURSIVE tree AS (
			SELECT oid AS root, oid, relkind FROM pg_class WHERE oid = ANY(` + oids + `)
		UNION ALL
			SELECT root, c.oid, c.relkind FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
			WHERE tree.relkind = 'p'),
		storage AS (SELECT root, oid FROM tree WHERE relkind = 'r') `
}

// Measure sets the tables' Bytes and Estimate, without reading or locking them.
func Measure(ctx context.Context, conn *pgx.Conn, tables []*Table) error {
	byOID := make(map[uint32]*Table, len(tables))
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		byOID[t.OID], oids[i] = t, t.OID
	}
	rows, _ := conn.Query(ctx, storageOf("$1::oid[]")+`
		SELECT root, sum(relpages)::int8 * current_setting('block_size')::int8, sum(`+estimatedRows+`)::int8
		FROM storage JOIN pg_class USING (oid) GROUP BY root`, pgx.QueryExecModeExec, oids)
	var oid uint32
	var bytes, estimate int64
	_, err := pgx.ForEachRow(rows, []any{&oid, &bytes, &estimate}, func() error {
		byOID[oid].Bytes, byOID[oid].Estimate = max(bytes, estimate*assumedRowBytes), estimate
		return nil
	})
	if err != nil {
		return fmt.Errorf("estimate the size of tables: %w", err)
	}
	return nil
}

const (
	// The live count covers tables that were never analysed, or have grown since.
	estimatedRows   = `greatest(reltuples::int8, pg_stat_get_live_tuples(oid))`
	assumedRowBytes = 64
)

// layout is a table as one round's snapshot has it.
type layout struct {
	numbers map[string]uint16 // attnum by column name
	leaves  int64
	// otherLeaves lists the partitions that have topics of their own, or are left out.
	otherLeaves []string
	// leafOIDs lists the partitions of a table that is read one of them at a time.
	leafOIDs []uint32
	pages    int64 // of the largest leaf
	allPages int64
	bytes    int64 // with TOAST
	rows     int64 // an estimate; 0 if there is none

	key     []offsets.KeyColumn // nil if it cannot be split by key
	unique  bool                // key is that of a unique index
	integer bool                // its first column may hold whole numbers
	// tidRanges says that the server can read a range of pages by itself.
	tidRanges bool
}

// Unique indexes in the order of the key's own operators, the replica identity first. From PostgreSQL 18 on,
// attnotnull is also set by a constraint that is NOT VALID, under which old rows may hold NULL.
const keysQuery = `
	SELECT ARRAY(SELECT attname::text FROM unnest(indkey::int2[]) WITH ORDINALITY k(attnum, n)
			JOIN pg_attribute a ON attrelid = indrelid AND a.attnum = k.attnum WHERE n <= indnkeyatts ORDER BY n)
	FROM pg_index
	WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
		SELECT FROM generate_series(0, indnkeyatts - 1) n
			JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n] JOIN pg_opclass o ON o.oid = indclass[n]
		WHERE NOT (attnotnull AND attcollation = indcollation[n] AND indoption[n] = 0 AND opcdefault AND pg_opclass_is_visible(o.oid))
			OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey)))
	ORDER BY indisreplident DESC, indisprimary DESC, indexrelid`

// readLayout reads the catalog in a transaction that has locked the table.
func readLayout(ctx context.Context, conn *pgx.Conn, t *Table, withholding bool) (*layout, error) {
	l := &layout{numbers: map[string]uint16{}}
	collations := map[string]uint32{}
	var keys [][]string
	var batch pgx.Batch
	batch.Queue(`SELECT attname::text, attnum, attcollation FROM pg_attribute WHERE attrelid = $1 AND attnum > 0`, t.OID).
		Query(func(rows pgx.Rows) error {
			var name string
			var number uint16
			var collation uint32
			_, err := pgx.ForEachRow(rows, []any{&name, &number, &collation}, func() error {
				l.numbers[name], collations[name] = number, collation
				return nil
			})
			return err
		})
	batch.Queue(keysQuery, t.OID).Query(func(rows pgx.Rows) (err error) {
		keys, err = pgx.CollectRows(rows, pgx.RowTo[[]string])
		return err
	})
	batch.Queue(storageOf("ARRAY[$1::oid]")+`
		SELECT count(*), coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int8,
			coalesce(sum(pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)), 0)::int8,
			coalesce(sum(`+estimatedRows+`), 0)::int8, current_setting('server_version_num')::int >= 140000,
			coalesce(sum(pg_relation_size(oid)), 0)::int8 / current_setting('block_size')::int8
		FROM storage JOIN pg_class USING (oid)`, t.OID).
		QueryRow(func(row pgx.Row) error {
			return row.Scan(&l.leaves, &l.pages, &l.bytes, &l.rows, &l.tidRanges, &l.allPages)
		})
	if t.Partitioned {
		batch.Queue(storageOf("ARRAY[$1::oid]")+`SELECT ARRAY(SELECT oid::text FROM tree WHERE relkind <> 'p' AND oid <> ALL(coalesce($2::oid[], '{}')))`,
			t.OID, t.Leaves).QueryRow(func(row pgx.Row) error { return row.Scan(&l.otherLeaves) })
	}
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	if err := t.CheckKeyColumn(withholding); err != nil || t.Select != "" {
		return l, err
	}
	if t.scope == oneLeaf {
		l.leafOIDs = t.Leaves
		return l, nil
	}
	var names []string
	names, l.unique = t.chooseKey(keys, withholding)
	for _, name := range names {
		base := t.Shape.Columns[t.Shape.ColumnIndex(name)].Type.Root()
		l.key = append(l.key, offsets.KeyColumn{Name: name, Type: base.OID, Collation: collations[name]})
		l.integer = l.integer || len(l.key) == 1 && slices.Contains([]string{"int2", "int4", "int8", "numeric"}, base.Name)
	}
	return l, nil
}

// chooseKey picks the columns to split by from those of the unique indexes.
func (s *Spec) chooseKey(keys [][]string, withholding bool) (names []string, unique bool) {
	unusable := func(name string) bool {
		i := s.Shape.ColumnIndex(name)
		return i < 0 || withholding && !s.Shape.Columns[i].InIdentity || s.Hidden(name)
	}
	for _, key := range keys {
		if !slices.ContainsFunc(key, unusable) && (s.KeyColumn == "" || s.KeyColumn == key[0]) {
			return key, true
		}
	}
	if s.KeyColumn != "" {
		return []string{s.KeyColumn}, false
	}
	return nil, false
}
