package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/schema"
)

const (
	// firstStartLockWait lets a brief lock pass and autovacuum give way, so that the table is in the first copy.
	firstStartLockWait = 1300 * time.Millisecond
	firstLockPause     = 50 * time.Millisecond
	longestLockPause   = time.Second
	// mostLockNotices is how many locked tables are named one by one.
	mostLockNotices = 10
)

// lockedEdits are the edits whose locks were not free, by table.
type lockedEdits map[uint32]edit

// holdsUp reports whether an edit of r, or of one of its partitions, is locked.
func (locked lockedEdits) holdsUp(r *relation) bool {
	return slices.ContainsFunc(append(r.leaves(), r), func(table *relation) bool { return locked[table.oid].sql != "" })
}

// reconcile changes the database until it is as the configuration asks, and never waits for a table's lock:
// the plan leaves out the tables that wait. Once the connector runs, what goes wrong is reported and tried again.
func (s *Source) reconcile(ctx context.Context, starting bool) (p *plan, created bool, err error) {
	e := editor{cfg: s.cfg}
	defer e.close()
	s.watch.unsettled = false
	locked := lockedEdits{}
	var failure error
	for attempt := 0; ; attempt++ {
		v, err := s.survey(ctx)
		if err != nil {
			return nil, false, err
		}
		s.watch.noteAdditions(v)
		changes, notices := s.identityChanges(v)
		p = s.plan(v, true)
		p.notices = append(p.notices, notices...)
		if err := s.checkLoss(p); err != nil {
			return nil, false, err
		}
		if starting && len(p.problems) > 0 {
			return nil, false, p.problems
		}
		if failure != nil || !p.hasEdits(changes, locked) {
			return p, created, s.postpone(ctx, p, changes, locked, failure)
		}
		const attempts = 5
		if attempt == attempts {
			return nil, false, transient("the catalog keeps changing while publication %s is brought up to date", v.publication.sql())
		}
		created = created || p.creates()
		if err := s.apply(ctx, &e, p, changes, locked); err != nil && !raced(err) {
			if starting || ctx.Err() != nil {
				return nil, false, err
			}
			failure = err
		}
	}
}

// reconcileAtStart is reconcile, and tries again for as long as a start should wait for locked tables.
func (s *Source) reconcileAtStart(ctx context.Context, slot *Slot) (p *plan, created bool, err error) {
	began := time.Now()
	for delay := firstLockPause; ; delay = min(2*delay, longestLockPause) {
		p, made, err := s.reconcile(ctx, true)
		if created = created || made; err != nil || !s.watch.unsettled || s.watch.resumed {
			return p, created, err
		}
		if slot == nil && !p.creates() && s.copiesLateTables() {
			left := firstStartLockWait - time.Since(began)
			if left <= 0 {
				return p, created, nil
			}
			delay = min(delay, left)
		}
		if err := pause(ctx, delay); err != nil {
			return nil, false, err
		}
	}
}

// copiesLateTables reports whether a table that joins after a first start gets the records that it would have got at that start.
func (s *Source) copiesLateTables() bool {
	settings := &s.cfg.Snapshot
	// After a lost position, only the first copy sends truncate events. An outbox's rows are in no later copy.
	return settings.AddedTables == settings.Startup.Copy && !settings.Startup.CopyWhenLost && (!settings.Startup.Copy || !s.cfg.Outbox().Some)
}

// hasEdits reports whether any of the plan's edits is yet to be tried.
func (p *plan) hasEdits(changes []identityChange, locked lockedEdits) bool {
	return p.mayCreate(locked) || !every(p.add, locked.holdsUp) ||
		!every(changes, func(change identityChange) bool { return locked.holdsUp(change.table) })
}

// mayCreate holds back a publication of all tables until they have the identities that are asked for.
func (p *plan) mayCreate(locked lockedEdits) bool {
	return p.creates() && (!p.publication.allTables || len(locked) == 0)
}

// apply makes the edits whose locks are free, and puts the others into locked.
func (s *Source) apply(ctx context.Context, e *editor, p *plan, changes []identityChange, locked lockedEdits) error {
	for _, change := range changes {
		if locked.holdsUp(change.table) {
			continue
		}
		if done, err := e.try(ctx, change.edit(), 0); err != nil {
			return fmt.Errorf("replica.identity.autoset.values: running `%s;`: %w", change.edit().sql, err)
		} else if !done {
			locked[change.table.oid] = change.edit()
		}
	}
	if p.mayCreate(locked) {
		if err := e.create(ctx, p); err != nil {
			return err
		}
	}
	// A table is published only once it has its identity.
	tables := slices.DeleteFunc(slices.Clone(p.add), locked.holdsUp)
	for _, table := range tables {
		s.watch.adding[table.oid] = true
	}
	tables, err := e.add(ctx, p.publication, tables)
	for _, table := range tables {
		locked[table.oid] = additionOf(p.publication, table)
	}
	return err
}

// noteAdditions finds the tables whose addition has gone through, here or in the retrier.
func (w *watch) noteAdditions(v *survey) {
	for oid := range w.adding {
		table := v.relations[oid]
		if table != nil && !v.publication.covers(table) {
			continue
		}
		if delete(w.adding, oid); table != nil {
			for _, r := range append(table.leaves(), table) {
				w.added[r.oid] = nil
			}
		}
	}
}

// postpone takes what is not published yet out of the plan, says why, and hands the locked edits to the retrier.
func (s *Source) postpone(ctx context.Context, p *plan, changes []identityChange, locked lockedEdits, failure error) error {
	if len(changes) == 0 && len(p.add) == 0 && failure == nil {
		s.notices.post(lockNotices)
		return nil
	}
	s.watch.unsettled = true
	p.keepPublished()
	for _, change := range changes {
		change.undo()
	}
	edits := slices.SortedFunc(maps.Values(locked), func(a, b edit) int { return int(a.tables[0].oid) - int(b.tables[0].oid) })
	var tables []*relation
	for _, change := range edits {
		tables = append(tables, change.tables...)
	}
	var locks tableLocks
	if err := s.useBriefly(ctx, func(ctx context.Context) (err error) {
		locks, err = readTableLocks(ctx, s.conn, tables)
		return err
	}); err != nil {
		return err
	}
	s.notices.post(lockNotices, lockWaits(edits, locks)...)
	failure = errors.Join(failure, s.retrier.start(s.cfg, edits, locks))
	if _, bug := errors.AsType[*panics.Error](failure); bug {
		return failure
	} else if failure != nil {
		p.note(schema.TableID{}, "new tables are not captured yet, and walfeed will try again: %v", failure)
	}
	return nil
}

// keepPublished leaves out what the publication lacks. A new table waits for all its partitions, which one backfill copies.
func (p *plan) keepPublished() {
	pub := p.publication
	p.kept = slices.DeleteFunc(p.kept, func(t *target) bool {
		if !slices.ContainsFunc(p.add, func(r *relation) bool { return r == t.relation || slices.Contains(t.members, r) }) {
			return false
		}
		t.members = slices.DeleteFunc(t.members, func(r *relation) bool { return !pub.covers(r) })
		return len(t.members) == 0 || !p.source.history.knows(t.oid)
	})
}

func lockWaits(edits []edit, locks tableLocks) (notices []Notice) {
	for i, change := range edits {
		table := change.tables[0]
		if i == mostLockNotices {
			return append(notices, Notice{Waiting: true, Message: fmt.Sprintf("%d more tables wait for locks", len(edits)-i)})
		}
		what := "adding %s to the publication"
		if change.exclusive {
			what = "setting the replica identity of %s"
		}
		notices = append(notices, Notice{Table: table.id, Waiting: true,
			Message: fmt.Sprintf(what+" waits for a lock of %s", table.id, holderNames(locks.against(table, change.exclusive)))})
	}
	return notices
}
