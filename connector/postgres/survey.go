package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Captured is a table whose rows a connector publishes.
type Captured struct {
	// Table has the columns that the stream will carry.
	Table *schema.Table
	// Partitioned says that the rows are in Leaves. Other tables are read with ONLY.
	Partitioned bool
	Leaves      []Leaf
	// RowFilter is the SQL condition that published rows meet; empty for all rows.
	RowFilter string
	// Rows is the planner's estimate; zero for a table that was never analysed.
	Rows int64
}

// Leaf is a partition that holds rows.
type Leaf struct {
	OID uint32
	ID  schema.TableID
}

// A target is a table that has a topic, with the tables that hold its rows.
type target struct {
	*relation
	members []*relation
}

// A survey is the catalog at one moment, as the lists see it.
type survey struct {
	fingerprint  string
	taken        time.Time
	horizon      uint32 // all transactions before this one had ended
	relations    relations
	publication  *publication // the connector's
	publications publications
	targets      []*target
	// lacksFilters says that a row filter could not be printed, because its table was locked.
	lacksFilters bool
	// identitiesDue holds the statements that replica.identity.autoset.values asks for, by table.
	identitiesDue map[uint32]string
}

// fingerprintSQL changes with any table, index or publication. VACUUM and ANALYZE update in place, and leave it.
const fingerprintSQL = `(SELECT concat_ws(' ', count(*), sum(version::text::bigint)) FROM (
	SELECT xmin FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'i') AND relpersistence <> 't' AND oid >= 16384
	UNION ALL SELECT xmin FROM pg_index WHERE indisunique AND indexrelid >= 16384 AND indisreplident
	UNION ALL SELECT xmin FROM pg_namespace
	UNION ALL SELECT xmin FROM pg_inherits
	UNION ALL SELECT xmin FROM pg_publication
	UNION ALL SELECT xmin FROM pg_publication_rel %s) versions(version))`

func (s *Source) fingerprintSQL() string {
	if s.server.Version >= version15 {
		return fmt.Sprintf(fingerprintSQL, "UNION ALL SELECT xmin FROM pg_publication_namespace")
	}
	return fmt.Sprintf(fingerprintSQL, "")
}

// survey reads the whole catalog in a few round trips, however many tables there are.
func (s *Source) survey(ctx context.Context) (*survey, error) { return s.surveyOf(ctx, nil) }

// surveyOf reads the families of some tables, without a fingerprint, or with nil everything.
func (s *Source) surveyOf(ctx context.Context, families []uint32) (*survey, error) {
	v := &survey{taken: time.Now(), identitiesDue: map[uint32]string{}}
	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	if families == nil {
		queueEach(&batch, "SELECT pg_snapshot_xmin(pg_current_snapshot())::xid, "+s.fingerprintSQL(), nil, []any{&v.horizon, &v.fingerprint}, func() {})
		v.relations = queueRelations(&batch, userTables, nil)
	} else {
		v.relations = queueRelations(&batch, inFamilies, []any{families})
	}
	queuePublications(&batch, &v.publications, s.server.Version, families)
	return v, s.use(ctx, func(ctx context.Context) (err error) {
		defer func() {
			if _, endErr := s.conn.Exec(ctx, "ROLLBACK"); endErr != nil {
				hangUp(s.conn) // it must not stay in the transaction
				err = cmp.Or(err, endErr)
			}
		}()
		if err := s.conn.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("reading the catalog: %w", err)
		}
		v.relations.link()
		v.publication = s.foreseen(s.choosePublication(v.publications))
		needed := v.selectTargets(s.selection, s.parentsFirst(v.publication))
		if v.publication.allTables && v.publication.oid == 0 && s.plugin == config.Pgoutput {
			needed = v.relations // creating it concerns them all
		}
		if err := needed.loadDetails(ctx, s.conn, &s.types); err != nil {
			return err
		}
		if err := s.printFilters(ctx, v); err != nil {
			return err
		}
		return s.checkHidden(v)
	})
}

// Current describes some tables as they are now, the way Publish does. It leaves out those that are gone or not captured.
func (s *Source) Current(ctx context.Context, oids []uint32) ([]Captured, error) {
	v, err := s.surveyOf(ctx, oids)
	if err != nil {
		return nil, err
	}
	var tables []Captured
	for _, t := range v.targets {
		if !slices.Contains(oids, t.oid) {
			continue
		}
		// What the publication lacks is for Publish to judge, and a job that only copies needs none of it.
		p := &plan{source: s, survey: v, streams: s.history.knows(t.oid)}
		if p.place(t); len(p.kept) > 0 {
			captured := p.kept[0].captured(v.publication)
			if captured.FilterUnread() {
				return nil, lockedFilter(t.id)
			}
			tables = append(tables, captured)
		}
	}
	return tables, nil
}

// foreseen returns the publication if it exists, or else the one that walfeed would create.
func (s *Source) foreseen(p *publication) *publication {
	if s.plugin == config.Decoderbufs {
		// It sends every table and every column.
		return &publication{allTables: true, generated: true, sent: allOperations}
	}
	if p.oid != 0 {
		return p
	}
	capture := &s.cfg.Capture
	p.owned, p.viaRoot, p.generated = s.server.mayCreate, capture.ViaRoot, s.server.Version >= version18 || !s.cfg.Snapshot.Startup.Stream
	p.allTables = capture.AutoCreate == config.PublishAllTables
	// Without updates and deletes, a table needs no replica identity.
	if p.sent = allOperations; s.skips(envelope.Update) && s.skips(envelope.Delete) {
		p.sent = inserts | truncates
	}
	return p
}

func (s *Source) skips(op envelope.Op) bool { return slices.Contains(s.cfg.Records.Skipped, op) }

func (s *Source) parentsFirst(p *publication) bool {
	return p != nil && p.viaRoot || s.cfg.Capture.ViaRoot
}

// selectTargets applies the lists, and returns the tables whose columns are needed.
func (v *survey) selectTargets(lists *selection, parentsFirst bool) relations {
	needed, byOwner := relations{}, map[*relation]*target{}
	for _, oid := range v.relations.oids() {
		r := v.relations[oid]
		// A parent counts through its partitions, or by itself while it has none.
		if r.kind == kindPartitioned && (len(r.leaves()) > 0 || !parentsFirst && !lists.named(r.id)) {
			continue
		}
		owner := lists.owner(r, parentsFirst)
		if owner == nil {
			continue
		}
		if byOwner[owner] == nil {
			byOwner[owner] = &target{relation: owner}
			v.targets = append(v.targets, byOwner[owner])
		}
		if r.kind != kindPartitioned {
			byOwner[owner].members = append(byOwner[owner].members, r)
		}
		for _, table := range r.lineage() {
			needed[table.oid] = table
		}
	}
	lists.sort(v.targets)
	return needed
}

// sources returns the tables whose publication decides what arrives for t.
func (t *target) sources() []*relation {
	if len(t.members) == 0 {
		return []*relation{t.relation}
	}
	return t.members
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// captured describes t as the stream will carry it.
func (t *target) captured(p *publication) Captured {
	table := &schema.Table{OID: t.oid, ID: t.id, Ancestors: t.ancestors, Identity: t.sources()[0].identity}
	for _, a := range t.attributes {
		if every(t.sources(), func(r *relation) bool { return p.sends(r, a.Name) }) {
			a.InIdentity = every(t.sources(), func(r *relation) bool { return r.inIdentity(a.Name) })
			table.Columns = append(table.Columns, a.Column)
		}
	}
	if !every(t.members, func(r *relation) bool { return r.identity == table.Identity }) {
		table.Identity = schema.IdentityDefault
	}
	table.Key = positions(table, t.columnNames(t.key()))
	c := Captured{Table: table, Partitioned: t.kind == kindPartitioned, RowFilter: t.rowFilter(p)}
	for _, member := range t.members {
		c.Rows += member.rows
		if c.Partitioned {
			c.Leaves = append(c.Leaves, Leaf{member.oid, member.id})
		}
	}
	return c
}

// rowFilter joins the members' filters, and keeps out the partitions that are not members.
func (t *target) rowFilter(p *publication) string {
	first := p.filter(t.sources()[0])
	if len(t.members) == len(t.leaves()) && every(t.members, func(r *relation) bool { return p.filter(r) == first }) {
		return first
	}
	terms := []string{"false"}
	for _, member := range t.members {
		term := "tableoid = " + oidText(member.oid)
		if filter := p.filter(member); filter != "" {
			term += " AND " + filter
		}
		terms = append(terms, term)
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}
