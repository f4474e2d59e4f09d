package postgres

import (
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// keyAt returns the names of the key's columns at the time of a change. The caller holds the history's lock.
func (s *Source) keyAt(table *schema.Table, then, live *relation, leaf bool, at changeTime) []string {
	var flagged []string
	for _, column := range table.Columns {
		if column.InIdentity && table.Identity != schema.IdentityFull {
			flagged = append(flagged, column.Name)
		}
	}
	earlier, remembered := s.history.earlierKey(table.OID)
	key := live.key()
	current, complete := keyNamesIn(then, key)
	if live != nil && !live.asDebezium && !leaf {
		switch {
		case key == nil && live.kind == kindPartitioned && live.primaryKey() != nil:
			return nil // the identity of a partition lacks the primary key, whatever the root's message says
		case table.Identity == schema.IdentityIndex && flagged != nil && !every(current, func(name string) bool { return slices.Contains(flagged, name) }):
			return flagged // the identity has changed since, and a delete of that time carries only these
		}
	}
	if table.Identity == schema.IdentityDefault && !leaf {
		// The flagged columns were the primary key. Only their order is to be found elsewhere.
		for _, known := range [][]string{current, earlier} {
			if flagged != nil && len(known) == len(flagged) && every(known, func(name string) bool { return slices.Contains(flagged, name) }) {
				return known
			}
		}
		if flagged != nil || key == nil && live != nil || key != nil && key.primary && key.immediate {
			return flagged
		}
	}
	// A dropped index leaves no trace of when it went. If it was after this change, another message will follow.
	_, describedBefore := s.history.keys[table.OID]
	outdated := live == nil || key == nil && !describedBefore || key != nil && (!complete || at.precedes(key.version))
	switch {
	case outdated && remembered && (earlier == nil || positions(table, earlier) != nil):
		return earlier
	case complete:
		return current
	case leaf && live != nil:
		return nil
	case flagged == nil && live == nil:
		s.notices.record(noticeOf(table.ID, "%s was dropped before walfeed saw its key, so its remaining records have none", table.ID))
	}
	return flagged
}

// keyNamesIn returns the names that an index's columns have in then, and whether it has them all.
func keyNamesIn(then *relation, key *index) (names []string, complete bool) {
	if key == nil || !every(key.columns, func(number int16) bool { return then.numbered(number) != nil }) {
		return nil, false
	}
	return then.columnNames(key), true
}

// A uniqueKey is a unique index, by the positions of its columns in a change.
type uniqueKey struct {
	columns []int
	// immediate says that it held after every single change.
	immediate bool
}

// uniqueKeysAt returns the unique indexes at the time of a change, and notes the deferrable ones in then. It reports
// whether one is taken for deferrable only in the change's transaction. The caller holds the history's lock.
func (s *Source) uniqueKeysAt(table *schema.Table, then, live *relation, at changeTime) (keys []uniqueKey, provisional bool) {
	var current []index
	if live != nil {
		current = live.indexes
	}
	earlier := s.history.earlier[table.OID]
	add := func(i index, immediate bool) {
		if names, complete := keyNamesIn(then, &i); complete && !i.partial {
			keys = append(keys, uniqueKey{positions(table, names), immediate})
			if !i.immediate {
				then.indexes = append(then.indexes, i)
			}
		}
	}
	var settled []index
	for _, i := range current {
		switch {
		case !i.immediate:
			add(i, false)
		case at.xid != 0 && i.version == at.xid && earlier != nil && table.Identity == schema.IdentityFull:
			// A migration may drop a key, renumber the rows, and add the key again.
			add(i, false)
			provisional = true
			continue
		case at.precedes(i.version):
			continue
		default:
			add(i, true)
		}
		settled = append(settled, i)
	}
	if earlier == nil {
		return keys, provisional
	}
	// A deferrable index that is gone may have gone after this change.
	for _, was := range earlier.indexes {
		if !was.immediate && !slices.ContainsFunc(settled, func(i index) bool { return slices.Equal(i.columns, was.columns) }) {
			add(was, false)
		}
	}
	return keys, provisional
}

// MayRepeat reports whether some columns are unique at the end of a transaction, but not always inside it.
func (r *Relation) MayRepeat(columns []int) bool {
	uniqueBy := func(immediate bool) bool {
		return slices.ContainsFunc(r.unique, func(k uniqueKey) bool {
			return k.immediate == immediate && every(k.columns, func(column int) bool { return slices.Contains(columns, column) })
		})
	}
	return uniqueBy(false) && !uniqueBy(true)
}
