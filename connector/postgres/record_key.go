package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// key returns the index that records are keyed by, or nil. r may be nil.
func (r *relation) key() *index {
	if r != nil && r.asDebezium {
		return r.debeziumKey()
	}
	return r.soundKey()
}

// debeziumKey is the primary key, else the first unique index, whatever it lacks.
func (r *relation) debeziumKey() *index {
	if len(r.indexes) == 0 {
		return nil
	}
	return &r.indexes[0]
}

// soundKey returns the best of the indexes that tell every row apart, also in its deletes.
func (r *relation) soundKey() (best *index) {
	if r == nil {
		return nil
	}
	for at := range r.indexes {
		if i := &r.indexes[at]; r.keyFault(i) == "" && (best == nil || r.keyRank(i) < r.keyRank(best)) {
			best = i
		}
	}
	return best
}

func (r *relation) keyRank(i *index) int {
	switch {
	case i.primary:
		return 0
	case i == r.identityIndex():
		return 1
	case slices.ContainsFunc(i.columns, func(number int16) bool { return r.numbered(number).generated != 0 }):
		return 4 // the stream may not carry it
	case i.immediate:
		return 2
	}
	return 3
}

// keyFault says why an index cannot be the key, if so. A table without a replica identity publishes no deletes.
func (r *relation) keyFault(i *index) string {
	names := r.columnNames(i)
	holdsKey := func(identity []string) bool {
		return every(names, func(name string) bool { return slices.Contains(identity, name) })
	}
	switch {
	case i.partial:
		return "is partial"
	case !i.nullsEqual && !r.neverNull(i):
		return "has a column that is not declared NOT NULL"
	case r.kind == kindPartitioned && !every(r.leafIdentities, holdsKey):
		return "is outside the replica identity of a partition"
	case r.kind != kindPartitioned && r.hasIdentity() && !every(names, r.inIdentity):
		return "is outside the replica identity"
	}
	return ""
}

func (r *relation) neverNull(i *index) bool {
	return every(i.columns, func(number int16) bool { return r.numbered(number).neverNull })
}

// primaryKey returns the primary key if it can be the replica identity, or nil.
func (r *relation) primaryKey() *index {
	if len(r.indexes) == 0 || !r.indexes[0].primary || !r.indexes[0].immediate {
		return nil
	}
	return &r.indexes[0]
}

// chosenKey returns the columns that message.key.columns names.
func (p *plan) chosenKey(t *target) (key []string) {
	chosen := slices.Concat(p.source.cfg.Records.Columns.Keys...)
	for _, a := range t.attributes {
		if len(chosen) > 0 && chosen.Match(t.qualify(&a)) {
			key = append(key, a.Name)
		}
	}
	return key
}

// recordKey returns the columns that message.key.columns names, else those of the table's key.
func (p *plan) recordKey(t *target) []string {
	if key := p.chosenKey(t); key != nil {
		return key
	}
	return t.columnNames(t.key())
}

// adviseOnKey reports a table whose records have no key, or one that different rows can share.
func (p *plan) adviseOnKey(t *target) {
	if p.chosenKey(t) != nil || p.source.selection.isSignalTable(t.id) || p.source.cfg.Outbox().All {
		return
	}
	const (
		keyless = "have no key, so consumers cannot tell which row an event changes"
		fix     = "add a primary key or a unique index on NOT NULL columns inside the replica identity, or set message.key.columns"
	)
	key, first := t.key(), t.debeziumKey()
	isSent := func(name string) bool {
		return every(t.sources(), func(r *relation) bool { return p.publication.sends(r, name) })
	}
	switch {
	case key == nil && first != nil:
		p.noteAmong(cause{keyless, fix}, noticeOf(t.id, "the records of %s have no key, because its index %s %s: %s", t.id, first.name, t.keyFault(first), fix))
	case key == nil && p.source.neededOperations()&(updates|deletes) != 0:
		p.noteAmong(cause{keyless, fix}, noticeOf(t.id, "the records of %s have no key, because it has no unique index on plain columns: %s", t.id, fix))
	case key == nil:
	case !every(t.columnNames(key), isSent):
		p.noteAmong(cause{keyless, fix}, noticeOf(t.id, "the records of %s have no key, because publication %s does not send all columns of its index %s: "+
			"publish them, or set message.key.columns", t.id, p.publication.sql(), key.name))
	case t.keyFault(key) != "":
		const own = "set message.key.columns, or defaults=walfeed"
		p.noteAmong(cause{"keep Debezium's key, under which different rows can merge", own},
			noticeOf(t.id, "%s keeps Debezium's key, index %s, which %s, so different rows can merge: %s", t.id, key.name, t.keyFault(key), own))
	}
}

// retireUnsoundKeys keeps the stream from going on with a key that the offset remembers, and that is no longer taken.
func (s *Source) retireUnsoundKeys(p *plan) {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.resumed == nil {
		return
	}
	resumed := *h.resumed
	resumed.tables = maps.Clone(resumed.tables)
	for _, t := range p.kept {
		known, marked := resumed.current(t.oid)
		key := t.columnNames(t.key())
		if !marked || known.key == nil || slices.Equal(known.key, key) || !slices.Equal(known.key, t.columnNames(t.debeziumKey())) {
			continue
		}
		if now := "they have none"; p.chosenKey(t) == nil {
			if key != nil {
				now = fmt.Sprintf("it is (%s)", strings.Join(key, ", "))
			}
			s.notices.record(noticeOf(t.id, "the key of the records of %s was (%s), which does not tell its rows apart, and now %s: "+
				"empty the topic and backfill the table, or keep the old key with message.key.columns", t.id, strings.Join(known.key, ", "), now))
		}
		known.key = key
		resumed.tables[t.oid] = known
	}
	h.resumed = &resumed
}
