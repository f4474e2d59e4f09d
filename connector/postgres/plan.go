package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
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
	alike    []alikeNotices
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
	p.checkChildren()
	p.checkUncaptured()
	p.summarize()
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
	p.checkOperations()
}

// checkUncaptured names the other tables that a new publication of all tables, which the configuration asks for, will harm.
func (p *plan) checkUncaptured() {
	if !p.creates() || !p.publication.allTables {
		return
	}
	captured := map[*relation]bool{}
	for _, t := range p.targets {
		for _, member := range t.members {
			captured[member] = true
		}
	}
	const fix = "give each a replica identity, or use publication.autocreate.mode=filtered"
	for _, oid := range p.relations.oids() {
		r := p.relations[oid]
		if captured[r] || !r.logged || r.kind == kindPartitioned || r.kind == kindForeign {
			continue
		}
		if refusal := p.publication.refusal(r, p.source.server.Version); refusal != "" {
			p.noteAmong(cause{"are not captured, and yet will refuse UPDATE and DELETE under publication.autocreate.mode=all_tables", fix},
				noticeOf(r.id, "%s is not captured, and yet will refuse UPDATE and DELETE under publication.autocreate.mode=all_tables, since it %s: %s", r.id, refusal, fix))
		}
	}
}

// publishable returns the tables that a publication made by hand should hold.
func (p *plan) publishable() (tables []*relation) {
	for _, t := range p.targets {
		safe := &target{t.relation, slices.DeleteFunc(slices.Clone(t.members), func(r *relation) bool { return p.unsafe(t, r).text != "" })}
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
		if obstacle := p.obstacle(t, member); obstacle.text != "" {
			p.leaveOut(t, member, obstacle)
		} else {
			usable.members = append(usable.members, member)
		}
	}
	if missing := p.missing(usable); len(missing) > 0 {
		// The refusal of a publication that cannot be created already names its tables.
		if obstacle := p.cannotAdd(missing); obstacle.text == "" || p.uncreatable {
			p.add = append(p.add, missing...)
		} else {
			p.leaveOut(t, t.relation, obstacle)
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
