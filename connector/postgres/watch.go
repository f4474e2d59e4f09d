package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

const (
	// probeInterval is how often a new connection asks where the configured hosts lead now.
	probeInterval = 15 * time.Second
	probeTimeout  = 3 * time.Second
)

// A watch is what Check compares the database with.
type watch struct {
	resumed   bool
	split     bool // the stored offset lies inside a transaction, and nothing is adopted yet
	mark      string
	last      *survey
	unsettled bool            // a table waits to be added, or for its writers
	added     relations       // the tables that walfeed added to the publication since the last survey; only the keys are set
	adding    map[uint32]bool // the tables that walfeed has tried to add, and no survey has shown as published
	waits     map[uint32]*wait
	probed    time.Time

	// The mark keeps former tables and names until the slot has passed the position at which they were noticed.
	formerUntil  milestone
	formerPassed bool
	// restartAfter is the position beyond which a new stream sends a table that this one may ignore.
	restartAfter milestone
}

// A milestone is a position for the slot to pass, or zero for none.
type milestone uint64

// nextWALEnd is a milestone that the next look at the slot will fix.
const nextWALEnd milestone = math.MaxUint64

// passedBy reports, once, that the slot has passed it.
func (m *milestone) passedBy(slot *Slot) bool {
	switch {
	case *m == nextWALEnd:
		*m = milestone(slot.walEnd)
	case *m != 0 && milestone(slot.Confirmed) >= *m:
		*m = 0
		return true
	}
	return false
}

// keepsFormer reports whether the next mark must hold a table or a name that is gone, and which the last one may have known to be.
func (w *watch) keepsFormer(wasFormer bool) bool {
	if wasFormer && w.formerPassed {
		return false
	}
	if !wasFormer || w.last == nil {
		w.formerUntil = nextWALEnd
	}
	return true
}

func (w *watch) askForRestart() {
	if w.restartAfter == 0 {
		w.restartAfter = nextWALEnd
	}
}

// Report is the result of a Check.
type Report struct {
	// Publication is nil unless it has changed.
	Publication *Publication
	// Notices are all the current ones.
	Notices []Notice
	// RetainedWAL is the bytes that the slot keeps on the server, and Lag those that are not confirmed.
	RetainedWAL, Lag int64
}

// Check notices what the stream does not tell: new tables, which it publishes, a publication that lost
// one, rows changed without events, a slot in danger and a new primary. Call it every few seconds after
// Publish. While the catalog stays as it is, it costs two small queries.
func (s *Source) Check(ctx context.Context) (Report, error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	w := &s.watch
	if w.last == nil {
		return Report{}, errors.New("the publication must be checked with Publish first")
	}
	fingerprint, err := s.checkServer(ctx)
	if err != nil {
		return Report{}, err
	}
	report, err := s.checkSlot(ctx)
	if err != nil {
		return Report{}, err
	}
	if fingerprint != w.last.fingerprint || w.unsettled || w.last.lacksFilters || w.formerPassed || s.history.wantsSurvey() {
		if report.Publication, err = s.resurvey(ctx); err != nil {
			return Report{}, err
		}
	}
	report.Notices = s.Notices()
	return report, s.probe(ctx)
}

func (s *Source) resurvey(ctx context.Context) (*Publication, error) {
	before, lackedFilters := s.watch.mark, s.watch.last.lacksFilters
	p, _, err := s.reconcile(ctx, false)
	if err != nil {
		return nil, err
	}
	publication, err := s.adopt(ctx, p)
	if err != nil || publication.Mark == before && len(publication.Added) == 0 && !lackedFilters {
		return nil, err
	}
	return &publication, nil
}

func (s *Source) checkServer(ctx context.Context) (fingerprint string, err error) {
	var timeline uint32
	var syncStandbys string
	err = s.queryRow(ctx, "SELECT "+timelineSQL+", current_setting('synchronous_standby_names'), "+s.fingerprintSQL(), nil, &timeline, &syncStandbys, &fingerprint)
	if err != nil {
		return "", fmt.Errorf("checking the catalog: %w", err)
	}
	if problems := synchronousProblems(syncStandbys, s.cfg); problems != nil {
		return "", problems
	}
	if timeline != s.server.Timeline {
		return "", transient("the server was promoted, to timeline %d", timeline)
	}
	return fingerprint, nil
}

func (s *Source) checkSlot(ctx context.Context) (Report, error) {
	slot, err := s.Slot(ctx)
	if err != nil || slot == nil {
		return Report{}, err
	}
	if s.watch.formerUntil.passedBy(slot) {
		s.watch.formerPassed = true
	}
	if s.watch.restartAfter.passedBy(slot) {
		return Report{}, transient("this release of PostgreSQL may not send a new partition's or table's changes until the stream is restarted")
	}
	s.notices.post(slotNotices, s.slotAdvice(slot)...)
	return Report{RetainedWAL: slot.RetainedWAL(), Lag: slot.Lag()}, nil
}

func (s *Source) slotAdvice(slot *Slot) (notices []Notice) {
	note := func(format string, args ...any) {
		notices = append(notices, noticeOf(schema.TableID{}, format, args...))
	}
	if slot.nearLimit() {
		note("slot %s holds more than half of max_slot_wal_keep_size, past which PostgreSQL invalidates it and the tables must be copied again: "+
			"find out what holds the connector back, or raise the setting", slot.Name)
	}
	if s.server.Standby && !s.server.standbyFeedback {
		note("hot_standby_feedback is off, so a VACUUM on the primary can invalidate slot %s: turn it on, and give the standby a primary_slot_name", slot.Name)
	}
	if s.cfg.Capture.Failover && !slot.Failover {
		note("slot.failover is true, but slot %s was made without it, and will not survive a failover", slot.Name)
	}
	return notices
}

// probe finds a switchover that left the old primary running, and our connections to it.
func (s *Source) probe(ctx context.Context) error {
	target := s.cfg.Database.Target
	if s.server.Standby || target == config.Standby || target == config.PreferStandby || time.Since(s.watch.probed) < probeInterval {
		return nil
	}
	s.watch.probed = time.Now()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := Dial(ctx, s.cfg)
	if err != nil {
		return nil // the connections that we have still work
	}
	defer hangUp(conn)
	if found, err := readServer(ctx, conn); err == nil && found.SystemID == s.server.SystemID && found.Timeline > s.server.Timeline {
		return transient("database.hostname now leads to a new primary, on timeline %d", found.Timeline)
	}
	return nil
}

func (s *Source) walEnd(ctx context.Context) (uint64, error) {
	var end pglogrepl.LSN
	// The insert position, unlike the write position, is past every commit that has become visible.
	err := s.queryRow(ctx, "SELECT pg_current_wal_insert_lsn()::text", nil, &end)
	return uint64(end), err
}
