package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// Relation says what to make of the changes that follow a Relation message.
type Relation struct {
	Captured bool
	// Table is the captured parent's for a Leaf, with the columns in the parent's order.
	Table *schema.Table
	// Order gives the message's column for each of Table's. It is nil where they are the same.
	Order []int
	// Leaf says that the changes are those of one partition of Table.
	Leaf bool
	// Origin is the OID of the table that the message names.
	Origin uint32
	// Provisional says that the description holds only for its own transaction, so that the next must ask again.
	Provisional bool

	unique []uniqueKey
	// numbers has the attnum in Table of each column: zero if it is unknown, and doubtfulColumn if its name may have passed to another.
	numbers []int16
}

const doubtfulColumn = -1

// Describe completes a Relation message of transaction xid. The message has the last word on name, columns,
// types and identity, since the table may have changed again. The catalog, or else what walfeed remembers,
// adds the rest, so NOT NULL may be newer than the change. A message without an OID is looked up by name.
func (s *Source) Describe(ctx context.Context, wire *schema.Table, xid uint32) (Relation, error) {
	var described Relation
	err := s.awaitCatalog(ctx, wire.ID, xid, func(ctx context.Context, makeDo bool) (done bool, err error) {
		state, err := s.catalogStateOf(ctx, wire.OID, xid)
		if err != nil || state == catalogUnusable || state == catalogBehind && !makeDo {
			return false, err
		}
		described, err = s.describe(ctx, wire, xid, state == catalogBehind)
		if errors.Is(err, errMayBeRenamed) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return Relation{}, fmt.Errorf("describing %s: %w", wire.ID, err)
	}
	return described, nil
}

// errMayBeRenamed says that a catalog which is behind cannot tell whether a change has a hidden column under a new name.
var errMayBeRenamed = errors.New("a column may have been renamed")

func mayBeRenamed(wire *schema.Table, live *relation) bool {
	return slices.ContainsFunc(wire.Columns, func(c schema.Column) bool { return live.attribute(c.Name) == nil }) &&
		live.findAttribute(func(a *attribute) bool { return a.generated == 0 && wire.ColumnIndex(a.Name) < 0 }) != nil
}

func (s *Source) describe(ctx context.Context, wire *schema.Table, xid uint32, behind bool) (_ Relation, err error) {
	oid := wire.OID
	if oid == 0 {
		err := s.conn.QueryRow(ctx, `SELECT coalesce((SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = $1 AND c.relname = $2), 0)`, wire.ID.Schema, wire.ID.Name).Scan(&oid)
		if err != nil {
			return Relation{}, err
		}
	}
	lineage := s.history.lineageAfter(oid, xid)
	if lineage == nil {
		if lineage, err = readRelations(ctx, s.conn, oneLineage, oid); err != nil {
			return Relation{}, err
		}
	}
	at, err := s.timeOf(ctx, xid, lineage)
	if err != nil {
		return Relation{}, err
	}
	ownerOID, ownerID, captured := s.ownerAt(wire.ID, oid, lineage[oid], at)
	if !captured {
		return Relation{Table: wire}, nil
	}
	if lineage[ownerOID] == nil && ownerOID != oid {
		if lineage, err = readRelations(ctx, s.conn, oneLineage, ownerOID); err != nil {
			return Relation{}, err
		}
	}
	live, unread := lineage[ownerOID], relations{}
	if live != nil && live.attributes == nil {
		unread[ownerOID] = live
	}
	var typeOIDs []uint32
	for _, column := range wire.Columns {
		typeOIDs = append(typeOIDs, column.Type.OID)
	}
	if err := unread.loadDetails(ctx, s.conn, &s.types, typeOIDs...); err != nil {
		return Relation{}, err
	}
	if behind && mayBeRenamed(wire, live) {
		return Relation{}, errMayBeRenamed
	}
	if err := s.recoverTypes(ctx, wire); err != nil {
		return Relation{}, err
	}
	// The indexes that were just read may be newer than the last snapshot.
	if len(unread) > 0 {
		if at, err = s.timeOf(ctx, xid, lineage); err != nil {
			return Relation{}, err
		}
	}
	if live != nil && lineage[oid] != nil {
		if leak := s.leak(&target{live, []*relation{lineage[oid]}}); leak != "" {
			return Relation{}, errors.New(leak)
		}
	}
	described, err := s.assemble(wire, &schema.Table{OID: ownerOID, ID: ownerID, Identity: wire.Identity}, live, at)
	described.Leaf, described.Origin = ownerOID != oid, oid
	described.Provisional = described.Provisional || behind
	return described, err
}

// ownerAt returns the table under whose name a change is published. live is nil for a table that is gone.
func (s *Source) ownerAt(name schema.TableID, oid uint32, live *relation, at changeTime) (uint32, schema.TableID, bool) {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	parentsFirst := s.parentsFirst(h.publication())
	then := &relation{oid: oid, id: name}
	if live != nil && (parentsFirst || s.cfg.Defaults < config.DebeziumShape) {
		then.parent = live.parent
	}
	owner := s.selection.owner(then, parentsFirst)
	// A partition that was detached or dropped since, or whose parent was renamed.
	if h.mark != nil && (owner == nil || owner == then && parentsFirst) && (parentsFirst || s.cfg.Defaults < config.DebeziumShape && !s.selection.excludes(name)) {
		parentOID := h.mark.tables[oid].parent
		parent := h.mark.tables[parentOID].id
		if parentOID != 0 && s.selection.allows(parent) && (live == nil || live.parentOID == parentOID || s.detachedAfter(live, at)) {
			return parentOID, parent, true
		}
	}
	if owner != nil {
		return owner.oid, owner.id, true
	}
	h.passedOver[oid] = true
	if live == nil && h.mark != nil && h.mark.hasParents() {
		s.notices.record(noticeOf(name, "%s was dropped before walfeed saw it, and its changes are skipped: if it was a partition of a captured table, they are missing from that topic", name))
	}
	return 0, name, false
}

// detachedAfter reports whether a former partition was still attached at a change. The caller holds the history's lock.
func (s *Source) detachedAfter(live *relation, at changeTime) bool {
	// Before 15, PostgreSQL goes on sending a detached table's changes until the stream is restarted.
	p := s.history.publication()
	return at.xid == live.version || at.precedes(live.version) || s.server.Version >= version15 && p != nil && !p.covers(live)
}

// Leaves returns the partitions whose rows went to a captured parent's topic in transaction xid, as far as they remain.
func (s *Source) Leaves(ctx context.Context, parent, xid uint32) (oids []uint32, err error) {
	var family relations
	var at changeTime
	if err := s.useBriefly(ctx, func(ctx context.Context) error {
		if family, err = readRelations(ctx, s.conn, inFamilies, []uint32{parent}); err == nil {
			at, err = s.timeOf(ctx, xid, family)
		}
		return err
	}); err != nil || family[parent] == nil {
		return nil, err
	}
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	for _, leaf := range family[parent].leaves() {
		joinedLater := slices.ContainsFunc(leaf.lineage()[len(family[parent].lineage()):], func(r *relation) bool { return at.precedes(r.joined) })
		owner := s.selection.owner(leaf, s.parentsFirst(s.history.publication()))
		// A parent that was renamed since owns nothing any more.
		if !joinedLater && leaf.logged && leaf.kind != kindForeign && (owner == family[parent] || s.history.mark.holds(parent, leaf.oid)) {
			oids = append(oids, leaf.oid)
		}
	}
	return oids, nil
}

// assemble fills in table from the message, the live catalog and the history.
func (s *Source) assemble(wire, table *schema.Table, live *relation, when changeTime) (Relation, error) {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.earlier[table.OID]
	leaf := table.OID != wire.OID && wire.OID != 0 || table.ID != wire.ID
	matches := matchColumns(wire, live, earlier, !leaf)
	order := make([]int, len(wire.Columns))
	for i := range order {
		order[i] = i
	}
	if leaf {
		number := func(i int) int16 { return cmp.Or(matches[i].number, math.MaxInt16) }
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(number(a), number(b)) })
	}
	// then is the table as the change found it, which is what a re-read and the next message need.
	then := &relation{oid: table.OID, id: table.ID}
	if known := cmp.Or(live, earlier); known != nil {
		then.ancestors = known.ancestors
	} else {
		then.ancestors = ancestorsIn(h.mark.hiddenOf(table.OID), wire)
	}
	table.Ancestors = then.ancestors
	for _, at := range order {
		sent, a := wire.Columns[at], matches[at]
		if a.typeOID != sent.Type.OID {
			a.Default, a.Serial = "", false
		}
		a.Name, a.typeOID, a.Type, a.InIdentity = sent.Name, sent.Type.OID, s.types.get(sent.Type.OID), sent.InIdentity
		if wire.OID != 0 || a.number == 0 {
			a.Modifier = sent.Modifier
		}
		a.NotNull = a.NotNull || sent.InIdentity && wire.Identity != schema.IdentityFull
		table.Columns, then.attributes = append(table.Columns, a.Column), append(then.attributes, a)
	}
	if err := s.checkHiddenIn(then); err != nil {
		return Relation{}, err
	}
	key := s.keyAt(table, then, live, leaf, when)
	table.Key = positions(table, key)
	unique, provisional := s.uniqueKeysAt(table, then, live, when)
	h.earlier[table.OID], h.keys[table.OID] = then, key
	if slices.IsSorted(order) {
		order = nil
	}
	return Relation{Captured: true, Table: table, Order: order, Provisional: provisional, unique: unique, numbers: columnNumbers(then, live, h.publication())}, nil
}

// columnNumbers returns the numbers by which a re-read follows a change's columns. A change has every published column that
// is older than one of its own. If one is missing, it was renamed since, and the younger ones may have taken over old names.
func columnNumbers(then, live *relation, p *publication) []int16 {
	missing := live.findAttribute(func(a *attribute) bool {
		return then.numbered(a.number) == nil && a.generated == 0 && (p == nil || p.sends(live, a.Name))
	})
	numbers := make([]int16, len(then.attributes))
	for i, a := range then.attributes {
		numbers[i] = a.number
		if missing != nil && a.number > missing.number && missing.typeOID == a.typeOID && !slices.ContainsFunc(then.attributes, func(a attribute) bool { return a.number == 0 }) {
			numbers[i] = doubtfulColumn
		}
	}
	return numbers
}

// matchColumns returns what is known of each of the message's columns; nothing is a zero attribute.
func matchColumns(wire *schema.Table, live, earlier *relation, samePlaces bool) []attribute {
	matches := make([]attribute, len(wire.Columns))
	for i, sent := range wire.Columns {
		a := live.attribute(sent.Name)
		if was := earlier.attribute(sent.Name); was != nil && (a == nil || a.typeOID != sent.Type.OID && was.typeOID == sent.Type.OID) {
			a = was // renamed, dropped or retyped since
		}
		if a == nil && samePlaces && live != nil && len(live.attributes) >= len(wire.Columns) && int(live.lastColumn) == len(live.attributes) {
			// No column was ever dropped, so the one in its place is the same under a new name.
			if renamed := &live.attributes[i]; renamed.typeOID == sent.Type.OID && wire.ColumnIndex(renamed.Name) < 0 {
				a = renamed
			}
		}
		if a != nil {
			matches[i] = *a
		}
	}
	return matches
}
