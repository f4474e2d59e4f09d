package postgres

import (
	"context"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

const backfillOffer = "to publish them, ask for a backfill with POST /connectors/{name}/snapshots"

// adopt compares a settled plan with what was captured before, and makes it the connector's state.
func (s *Source) adopt(ctx context.Context, p *plan) (Publication, error) {
	before := s.history.latest()
	var added []*target
	for _, t := range p.kept {
		if s.needsBackfill(t, p.publication, before) {
			added = append(added, t)
		}
	}
	waiting, err := s.holdBack(ctx, added)
	if err != nil {
		return Publication{}, err
	}
	isWaiting := func(t *target) bool { return waiting[t] }
	kept, added := slices.DeleteFunc(p.kept, isWaiting), slices.DeleteFunc(added, isWaiting)
	added, created, err := s.sortOutCreated(ctx, added, p.publication, before)
	if err != nil {
		return Publication{}, err
	}
	if before != nil {
		if err := s.reportChanges(ctx, kept, p.survey, before); err != nil {
			return Publication{}, err
		}
	}
	types, err := s.markTypes(kept)
	if err != nil {
		return Publication{}, err
	}
	m := s.withTerms(s.newMark(kept, p.survey, before), p.publication)
	s.history.advance(m, p.survey)
	s.notices.post(tableNotices, p.notices...)
	w := &s.watch
	w.resumed, w.split, w.mark, w.last, w.added = true, false, m.String()+types, p.survey, relations{}
	w.unsettled = w.unsettled || len(waiting) > 0
	return Publication{Tables: s.describeAll(kept, p.publication), Added: s.describeAll(added, p.publication), Created: created, Mark: w.mark, Notices: s.Notices()}, nil
}

// justAdded reports whether walfeed has added a table to the publication since the last survey.
func (s *Source) justAdded(t *target) bool {
	_, added := s.watch.added[t.sources()[0].oid]
	return added
}

func (s *Source) needsBackfill(t *target, p *publication, before *mark) bool {
	passedOver := s.history.takePassedOver(t.oid)
	known, marked := before.current(t.oid)
	justAdded := s.justAdded(t)
	switch {
	case !s.watch.resumed:
		return false
	case before == nil:
		return justAdded
	case marked:
		// Once more in the publication, or back under a name that the lists match.
		return passedOver || justAdded && t.kind != kindPartitioned || known.parent != 0
	case passedOver || s.watch.waits[t.oid] != nil:
		return true
	}
	// The stream has every row of a table that was published, and matched the lists, from its creation.
	return !publishedFromBirth(t, p, justAdded) || mayHaveUnloggedRows(t) || !before.isNew(t.oid) || before.lists != s.selection.digest()
}

func (s *Source) newMark(kept []*target, v *survey, before *mark) *mark {
	m := &mark{publication: v.publication.oid, lists: s.selection.digest(), tables: map[uint32]markedTable{}}
	awaited := s.awaitedTables(kept, v, before)
	m.newestTable = newestSettled(v, awaited)
	for _, t := range kept {
		own := markedTable{lastColumn: t.lastColumn, key: t.columnNames(t.key()), hidden: s.hiding.columnsOf(t.relation, t.relation)}
		if t.kind == kindPartitioned {
			own.id = t.id
		}
		m.tables[t.oid] = own
		for _, member := range t.members {
			marked := m.tables[member.oid]
			if marked.parent = t.parentFor(member); marked.parent != 0 {
				// A partition that is detached has a name of its own.
				marked.hidden = s.hiding.columnsOf(member, t.relation)
			}
			if entries := v.publication.entries(member); len(entries) > 0 {
				marked.entry = entries[0]
			}
			m.tables[member.oid] = marked
		}
	}
	if before == nil {
		return m
	}
	m.newestTable = max(m.newestTable, before.newestTable)
	for oid, was := range before.tables {
		t, captured := m.tables[oid]
		if !captured {
			if was.isOnlySeen() {
				continue
			}
			if was.former = s.watch.keepsFormer(was.former); was.former {
				m.tables[oid] = was
			}
			continue
		}
		for _, column := range was.hidden {
			if !isKnown(t.hidden, column.number, column.name) && s.watch.keepsFormer(column.former) {
				t.hidden = append(t.hidden, hiddenColumn{column.number, column.name, true})
			}
		}
		m.tables[oid] = t
	}
	m.noteSeen(v, awaited)
	s.watch.formerPassed = false
	return m
}

// reportChanges tells of rows that came, went or changed without an event.
func (s *Source) reportChanges(ctx context.Context, kept []*target, v *survey, before *mark) error {
	captured := map[uint32]uint32{}
	for _, t := range kept {
		captured[t.oid] = 0
		known, marked := before.current(t.oid)
		if marked {
			s.reportColumns(t, known)
		}
		for _, member := range t.members {
			captured[member.oid] = t.parentFor(member)
			if was, _ := before.current(member.oid); marked && member != t.relation && was.parent != t.oid {
				if err := s.reportPartition(ctx, t, member); err != nil {
					return err
				}
			}
		}
	}
	for oid, was := range before.tables {
		if parent, still := captured[oid]; !was.former && (!still || parent != was.parent) {
			s.reportDeparture(oid, was, v, before)
		}
	}
	return nil
}

func (s *Source) reportColumns(t *target, known markedTable) {
	var earlier *relation
	if s.watch.last != nil {
		earlier = s.watch.last.relations[t.oid]
	}
	for _, a := range t.attributes {
		if was := earlier.numbered(a.number); was != nil && (was.typeOID != a.typeOID || was.Modifier != a.Modifier) {
			s.notices.record(noticeOf(t.id, "column %s.%s has a new type, which may have changed existing rows without events; %s", t.id, a.Name, backfillOffer))
		}
		if a.number > known.lastColumn && known.parent == 0 && a.filled {
			s.notices.record(noticeOf(t.id, "new column %s.%s has a default, which changed the existing rows without events; %s", t.id, a.Name, backfillOffer))
		}
	}
}

// reportPartition tells of a new partition, unless the stream has all of its rows.
func (s *Source) reportPartition(ctx context.Context, t *target, partition *relation) error {
	if _, justAdded := s.watch.added[partition.oid]; !justAdded && !partition.attached {
		return nil
	}
	if partition.attached && s.server.Version < version15 && s.plugin == config.Pgoutput {
		s.watch.restartAfter = nextWALEnd // also after an earlier request, which may lie before this partition
	}
	empty, err := s.emptyTables(ctx, []*relation{partition})
	if err != nil {
		return err
	}
	if !empty[partition.oid] {
		s.notices.record(noticeOf(t.id, "partition %s was attached to %s, and PostgreSQL sends no events for the rows that it held; %s", partition.id, t.id, backfillOffer))
	}
	return nil
}

func (s *Source) reportDeparture(oid uint32, was markedTable, v *survey, before *mark) {
	now := v.relations[oid]
	name := "OID " + oidText(oid)
	var id schema.TableID
	if s.watch.last != nil && s.watch.last.relations[oid] != nil {
		id = s.watch.last.relations[oid].id
		name = id.String()
	} else if now != nil {
		name = now.id.String()
	}
	switch parent := before.tables[was.parent].id; {
	case was.parent != 0 && (now == nil || !slices.Contains(now.lineage(), v.relations[was.parent])):
		s.notices.record(noticeOf(parent, "partition %s was detached from %s or dropped, and PostgreSQL sends no deletes for its rows: consumers still hold them", name, parent))
	case now == nil:
		s.notices.record(noticeOf(id, "table %s was dropped, and PostgreSQL sends no deletes for its rows: consumers still hold them", name))
	case before.lists == s.selection.digest() && was.parent == 0 && !s.selection.allows(now.id):
		s.notices.record(noticeOf(now.id, "a captured table is now called %s, which the lists do not match: its changes are no longer published", now.id))
	}
}
