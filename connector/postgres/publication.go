package postgres

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

// A publication is a row of pg_publication with its entries.
type publication struct {
	oid                                  uint32 // zero when it does not exist
	name                                 string
	owned, allTables, viaRoot, generated bool
	inserts, updates, deletes, truncates bool

	tables  map[uint32]entry  // by table
	schemas map[uint32]uint32 // the OID of each schema's entry
}

// An entry is a row of pg_publication_rel.
type entry struct {
	oid        uint32
	filterTree string  // the row filter as the catalog stores it
	filter     string  // the same as SQL, for the tables that the lists match
	columns    []int16 // nil for all
}

// queuePublication returns what the batch will fill. It reads the catalogs themselves: pg_publication_tables
// is slow, and locks each table. Unless families is nil, it leaves out the entries of tables outside those.
func queuePublication(batch *pgx.Batch, name string, version int, families []uint32) *publication {
	p := &publication{name: name, tables: map[uint32]entry{}, schemas: map[uint32]uint32{}}
	queueEach(batch, `SELECT oid, pg_has_role(pubowner, 'USAGE'), puballtables, pubviaroot,
		coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false), pubinsert, pubupdate, pubdelete, pubtruncate
		FROM pg_publication p WHERE pubname = $1`, []any{name},
		[]any{&p.oid, &p.owned, &p.allTables, &p.viaRoot, &p.generated, &p.inserts, &p.updates, &p.deletes, &p.truncates}, func() {})

	args, narrowed := []any{name}, ""
	if families != nil {
		args, narrowed = []any{families, name}, " AND prrelid = ANY ("+familyOIDs+")"
	}
	own := fmt.Sprintf("(SELECT oid FROM pg_publication WHERE pubname = $%d)", len(args))
	from := " FROM pg_publication_rel WHERE prpubid = " + own + narrowed
	sql := `SELECT false, prrelid, oid, '', NULL::int2[]` + from
	if version >= version15 {
		sql = `SELECT false, prrelid, oid, coalesce(prqual::text, ''), prattrs::int2[]` + from + `
			UNION ALL SELECT true, pnnspid, oid, '', NULL FROM pg_publication_namespace WHERE pnpubid = ` + own
	}
	var (
		isSchema bool
		object   uint32
		e        entry
	)
	queueEach(batch, sql, args, []any{&isSchema, &object, &e.oid, &e.filterTree, &e.columns}, func() {
		if isSchema {
			p.schemas[object] = e.oid
		} else {
			p.tables[object] = e
		}
	})
	return p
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
func (p *publication) needsIdentity() bool { return p.updates || p.deletes }

// belongsToOther reports whether an entry is another table's, as after r was detached from that parent.
func (p *publication) belongsToOther(oid uint32, r *relation) bool {
	for table, e := range p.tables {
		if e.oid == oid && table != r.oid {
			return true
		}
	}
	return false
}
