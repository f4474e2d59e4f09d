package connector

import (
	"context"
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
)

const (
	// shortestRound is how long a first copy reads before it gives way to the changes of finished tables.
	shortestRound = 700 * time.Millisecond
	// fewRows are not worth another round, so a small database is copied as of one moment however slow the start is.
	fewRows = 1000
	// migrationCheck is how often a round whose next slot is slow in coming looks for a migration.
	migrationCheck = 200 * time.Millisecond
)

// roundSchedule decides when an exact round of a first copy ends. The stream stands still during
// a round, and the copy stands still from its end until there is another slot. So the round
// asks for that slot first, and goes on until it is ready.
type roundSchedule struct {
	copier *copier
	job    *copyJob
	view   *snapshot.View
	end    func()

	began     time.Time
	next      *slotRequest // nil until it is asked for
	notBefore time.Time    // of the next request or the next look for a migration
	warned    bool
}

// runUntilNextSlot runs a round, and leaves in c.view the snapshot for the next, if one was asked for.
func (c *copier) runUntilNextSlot(ctx context.Context, job *copyJob, round *snapshot.Round) error {
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	schedule := &roundSchedule{copier: c, job: job, view: round.View, end: end, began: time.Now()}
	round.Until, round.Poll = running.Done(), func() error { return schedule.poll(ctx) }
	err := c.runRound(ctx, job, round)
	switch {
	case schedule.next == nil:
		return err
	case err != nil || job.ended || c.stopping.Err() != nil || round.View.Released():
		schedule.next.close()
		return err
	}
	return c.awaitView(ctx, job, schedule.next)
}

func (s *roundSchedule) poll(ctx context.Context) error {
	c, now := s.copier, time.Now()
	if s.next == nil {
		if now.After(s.notBefore) && s.isDue(now.Sub(s.began)) {
			s.next, s.notBefore = c.requestSlot(), now.Add(migrationCheck)
		}
		return nil
	}
	s.view.WatchSlot(s.next.pid.Load())
	switch finished := s.next.finished(); {
	case finished && s.next.err == nil:
		s.end()
	case finished:
		if !s.warned && c.stopping.Err() == nil {
			c.log.Warn("no slot can be made for the next round, so this one goes on and the connector's slot stands still", "cause", s.next.err)
		}
		s.next.close()
		s.next, s.notBefore, s.warned = nil, now.Add(slotRetry), true
	case now.After(s.notBefore):
		s.notBefore = now.Add(migrationCheck)
		return s.endForMigration(ctx)
	}
	return nil
}

func (s *roundSchedule) isDue(age time.Duration) bool {
	settings := &s.copier.config.Snapshot
	return age >= settings.RoundLength || settings.RoundsEndEarly && age >= shortestRound && s.job.unfinishedRows >= fewRows && s.holdsUpChanges()
}

// holdsUpChanges reports whether changes wait on the stream while some table is past its copy.
func (s *roundSchedule) holdsUpChanges() bool {
	someFinished := len(s.copier.catalog.Load().tables) > len(s.job.tables) ||
		slices.ContainsFunc(s.job.tables, func(t *jobTable) bool { return !t.ended.IsZero() })
	return someFinished && s.copier.follower.hasPending()
}

// endForMigration ends the round without its next slot if that waits for a migration of a captured table,
// so that the other tables flow meanwhile. For ordinary long transactions the copy would never get anywhere.
func (s *roundSchedule) endForMigration(ctx context.Context) error {
	c := s.copier
	if !s.holdsUpChanges() {
		return nil
	}
	tables := c.catalog.Load().tables
	oids := make([]uint32, len(tables))
	for i := range tables {
		oids[i] = tables[i].Table.OID
	}
	c.connLock.Lock()
	defer c.connLock.Unlock()
	migrating, err := postgres.WaitsForMigration(ctx, c.conn, s.next.pid.Load(), oids)
	if migrating {
		s.end()
	}
	return err
}

// allLocked reports whether other sessions still lock all of some tables, and puts that in the job's status.
// No round is worth starting until then.
func (c *copier) allLocked(ctx context.Context, job *copyJob, tables []*jobTable) (bool, error) {
	if len(tables) == 0 || slices.ContainsFunc(tables, func(t *jobTable) bool { return !t.Locked() }) {
		return false, nil
	}
	var first string
	for _, t := range tables {
		holders, err := postgres.LockHolders(ctx, c.conn, []uint32{t.OID}, postgres.AccessShare)
		if err != nil || holders == "" {
			return false, err
		}
		if first == "" {
			first = "the lock of " + holders + " on " + t.name
		}
	}
	c.wait(job, first)
	return true, nil
}
