package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

// A liveTable is what has become of the table of a change.
type liveTable struct {
	liveTableFacts
	columns []liveColumn
}

type liveTableFacts struct {
	oid, toastOID            uint32
	id                       schema.TableID
	partitioned, rowSecurity bool
}

type liveColumn struct {
	number    int16
	name      string
	typeOID   uint32
	modifier  int32
	baseType  string // in SQL, beneath any domains
	permitted bool
}

const liveTablesSQL = `SELECT c.oid, c.reltoastrelid, n.nspname, c.relname, c.relkind = 'p', c.relrowsecurity AND row_security_active(c.oid),
		a.attnum, a.attname, a.atttypid, a.atttypmod,
		(WITH RECURSIVE down(oid, base) AS (SELECT oid, typbasetype FROM pg_type WHERE oid = a.atttypid
			UNION ALL SELECT t.oid, t.typbasetype FROM down JOIN pg_type t ON t.oid = down.base)
			SELECT format_type(oid, -1) FROM down WHERE base = 0),
		coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT'), false)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
	WHERE c.oid IN ($1::oid, $2::oid) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY c.oid, a.attnum`

// liveTables holds, by OID, the table that a change came from and the one that it is published under, unless they are gone.
type liveTables map[uint32]*liveTable

// queueLiveTables returns what the batch will fill.
func queueLiveTables(batch *pgx.Batch, r *Relation) liveTables {
	var t liveTableFacts
	var c liveColumn
	found := liveTables{}
	batch.Queue(liveTablesSQL, r.Origin, r.Table.OID).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := rows.Scan(&t.oid, &t.toastOID, &t.id.Schema, &t.id.Name, &t.partitioned, &t.rowSecurity,
				&c.number, &c.name, &c.typeOID, &c.modifier, &c.baseType, &c.permitted); err != nil {
				return err
			}
			if found[t.oid] == nil {
				found[t.oid] = &liveTable{liveTableFacts: t}
			}
			found[t.oid].columns = append(found[t.oid].columns, c)
		}
		return rows.Err()
	})
	return found
}

func (t *liveTable) equal(other *liveTable) bool {
	return t.liveTableFacts == other.liveTableFacts && slices.Equal(t.columns, other.columns)
}

func (t *liveTable) find(matches func(liveColumn) bool) *liveColumn {
	if at := slices.IndexFunc(t.columns, matches); at >= 0 {
		return &t.columns[at]
	}
	return nil
}

// from names the table in a query. Inheritance children are tables of their own.
func (t *liveTable) from() string {
	if t.partitioned {
		return t.id.SQL()
	}
	return "ONLY " + t.id.SQL()
}

func (t *liveTable) grantAdvice(user string) string {
	return fmt.Sprintf("run `GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s;`", schema.QuoteIdentifier(t.id.Schema), schema.QuoteIdentifier(user), t.id.SQL())
}

// columnsIn follows the columns of a change through renames into table. One that is gone is nil.
func (ts liveTables) columnsIn(table *liveTable, r *Relation) []*liveColumn {
	columns := make([]*liveColumn, len(r.Table.Columns))
	for i := range columns {
		name := r.Table.Columns[i].Name
		if owner := ts[r.Table.OID]; owner != nil && r.numbers[i] != 0 {
			same := owner.find(func(c liveColumn) bool { return c.number == r.numbers[i] })
			if same == nil {
				continue
			}
			name = same.name
		}
		columns[i] = table.find(func(c liveColumn) bool { return c.name == name })
	}
	return columns
}

// choose returns the table to read, or nil if it is gone. That is the one that the change came
// from, unless that is a partition and the role has more rights on its parent.
func (ts liveTables) choose(request *RereadRequest) *liveTable {
	r := request.Relation
	origin, owner := ts[r.Origin], ts[r.Table.OID]
	if origin == nil || owner == nil || origin == owner {
		return origin
	}
	refusals := func(t *liveTable) (count int) {
		for i, c := range ts.columnsIn(t, r) {
			if c != nil && !c.permitted && (r.Table.Columns[i].InIdentity || slices.Contains(request.Columns, i)) {
				count++
			}
		}
		return count
	}
	if inOrigin, inOwner := refusals(origin), refusals(owner); inOwner < inOrigin || inOwner == inOrigin && (inOwner > 0 || origin.rowSecurity && !owner.rowSecurity) {
		return owner
	}
	return origin
}

// liveKeys says how the rows of a table can be found.
type liveKeys struct {
	indexes []liveIndex
	// partitionColumns decide, on all levels together, which leaf holds a row.
	partitionColumns []string
}

// A liveIndex is a unique index of the table or of one of its partitions.
type liveIndex struct {
	own, identity bool
	// For each column: its name, the index's equality operator or nothing, and a COLLATE clause or nothing.
	columns, operators, collations []string
}

const withPartitions = `WITH RECURSIVE family(oid) AS (SELECT $1::oid UNION ALL SELECT c.oid FROM family
	JOIN pg_inherits ON inhparent = family.oid JOIN pg_class c ON c.oid = inhrelid AND c.relispartition) `

// Strategy 3 of a B-tree is equality.
const liveIndexesSQL = withPartitions + `SELECT DISTINCT i.indrelid = $1::oid, i.indisreplident OR i.indisprimary AND c.relreplident = 'd', k.*
	FROM family JOIN pg_class c USING (oid) JOIN pg_index i ON i.indrelid = c.oid, LATERAL (
		SELECT array_agg(a.attname::text ORDER BY k.place) AS names,
			array_agg(coalesce((SELECT format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
				FROM pg_opclass oc JOIN pg_am ON pg_am.oid = oc.opcmethod AND amname = 'btree'
				JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (oc.opcfamily, oc.opcintype, oc.opcintype, 3)
				JOIN pg_operator o ON o.oid = amopopr WHERE oc.oid = k.class), '') ORDER BY k.place) AS operators,
			array_agg(coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
				FROM pg_collation WHERE oid = k.coll AND oid <> a.attcollation), '') ORDER BY k.place) AS collations
		FROM unnest(i.indkey::int2[], i.indclass::oid[], i.indcollation::oid[]) WITH ORDINALITY k(number, class, coll, place)
		JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number WHERE k.place <= i.indnkeyatts) k
	WHERE i.indisunique AND i.indisvalid AND i.indexprs IS NULL AND i.indpred IS NULL ORDER BY 2 DESC, 1 DESC, 3`

// The columns of a partition key, also those inside its expressions, depend on their own table.
const partitionColumnsSQL = withPartitions + `SELECT DISTINCT a.attname::text FROM family
	JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = family.oid AND d.objsubid > 0
		AND d.refclassid = d.classid AND d.refobjid = d.objid AND d.refobjsubid = 0 AND d.deptype = 'i'
	JOIN pg_attribute a ON a.attrelid = d.objid AND a.attnum = d.objsubid ORDER BY 1`

func readLiveKeys(ctx context.Context, conn *pgx.Conn, table *liveTable) (*liveKeys, error) {
	var (
		batch pgx.Batch
		keys  liveKeys
	)
	batch.Queue(liveIndexesSQL, table.oid).Query(func(rows pgx.Rows) (err error) {
		keys.indexes, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (i liveIndex, err error) {
			err = row.Scan(&i.own, &i.identity, &i.columns, &i.operators, &i.collations)
			return i, err
		})
		return err
	})
	if table.partitioned {
		batch.Queue(partitionColumnsSQL, table.oid).Query(func(rows pgx.Rows) (err error) {
			keys.partitionColumns, err = pgx.CollectRows(rows, pgx.RowTo[string])
			return err
		})
	}
	return &keys, conn.SendBatch(ctx, &batch).Close()
}

// identityColumns returns the columns that are in the replica identity of the table or of any of its partitions.
func (k *liveKeys) identityColumns() (names []string) {
	for _, i := range k.indexes {
		if i.identity {
			names = append(names, i.columns...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// unique reports whether the table itself keeps those columns unique.
func (k *liveKeys) unique(names []string) bool {
	return slices.ContainsFunc(k.indexes, func(i liveIndex) bool { return i.own && i.within(names) })
}

func (i *liveIndex) within(names []string) bool {
	return every(i.columns, func(name string) bool { return slices.Contains(names, name) })
}

// equality returns how an index on the key compares one of its columns. A bare = would be looked
// up on the search_path, where it may be missing, or may be another that the index cannot serve.
func (k *liveKeys) equality(key []string, name string) (operator, collation string) {
	for _, i := range k.indexes {
		if at := slices.Index(i.columns, name); at >= 0 && i.operators[at] != "" && i.within(key) {
			return i.operators[at], i.collations[at]
		}
	}
	return "=", ""
}
