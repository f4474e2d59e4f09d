package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

// A publication is a row of pg_publication with its entries.
type publication struct {
	oid                                  uint32 // zero when it does not exist
	name                                 string
	owned, allTables, viaRoot, generated bool
	sent                                 operations
	version                              uint32 // the transaction that last altered its options

	tables  map[uint32]entry  // by table
	schemas map[uint32]uint32 // the OID of each schema's entry
}

// An entry is a row of pg_publication_rel.
type entry struct {
	oid        uint32
	filterTree string  // the row filter as the catalog stores it
	filter     string  // the same as SQL, for the tables that the lists match
	columns    []int16 // nil for all

	version, command uint32 // the transaction that made it, and the number of its command in that
	// followsAlteration says that the command before altered the table.
	followsAlteration bool
}

// publications are all that a database has, since each can refuse a table's UPDATE and DELETE.
type publications []*publication

// named returns an empty publication for one that does not exist.
func (ps publications) named(name string) *publication {
	if at := slices.IndexFunc(ps, func(p *publication) bool { return p.name == name }); at >= 0 {
		return ps[at]
	}
	return &publication{name: name}
}

const publicationsSQL = `SELECT oid, pubname, xmin, pg_has_role(pubowner, 'USAGE'), puballtables, pubviaroot,
	coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false), ` + operationsSQL + ` FROM pg_publication p ORDER BY pubname`

const (
	entriesBefore15SQL = `SELECT prpubid, prrelid, oid, xmin, 0, false, '', NULL::int2[] FROM pg_publication_rel`
	entriesSQL         = `SELECT prpubid, prrelid, oid, xmin, cmin::text::bigint, cmin::text <> '0' AND EXISTS (
			SELECT FROM (SELECT xmin, cmin FROM pg_class WHERE oid = r.prrelid UNION ALL SELECT xmin, cmin FROM pg_attribute WHERE attrelid = r.prrelid) t(version, command)
			WHERE t.version = r.xmin AND t.command::text::bigint = r.cmin::text::bigint - 1),
		coalesce(prqual::text, ''), prattrs::int2[] FROM pg_publication_rel r`
)

// queuePublications has the batch fill ps. It reads the catalogs themselves: pg_publication_tables is
// slow, and locks each table. Unless families is nil, it leaves out the entries of tables outside those.
func queuePublications(batch *pgx.Batch, ps *publications, version int, families []uint32) {
	var row publication
	byOID := map[uint32]*publication{}
	queueEach(batch, publicationsSQL, nil, []any{&row.oid, &row.name, &row.version, &row.owned, &row.allTables, &row.viaRoot, &row.generated, (*uint8)(&row.sent)}, func() {
		p := row
		p.tables, p.schemas = map[uint32]entry{}, map[uint32]uint32{}
		byOID[p.oid], *ps = &p, append(*ps, &p)
	})
	var owner, object uint32
	var e entry
	var args []any
	sql := entriesBefore15SQL
	if version >= version15 {
		sql = entriesSQL
		queueEach(batch, "SELECT pnpubid, pnnspid, oid FROM pg_publication_namespace", nil, []any{&owner, &object, &e.oid}, func() { byOID[owner].schemas[object] = e.oid })
	}
	if families != nil {
		sql, args = sql+" WHERE prrelid = ANY ("+familyOIDs+")", []any{families}
	}
	queueEach(batch, sql, args, []any{&owner, &object, &e.oid, &e.version, &e.command, &e.followsAlteration, &e.filterTree, &e.columns}, func() { byOID[owner].tables[object] = e })
}

func (p *publication) sql() string { return schema.QuoteIdentifier(p.name) }

// entries returns the OIDs of all that publish r: its own entry, its schema's, and those of its ancestors.
func (p *publication) entries(r *relation) (oids []uint32) {
	for _, table := range r.lineage() {
		oids = append(oids, p.ownEntries(table)...)
	}
	return oids
}

func (p *publication) ownEntries(r *relation) (oids []uint32) {
	if p.allTables {
		return []uint32{p.oid}
	}
	if oid, listed := p.schemas[r.schemaOID]; listed {
		oids = append(oids, oid)
	}
	if e, listed := p.tables[r.oid]; listed {
		oids = append(oids, e.oid)
	}
	return oids
}

func (p *publication) covers(r *relation) bool { return len(p.entries(r)) > 0 }

// sender returns the table under whose name, filter and column list PostgreSQL sends r's changes.
func (p *publication) sender(r *relation) *relation {
	if p.viaRoot {
		for _, table := range r.lineage() {
			if len(p.ownEntries(table)) > 0 {
				return table
			}
		}
	}
	return r
}

// filter returns the condition that r's rows must meet to be sent.
func (p *publication) filter(r *relation) string {
	sender := p.sender(r)
	if _, wholeSchema := p.schemas[sender.schemaOID]; wholeSchema {
		return ""
	}
	return p.tables[sender.oid].filter
}

// sends reports whether r's changes carry the named column.
func (p *publication) sends(r *relation, name string) bool {
	sender := p.sender(r)
	a := sender.attribute(name)
	if a == nil {
		return false
	}
	if listed := p.tables[sender.oid].columns; listed != nil {
		return slices.Contains(listed, a.number)
	}
	return a.generated == 0 || a.generated == generatedStored && p.generated
}

// needsIdentity reports whether publishing a table without a replica identity breaks its UPDATE or DELETE.
func (p *publication) needsIdentity() bool { return p.sent&(updates|deletes) != 0 }

// belongsToOther reports whether an entry is another table's, as after r was detached from that parent.
func (p *publication) belongsToOther(oid uint32, r *relation) bool {
	for table, e := range p.tables {
		if e.oid == oid && table != r.oid {
			return true
		}
	}
	return false
}
