package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

// relations are tables by OID. None of the queries that load them takes a lock on a table.
type relations map[uint32]*relation

// showsEveryRowSQL holds if, of the policies for the role's SELECT on c, a permissive one and every restrictive one is USING (true).
// Without its table, pg_get_expr takes no lock, and can print only a constant.
const showsEveryRowSQL = `(SELECT coalesce(bool_or(polpermissive AND passes) AND bool_and(polpermissive OR passes), false)
	FROM pg_policy, LATERAL (SELECT CASE WHEN polqual::text LIKE '{CONST %' THEN pg_get_expr(polqual, 0) = 'true' ELSE false END) qual(passes)
	WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL
		AND EXISTS (SELECT FROM unnest(polroles) role(oid) WHERE CASE WHEN role.oid = 0 THEN true ELSE pg_has_role(role.oid, 'USAGE') END))`

const relationsSQL = `SELECT c.oid, n.oid, n.nspname, c.relname, c.relkind, c.relreplident, c.xmin, c.relnatts,
		greatest(c.reltuples, 0)::bigint, c.relpersistence = 'p', c.relfilenode <> c.oid, pg_has_role(c.relowner, 'USAGE'),
		coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'), false),
		c.relrowsecurity AND row_security_active(c.oid) AND NOT ` + showsEveryRowSQL + `,
		coalesce(i.inhparent, 0), coalesce(i.xmin, c.xmin),
		coalesce(NOT i.xmin = (SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum = -1), false),
		ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition ORDER BY inhseqno)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND c.relispartition `

// userTables is the condition for every table that could be captured, and foreign partitions.
const userTables = `WHERE (c.relkind IN ('r', 'p') OR c.relkind = 'f' AND c.relispartition) AND c.relpersistence <> 't'
	AND n.nspname NOT IN ('pg_catalog', 'information_schema')`

// oneLineage is the condition for a table and its ancestors.
const oneLineage = `WHERE c.oid = ANY (ARRAY(WITH RECURSIVE up(oid) AS (SELECT $1::oid
	UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid) SELECT oid FROM up))`

// familyOIDs is an array of some tables, their ancestors and their partitions.
const familyOIDs = `ARRAY(WITH RECURSIVE
	up(oid) AS (SELECT unnest($1::oid[]) UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid),
	down(oid) AS (SELECT unnest($1::oid[]) UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)
	SELECT oid FROM up UNION SELECT oid FROM down)`

// inFamilies is the condition for those.
const inFamilies = "WHERE c.oid = ANY (" + familyOIDs + ")"

func readRelations(ctx context.Context, conn *pgx.Conn, condition string, args ...any) (relations, error) {
	var batch pgx.Batch
	found := queueRelations(&batch, condition, args)
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("listing tables: %w", err)
	}
	found.link()
	return found, nil
}

// queueRelations returns what the batch will fill, and the caller must then link.
func queueRelations(batch *pgx.Batch, condition string, args []any) relations {
	var r relation
	var identity byte
	found := relations{}
	into := []any{&r.oid, &r.schemaOID, &r.id.Schema, &r.id.Name, &r.kind, &identity, &r.version, &r.lastColumn,
		&r.rows, &r.logged, &r.rewritten, &r.owned, &r.readable, &r.rowSecurity, &r.parentOID, &r.joined, &r.attached, &r.inherits}
	queueEach(batch, relationsSQL+condition, args, into, func() {
		row := r
		row.identity = schema.ReplicaIdentity(identity)
		found[row.oid] = &row
	})
	return found
}

// link joins partitions and their parents.
func (rs relations) link() {
	for _, oid := range rs.oids() {
		rs[oid].ancestors = rs.ancestorsOf(rs[oid])
		if child := rs[oid]; rs[child.parentOID] != nil {
			child.parent = rs[child.parentOID]
			child.parent.children = append(child.parent.children, child)
		}
	}
}

func (rs relations) oids() []uint32 { return slices.Sorted(maps.Keys(rs)) }

// Given its table, pg_get_expr would lock it. A default needs none: only a generated column refers to others.
// From PostgreSQL 18 on, attnotnull is also set for a constraint that is NOT VALID, and that rows may break.
const attributesSQL = `SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, a.attndims,
		a.attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum),
		(SELECT typnotnull FROM pg_type WHERE oid = a.atttypid), a.attgenerated,
		a.attidentity <> '' OR coalesce(d.expression LIKE 'nextval(%', false), coalesce(d.expression, ''),
		a.atthasmissing OR a.atthasdef OR a.attidentity <> '',
		coalesce((SELECT description FROM pg_description WHERE objoid = a.attrelid AND classoid = 'pg_class'::regclass AND objsubid = a.attnum), '')
	FROM unnest($1::oid[]) wanted(oid), LATERAL (SELECT * FROM pg_attribute
		WHERE attrelid = wanted.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) a
	LEFT JOIN LATERAL (SELECT pg_get_expr(adbin, 0) AS expression FROM pg_attrdef
		WHERE a.atthasdef AND a.attgenerated = '' AND adrelid = a.attrelid AND adnum = a.attnum LIMIT 1) d ON true`

// The order is that in which the JDBC driver lists indexes, of which Debezium takes the first.
const indexesSQL = `SELECT i.indrelid, c.relname, (i.indkey::int2[])[0:i.indnkeyatts - 1],
		(SELECT xmin FROM pg_attribute WHERE attrelid = i.indexrelid AND attnum = 1),
		i.indisprimary, i.indisreplident, i.indimmediate, i.indpred IS NOT NULL,
		NOT i.indisprimary AND coalesce(to_jsonb(i) ->> 'indnullsnotdistinct' = 'true', false)
	FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
	WHERE i.indrelid IN (SELECT unnest($1::oid[])) AND i.indisunique AND i.indisvalid AND i.indexprs IS NULL
	ORDER BY NOT i.indisprimary, NOT i.indisclustered, c.relname`

const leafIdentitiesSQL = `WITH RECURSIVE down(root, oid) AS (SELECT oid, oid FROM unnest($1::oid[]) wanted(oid)
		UNION ALL SELECT root, inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)
	SELECT DISTINCT root, ARRAY(SELECT attname::text FROM pg_attribute
		WHERE attrelid = c.oid AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]) ORDER BY 1)
	FROM down JOIN pg_class c USING (oid) JOIN pg_index i ON i.indrelid = c.oid
	WHERE c.relkind = 'r' AND i.indimmediate AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)`

// A detailReader is what loadDetails needs of a connector.
type detailReader struct {
	typeCache
	asDebezium bool // keys and required fields are as Debezium has them
}

// loadDetails reads the columns and unique indexes of all of rs, in one round trip and one more for new types.
func (rs relations) loadDetails(ctx context.Context, conn *pgx.Conn, types *detailReader, moreTypes ...uint32) error {
	if len(rs) == 0 {
		return types.load(ctx, conn, moreTypes)
	}
	var (
		batch pgx.Batch
		table uint32
		a     attribute
		i     index
		oids  = rs.oids()

		domainNotNull bool
		identity      []string
	)
	queue := func(sql string, into []any, visit func(*relation)) {
		queueEach(&batch, sql, []any{oids}, into, func() { visit(rs[table]) })
	}
	queue(attributesSQL, []any{&table, &a.number, &a.Name, &a.typeOID, &a.Modifier, &a.Dimensions,
		&a.neverNull, &domainNotNull, &a.generated, &a.Serial, &a.Default, &a.filled, &a.Comment}, func(r *relation) {
		// A column can hold NULL although its domain is NOT NULL, as from an outer join.
		a.NotNull = a.neverNull || domainNotNull && types.asDebezium
		r.attributes, moreTypes = append(r.attributes, a), append(moreTypes, a.typeOID)
	})
	queue(indexesSQL, []any{&table, &i.name, &i.columns, &i.version, &i.primary, &i.identity, &i.immediate, &i.partial, &i.nullsEqual}, func(r *relation) {
		// Outside a transaction, the index may be newer than the columns that were read.
		if !slices.ContainsFunc(i.columns, func(number int16) bool { return r.numbered(number) == nil }) {
			r.indexes = append(r.indexes, i)
		}
	})
	if parents := slices.DeleteFunc(slices.Clone(oids), func(oid uint32) bool { return rs[oid].kind != kindPartitioned }); len(parents) > 0 {
		queueEach(&batch, leafIdentitiesSQL, []any{parents}, []any{&table, &identity}, func() {
			rs[table].leafIdentities = append(rs[table].leafIdentities, identity)
		})
	}
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("reading columns and keys: %w", err)
	}
	if err := types.load(ctx, conn, moreTypes); err != nil {
		return err
	}
	for _, r := range rs {
		r.asDebezium = types.asDebezium
		slices.SortFunc(r.attributes, func(a, b attribute) int { return int(a.number - b.number) })
		for at := range r.attributes {
			r.attributes[at].Type = types.get(r.attributes[at].typeOID)
		}
	}
	return nil
}
