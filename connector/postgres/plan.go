package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// A plan says what can be captured of a survey's tables, and what the publication lacks for that.
type plan struct {
	source *Source
	*survey
	streams     bool
	uncreatable bool

	kept     []*target
	add      []*relation
	problems config.Problems // these refuse a start; later they are only reported
	notices  []Notice
}

func (s *Source) plan(v *survey, streams bool) *plan {
	p := &plan{source: s, survey: v, streams: streams}
	if streams {
		p.checkPublication()
	}
	for _, t := range v.targets {
		p.place(t)
	}
	p.checkLists()
	p.checkDecoderbufs()
	p.checkIdleRules()
	p.checkIdlePatterns()
	return p
}

func (p *plan) refuse(key, format string, args ...any) {
	p.problems = append(p.problems, config.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

func (p *plan) note(table schema.TableID, format string, args ...any) {
	p.notices = append(p.notices, noticeOf(table, format, args...))
}

// creates reports whether the publication is yet to be made.
func (p *plan) creates() bool {
	return p.streams && p.publication.oid == 0 && p.source.plugin == config.Pgoutput
}

func (p *plan) checkPublication() {
	s, pub := p.source, p.publication
	if p.creates() {
		create := fmt.Sprintf("`%s;`", createSQL(pub, p.publishable()))
		switch {
		case s.cfg.Capture.AutoCreate == config.PublishDisabled:
			p.refuse("publication.name", "publication %s does not exist, and publication.autocreate.mode is disabled: run %s", pub.sql(), create)
		case s.server.Standby:
			p.refuse("publication.name", "publication %s does not exist, and the server is a standby: on the primary run %s", pub.sql(), create)
		case !pub.owned:
			p.refuse("publication.name", "publication %s does not exist, and the role may not create it: as the tables' owner run %s", pub.sql(), create)
		}
		p.uncreatable = len(p.problems) > 0
		return
	}
	for _, operation := range []struct {
		op   envelope.Op
		name string
		sent bool
	}{{envelope.Create, "inserts", pub.inserts}, {envelope.Update, "updates", pub.updates},
		{envelope.Delete, "deletes", pub.deletes}, {envelope.Truncate, "truncates", pub.truncates}} {
		if !operation.sent && !s.skips(operation.op) {
			p.note(schema.TableID{}, "publication %s does not send %s: to have them run `ALTER PUBLICATION %[1]s SET (publish = 'insert, update, delete, truncate');`",
				pub.sql(), operation.name)
		}
	}
}

// publishable returns the tables that a publication made by hand should hold.
func (p *plan) publishable() (tables []*relation) {
	for _, t := range p.targets {
		safe := &target{t.relation, slices.DeleteFunc(slices.Clone(t.members), func(r *relation) bool { return p.unsafe(r) != "" })}
		tables = append(tables, p.missing(safe)...)
	}
	return tables
}

// place captures what it can of t, and reports the rest.
func (p *plan) place(t *target) {
	if leak := p.source.leak(t); leak != "" {
		p.refuse("table.include.list", "%s", leak)
		p.notices = append(p.notices, Notice{Table: t.id, Message: leak, LeftOut: true})
		return
	}
	if t.kind == kindPartitioned && p.streams && p.source.cfg.Defaults >= config.DebeziumShape && !p.source.parentsFirst(p.publication) {
		p.note(t.id, "%s is partitioned, so under Debezium's defaults its rows are copied but its changes are not streamed: "+
			"list its partitions, or set publish.via.partition.root=true or defaults=walfeed", t.id)
		p.kept = append(p.kept, t)
		return
	}
	usable := &target{relation: t.relation}
	for _, member := range t.members {
		if obstacle, refusable := p.obstacle(t, member); obstacle != "" {
			p.leaveOut(t, member, obstacle, refusable)
		} else {
			usable.members = append(usable.members, member)
		}
	}
	if missing := p.missing(usable); len(missing) > 0 {
		// The refusal of a publication that cannot be created already names its tables.
		if obstacle, refusable := p.cannotAdd(missing); obstacle == "" || p.uncreatable {
			p.add = append(p.add, missing...)
		} else {
			p.leaveOut(t, t.relation, obstacle, refusable)
			usable.members = slices.DeleteFunc(usable.members, func(r *relation) bool { return !p.publication.covers(r) })
			if len(usable.members) == 0 {
				return
			}
		}
	}
	if len(usable.members) > 0 || len(t.members) == 0 {
		p.kept = append(p.kept, usable)
		p.advise(usable)
	}
}

func (p *plan) leaveOut(t *target, table *relation, obstacle string, refusable bool) {
	lists := p.source.selection
	if refusable && (lists.named(t.id) || lists.isSignalTable(t.id)) && !p.source.history.knows(t.oid) {
		p.refuse("table.include.list", "%s %s", table.id, obstacle)
	}
	p.notices = append(p.notices, Notice{Table: table.id, LeftOut: true, Message: fmt.Sprintf("%s is left out: it %s", table.id, obstacle)})
}

// obstacle says why a member's changes cannot be streamed, if so.
func (p *plan) obstacle(t *target, member *relation) (obstacle string, refusable bool) {
	pub := p.publication
	switch sender := pub.sender(member); {
	case !p.streams:
		return "", false
	case len(sender.lineage()) < len(t.lineage()):
		return fmt.Sprintf("is sent under the name of its parent %s: capture that table, or run `ALTER PUBLICATION %s SET (publish_via_partition_root = false);`",
			sender.id, pub.sql()), true
	case member.kind == kindForeign:
		return p.unsafe(member), false
	case member.logged && pub.covers(member) && p.source.plugin == config.Pgoutput:
		return "", false
	}
	obstacle = p.unsafe(member)
	if byHand, _ := p.cannotAdd([]*relation{member}); obstacle != "" && byHand != "" && !pub.covers(member) {
		obstacle += fmt.Sprintf(", and then `%s;`", addSQL(pub, []*relation{member}))
	}
	return obstacle, true
}

// unsafe says why r must not, or cannot, be added to the publication, if so.
func (p *plan) unsafe(r *relation) string {
	switch {
	case r.kind == kindForeign:
		return "is a foreign table, whose changes are not in this server's WAL"
	case !r.logged:
		return fmt.Sprintf("is unlogged, so its changes are not in the WAL: run `ALTER TABLE %s SET LOGGED;`", r.id.SQL())
	case !p.publication.needsIdentity():
		return ""
	case !r.hasIdentity():
		return "has no replica identity, without which a published table refuses UPDATE and DELETE: " + identityFix(r)
	case p.source.server.Version < version18:
		return ""
	}
	for _, a := range r.attributes {
		if a.generated != 0 && r.inIdentity(a.Name) && !p.publication.sends(r, a.Name) {
			return fmt.Sprintf("has the unpublished generated column %s in its replica identity, so it would refuse UPDATE and DELETE: choose another identity, "+
				"or for a stored column run `ALTER PUBLICATION %s SET (publish_generated_columns = stored);`", a.Name, p.publication.sql())
		}
	}
	return ""
}

func identityFix(r *relation) string {
	if key := r.key(); key != nil && key.primary && key.immediate {
		return fmt.Sprintf("run `ALTER TABLE %s REPLICA IDENTITY DEFAULT;`", r.id.SQL())
	}
	return fmt.Sprintf("add a primary key, or run `ALTER TABLE %s REPLICA IDENTITY FULL;`", r.id.SQL())
}

// missing returns what to add to the publication for t.
func (p *plan) missing(t *target) []*relation {
	pub := p.publication
	if !p.streams || every(t.sources(), pub.covers) || t.kind != kindPartitioned && len(t.members) == 0 {
		return nil
	}
	// Adding the parent publishes its future partitions too, which is safe only if they inherit a primary key.
	key := t.key()
	if len(t.members) == len(t.leaves()) && (!pub.needsIdentity() || key != nil && key.primary && key.immediate) {
		return []*relation{t.relation}
	}
	return slices.DeleteFunc(slices.Clone(t.members), pub.covers)
}

// cannotAdd says why walfeed may not add the tables, if so.
func (p *plan) cannotAdd(tables []*relation) (obstacle string, refusable bool) {
	s, pub := p.source, p.publication
	lacks := fmt.Sprintf("is not in publication %s, and ", pub.sql())
	run := fmt.Sprintf("run `%s;`", addSQL(pub, tables))
	switch mode := s.cfg.Capture.AutoCreate; {
	case mode == config.PublishDisabled || mode == config.PublishNoTables:
		return lacks + fmt.Sprintf("publication.autocreate.mode is %s: %s", mode, run), false
	case s.server.Standby:
		return lacks + "the server is a standby: on the primary " + run, true
	case !pub.owned || !every(tables, func(r *relation) bool { return r.owned }):
		return lacks + "the role does not own both: as their owner " + run, true
	}
	return "", false
}

// recordKey returns the columns that message.key.columns names, else those of the table's key.
func (p *plan) recordKey(t *target) (key []string) {
	chosen := slices.Concat(p.source.cfg.Records.Columns.Keys...)
	for _, a := range t.attributes {
		if len(chosen) > 0 && chosen.Match(t.qualify(&a)) {
			key = append(key, a.Name)
		}
	}
	if key == nil {
		return t.columnNames(t.key())
	}
	return key
}

// advise reports what will surprise the owner of a captured table.
func (p *plan) advise(t *target) {
	if !p.streams {
		return
	}
	pub := p.publication
	key := p.recordKey(t)
	for _, member := range t.members {
		switch {
		case !pub.needsIdentity():
		case !member.hasIdentity():
			p.note(member.id, "%s is published and has no replica identity, so PostgreSQL refuses its UPDATE and DELETE: %s", member.id, identityFix(member))
		case t.identity == schema.IdentityFull && member.identity != schema.IdentityFull:
			p.note(member.id, "partition %s does not have the replica identity of its parent %s, so its old rows are incomplete: run `ALTER TABLE %s REPLICA IDENTITY FULL;`",
				member.id, t.id, member.id.SQL())
		case !every(key, member.inIdentity):
			p.note(member.id, "the replica identity of %s lacks part of its key, which its deletes then lack too: run `ALTER TABLE %s REPLICA IDENTITY FULL;`", member.id, member.id.SQL())
		}
	}
	for _, a := range t.attributes {
		if a.generated != 0 && !pub.sends(t.sources()[0], a.Name) {
			p.note(t.id, "generated column %s.%s is in no record: PostgreSQL sends only stored ones, from version 18 on, under publish_generated_columns = stored", t.id, a.Name)
		}
	}
	if t.kind == kindPartitioned && pub.viaRoot && !p.source.skips(envelope.Truncate) {
		p.note(t.id, "publication %s has publish_via_partition_root, so PostgreSQL does not send the TRUNCATE of a single partition of %s", pub.sql(), t.id)
	}
}

func (p *plan) checkLists() {
	capture := &p.source.cfg.Capture
	absent := maps.Clone(p.source.selection.literals)
	for _, r := range p.relations {
		delete(absent, strings.ToLower(r.id.String()))
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		p.note(schema.TableID{}, "table.include.list names %s, and there is no such table (names have the form schema.table; views are not captured)", name)
	}
	if len(p.targets) == 0 && p.source.cfg.Flink.NeedsTables && p.source.history.latest() == nil {
		p.refuse("table.include.list", "no table of database %s matches", p.source.cfg.Database.Name)
	} else if len(p.targets) == 0 {
		p.note(schema.TableID{}, "no table of database %s matches the table and schema lists; one that is created later will be captured", p.source.cfg.Database.Name)
	}
	if capture.MaxTables > 0 && len(p.kept) > capture.MaxTables {
		const tooMany = "%d tables match, which is more than guardrail.collections.max: narrow the lists, or raise it"
		if p.note(schema.TableID{}, tooMany, len(p.kept)); capture.MaxTablesAction == "fail" {
			p.refuse("guardrail.collections.max", tooMany, len(p.kept))
			p.add = nil
		}
	}
}
