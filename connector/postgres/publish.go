package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// Publication is what a connector captures.
type Publication struct {
	// Tables are in the order of the include list.
	Tables []Captured
	// Added are the Tables whose existing rows the stream will not bring. Every transaction
	// that wrote to one before it was published has ended.
	Added []Captured
	// Created holds the OIDs of those of Added that were made under the connector, so that their topics are empty.
	Created []uint32
	// Mark goes into the offset, together with the duty to backfill Added, and comes back to Resume.
	Mark string
	// Since is set when the publication was created after the slot, which cannot be read before this position.
	Since uint64
	// Notices are all the current ones.
	Notices []Notice
}

// Resume says that the connector has a stored offset, and gives its Mark, which one of Debezium's lacks.
// split says that the offset lies inside a transaction. Call it before Publish.
func (s *Source) Resume(stored string, split bool) error {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	s.watch.resumed, s.watch.mark, s.watch.split = true, stored, split
	s.hasOffset.Store(true)
	if stored == "" {
		return nil
	}
	stored, err := s.history.resumeTypes(stored)
	if err != nil {
		return err
	}
	m, err := parseMark(stored)
	if err != nil {
		return fmt.Errorf("reading the offset's list of tables: %w", err)
	}
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	s.history.resumed, s.history.mark = m, m
	return nil
}

// Baseline returns a Mark of what is published now, if Publish would add to that, and otherwise nothing. A connector
// whose offset has no Mark stores it first, or a failure after the addition would lose the duty to backfill.
func (s *Source) Baseline(ctx context.Context) (string, error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	s.hasOffset.Store(true)
	v, err := s.survey(ctx)
	if err != nil {
		return "", err
	}
	s.identityChanges(v) // so that the plan holds the tables that those let in
	p := s.plan(v, true)
	if len(p.add) == 0 || p.creates() || len(p.problems) > 0 {
		return "", nil
	}
	added := p.additions()
	p.kept = slices.DeleteFunc(p.kept, func(t *target) bool {
		return slices.ContainsFunc(t.sources(), func(r *relation) bool { return added[r.oid] != nil })
	})
	return s.withTerms(s.newMark(p.kept, v, nil), v.publication).String(), nil
}

// Tables lists the tables that the lists match, and changes nothing.
func (s *Source) Tables(ctx context.Context) ([]Captured, error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	p := s.plan(v, false)
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	s.notices.post(tableNotices, p.notices...)
	return s.describeAll(p.kept, v.publication), nil
}

func (s *Source) describeAll(targets []*target, p *publication) (tables []Captured) {
	for _, t := range targets {
		if !s.selection.isSignalTable(t.id) {
			tables = append(tables, t.captured(p))
		}
	}
	return tables
}

// Publish creates or extends the publication, and sets replica identities. It changes
// nothing if the configuration has problems, which it returns as config.Problems.
func (s *Source) Publish(ctx context.Context) (Publication, error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	slot, err := s.Slot(ctx)
	if err != nil {
		return Publication{}, err
	}
	p, created, err := s.reconcileAtStart(ctx, slot)
	if err != nil {
		return Publication{}, err
	}
	s.publicationName.Store(&p.publication.name)
	s.retireUnsoundKeys(p)
	if logger := s.notices.logger; logger != nil {
		logger.Info("tables: "+p.total(), "publication", p.publication.name)
	}
	var since uint64
	if slot != nil && !s.watch.resumed {
		// A new slot waits for the open transactions by itself.
		if since, err = s.settleOldSlot(ctx, created); err != nil {
			return Publication{}, err
		}
	}
	publication, err := s.adopt(ctx, p)
	publication.Since = since
	return publication, err
}

// settleOldSlot waits until the stream of a slot that was made beforehand holds all that a copy would miss.
func (s *Source) settleOldSlot(ctx context.Context, created bool) (since uint64, err error) {
	if !created && len(s.watch.added) == 0 {
		return 0, nil
	}
	var tables []uint32 // pgoutput fails on a change of any table from before its publication
	if !created {
		tables = s.watch.added.oids()
	}
	if err := s.awaitWriters(ctx, tables); err != nil || !created {
		return 0, err
	}
	s.notices.record(noticeOf(schema.TableID{}, "slot %s is older than publication %s, so the changes that it held until now cannot be read",
		s.cfg.Capture.Slot, s.PublicationName()))
	return s.walEnd(ctx)
}

// additions returns the tables that the plan adds to the publication, with their partitions.
func (p *plan) additions() relations {
	added := relations{}
	for _, table := range p.add {
		for _, r := range append(table.leaves(), table) {
			added[r.oid] = r
		}
	}
	return added
}

// parentFor returns the OID of t if member is one of its partitions, else zero.
func (t *target) parentFor(member *relation) uint32 {
	if member == t.relation {
		return 0
	}
	return t.oid
}

func publicationGone(name string) error {
	return &GapError{fmt.Sprintf("publication %s is gone, so the changes since the stored offset cannot be read", name), copyAgain}
}

// ExplainStream tells a dropped publication from the stream's other errors.
func (s *Source) ExplainStream(err error) error {
	if hasCode(err, codeUndefinedObject) && strings.Contains(err.Error(), s.PublicationName()) && s.plugin == config.Pgoutput {
		return publicationGone(schema.QuoteIdentifier(s.PublicationName()))
	}
	return err
}
