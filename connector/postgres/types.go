package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

const moneyOID = 790

// A typeCache holds the types that captured columns use, and no others.
type typeCache struct {
	moneyScale int
	known      map[uint32]*schema.ColumnType
	recovered  map[uint32]*schema.ColumnType // those that were dropped before they could be read
}

func newTypeCache(moneyScale int) typeCache {
	return typeCache{moneyScale: moneyScale, known: map[uint32]*schema.ColumnType{}, recovered: map[uint32]*schema.ColumnType{}}
}

const typesSQL = `WITH RECURSIVE used(oid) AS (
		SELECT unnest($1::oid[])
		UNION
		SELECT CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END FROM used JOIN pg_type t USING (oid)
		WHERE t.typtype = 'd' OR t.typinput = 'array_in'::regproc)
	SELECT t.oid, t.typname, CASE WHEN t.typinput = 'array_in'::regproc THEN 'A' ELSE t.typtype END, t.typdelim,
		t.typelem, t.typbasetype, t.typtypmod, t.typndims,
		ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
	FROM used JOIN pg_type t USING (oid)`

// load reads the given types, unless they are known and cannot have changed. A
// type that was dropped keeps its last description.
func (c *typeCache) load(ctx context.Context, conn *pgx.Conn, oids []uint32) error {
	var wanted []uint32
	seen := map[uint32]bool{}
	for _, oid := range oids {
		if known := c.known[oid]; !seen[oid] && (known == nil || hasLabels(known)) {
			wanted = append(wanted, oid)
		}
		seen[oid] = true
	}
	if len(wanted) == 0 {
		return nil
	}
	var (
		row           schema.ColumnType
		kind          byte
		element, base uint32
		inner         = map[*schema.ColumnType]uint32{}
		loaded        = map[uint32]*schema.ColumnType{}
	)
	into := []any{&row.OID, &row.Name, &kind, &row.Delimiter, &element, &base, &row.BaseModifier, &row.Dimensions, &row.Labels}
	err := eachRow(ctx, conn, typesSQL, []any{wanted}, into, func() {
		t := row
		if t.Kind = schema.TypeKind(kind); t.Kind != schema.KindEnum {
			t.Labels = nil
		}
		if t.OID == moneyOID {
			t.MoneyScale = c.moneyScale
		}
		loaded[t.OID], inner[&t] = &t, max(element, base)
	})
	if err != nil {
		return fmt.Errorf("reading types: %w", err)
	}
	for oid, t := range loaded {
		switch t.Kind {
		case schema.KindArray:
			t.Element = loaded[inner[t]]
		case schema.KindDomain:
			t.Base = loaded[inner[t]]
		}
		c.known[oid] = t
	}
	return nil
}

func hasLabels(t *schema.ColumnType) bool {
	return t != nil && (t.Kind == schema.KindEnum || hasLabels(t.Element) || hasLabels(t.Base))
}

var textType = &schema.ColumnType{OID: pgtype.TextOID, Name: "text", Kind: schema.KindBase, Delimiter: ',', BaseModifier: -1}

// get returns a loaded or recovered type. Any other is known only by its text.
func (c *typeCache) get(oid uint32) *schema.ColumnType {
	return cmp.Or(c.known[oid], c.recovered[oid], textType)
}
