package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// IsCreated reports whether a table that the stream has just described will be among a Publication's Created,
// unless it is empty by then. stored is the Mark of the last Publication that the caller has taken over.
func (s *Source) IsCreated(ctx context.Context, oid uint32, stored string) (bool, error) {
	stored, _, _ = strings.Cut(stored, typesSeparator)
	before, err := parseMark(stored)
	if err != nil {
		return false, fmt.Errorf("reading the offset's list of tables: %w", err)
	}
	if !before.isNew(oid) {
		return false, nil
	}
	v, err := s.surveyOf(ctx, []uint32{oid})
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(v.targets, func(t *target) bool { return t.oid == oid })
	if at < 0 {
		return false, nil
	}
	p := &plan{source: s, survey: v, streams: true}
	p.place(v.targets[at])
	return len(p.kept) > 0 && s.isCreated(p.kept[0], v.publication, before, false) && !s.onlyStreams(p.kept[0]), nil
}

// onlyStreams reports whether a created table goes without its copy. A connector that is set to copy
// nothing needs no right to read tables, and must not stop for want of one.
func (s *Source) onlyStreams(t *target) bool {
	return !s.cfg.Snapshot.AddedTables && (!t.readable || t.rowSecurity)
}

// isCreated reports whether a table was made under the connector, and may hold rows that the stream does not bring.
func (s *Source) isCreated(t *target, p *publication, before *mark, justAdded bool) bool {
	if before == nil || s.selection.isSignalTable(t.id) {
		return false
	}
	isNew := func(r *relation) bool { return before.isNew(r.oid) }
	if !isNew(t.relation) || !every(t.members, isNew) {
		return false
	}
	sameLists := before.lists == s.selection.digest()
	if publishedFromBirth(t, p, justAdded) {
		return sameLists && mayHaveUnloggedRows(t)
	}
	// Under other lists, only a table that is published already can have had changes withheld by an earlier run.
	return sameLists || !justAdded && every(t.sources(), p.covers)
}

// publishedFromBirth reports whether the publication has held a table since its creation.
func publishedFromBirth(t *target, p *publication, justAdded bool) bool {
	if p.allTables {
		return true
	}
	isOlder := func(entry uint32) bool { return entry < t.oid }
	return t.parent != nil && !t.attached && !justAdded && slices.ContainsFunc(p.entries(t.parent), isOlder)
}

// mayHaveUnloggedRows reports whether rows may have entered a published table without events. One that was filled
// while it was unlogged got a new file when that ended, and a partitioned one may have had partitions attached.
func mayHaveUnloggedRows(t *target) bool { return t.rewritten || t.kind == kindPartitioned }

// isNew reports whether a table was made after the mark, or was still awaited then.
func (m *mark) isNew(oid uint32) bool {
	_, marked := m.tables[oid]
	return oid > m.newestTable && !marked
}

// awaitedTables returns the tables that were created under the connector and are still to be captured, with their
// partitions. One that waits for a lock, for its writers or for a primary key so stays a created one, also across a restart.
func (s *Source) awaitedTables(kept []*target, v *survey, before *mark) map[uint32]bool {
	captured := make(map[uint32]bool, len(kept))
	for _, t := range kept {
		captured[t.oid] = true
	}
	awaited := map[uint32]bool{}
	for _, t := range v.targets {
		if captured[t.oid] || !s.isCreated(t, v.publication, before, s.justAdded(t)) {
			continue
		}
		awaited[t.oid] = true
		for _, member := range t.members {
			awaited[member.oid] = true
		}
	}
	return awaited
}

// newestSettled returns the highest OID up to which no table is awaited.
func newestSettled(v *survey, awaited map[uint32]bool) (newest uint32) {
	for oid := range v.relations {
		newest = max(newest, oid)
	}
	for oid := range awaited {
		newest = min(newest, oid-1)
	}
	return newest
}

// noteSeen gives an empty entry to each other table that is newer than an awaited one. If it is listed
// or renamed later, it must not pass for a created table, whose rows are all sent even if it is an outbox.
func (m *mark) noteSeen(v *survey, awaited map[uint32]bool) {
	for oid := range v.relations {
		if m.isNew(oid) && !awaited[oid] {
			m.tables[oid] = markedTable{former: true}
		}
	}
}

// isOnlySeen reports whether the entry is one of noteSeen's.
func (t markedTable) isOnlySeen() bool { return t.former && t.lastColumn == 0 && t.parent == 0 }

// emptyTables returns those of some tables that have no pages. pg_relation_size takes a lock,
// and if that is not free at once, every table counts as one that may have rows.
func (s *Source) emptyTables(ctx context.Context, tables []*relation) (map[uint32]bool, error) {
	empty := map[uint32]bool{}
	if len(tables) == 0 {
		return empty, nil
	}
	oids := make([]string, len(tables))
	for i, table := range tables {
		oids[i] = oidText(table.oid)
	}
	err := s.useBriefly(ctx, func(ctx context.Context) error {
		results, err := s.conn.PgConn().Exec(ctx, "SET LOCAL lock_timeout = 5; SELECT pg_relation_size(oid) = 0 FROM unnest('{"+
			strings.Join(oids, ",")+"}'::oid[]) WITH ORDINALITY given(oid, place) ORDER BY place").ReadAll()
		if err != nil {
			return err
		}
		for i, row := range results[1].Rows {
			empty[tables[i].oid] = string(row[0]) == "t"
		}
		return nil
	})
	if err != nil && !hasCode(err, codeLockNotAvailable) {
		return nil, fmt.Errorf("looking for empty tables: %w", err)
	}
	return empty, nil
}

// sortOutCreated takes the created tables that are empty out of added, since the stream brings all
// that they will hold, and returns the OIDs of the other created ones. Their earlier writers must have ended.
func (s *Source) sortOutCreated(ctx context.Context, added []*target, p *publication, before *mark) (_ []*target, created []uint32, err error) {
	var members []*relation
	isCreated := map[*target]bool{}
	for _, t := range added {
		if isCreated[t] = s.isCreated(t, p, before, s.justAdded(t)) && !s.onlyStreams(t); isCreated[t] {
			members = append(members, t.members...)
		}
	}
	empty, err := s.emptyTables(ctx, members)
	if err != nil {
		return nil, nil, err
	}
	added = slices.DeleteFunc(added, func(t *target) bool {
		return isCreated[t] && every(t.members, func(r *relation) bool { return empty[r.oid] })
	})
	for _, t := range added {
		if isCreated[t] {
			created = append(created, t.oid)
		}
	}
	return added, created, nil
}
