package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// Preflight lists all that would keep a connector from starting, each with its fix. It changes nothing.
func Preflight(ctx context.Context, cfg *config.Config) []config.Problem {
	problems, _ := Inspect(ctx, cfg)
	return problems
}

// Findings is what Inspect saw besides problems.
type Findings struct {
	Server  Server
	Tables  []Captured
	Notices []Notice
	// Total says how many of the tables that the lists match are captured.
	Total string
	// Script is the SQL that lets the connector capture the rest, if there is any.
	Script string
}

// Inspect is Preflight, and also says what the connector would capture.
func Inspect(ctx context.Context, cfg *config.Config) ([]config.Problem, Findings) {
	return InspectAt(ctx, cfg, nil)
}

// InspectAt is Inspect for a connector with a stored offset, or with nil for one whose offset is not known.
func InspectAt(ctx context.Context, cfg *config.Config, offset *offsets.Offset) ([]config.Problem, Findings) {
	cfg = cfg.ReadOnly()
	streams := cfg.Snapshot.Startup.Stream
	replicates := make(chan error, 1)
	if streams {
		trying, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() { replicates <- panics.Catch(func() error { return tryReplication(trying, cfg) }) }()
	} else {
		close(replicates)
	}
	s, err := open(ctx, cfg, nil)
	if err != nil {
		return []config.Problem{problemOf(err)}, Findings{}
	}
	defer s.Close()
	problems := s.server.problems(cfg)
	if s.server.Version < version13 {
		return problems, Findings{Server: s.server}
	}
	var slot *Slot
	if streams {
		var more config.Problems
		slot, more = s.inspectSlot(ctx)
		problems = append(problems, more...)
	}
	if s.mayHaveOffset = offset == nil && slot != nil && cfg.Offset != config.OffsetAbsent; offset != nil && slot != nil {
		if err := s.Resume(offset.Publication, false); err != nil {
			problems = append(problems, config.Problem{Message: err.Error()})
		}
	}
	v, err := s.survey(ctx)
	if err := <-replicates; err != nil {
		problems = append(problems, problemOf(err))
	}
	if err != nil {
		return append(problems, problemOf(err)), Findings{Server: s.server}
	}
	_, notices := s.identityChanges(v)
	p := s.plan(v, streams)
	// A connector with a slot may be long past its copy.
	p.checkReads(cfg.Snapshot.Startup.Copy && slot == nil)
	tables := s.describeAll(p.kept, v.publication)
	p.checkProjections(tables)
	s.retireUnsoundKeys(p)
	script, err := p.script(ctx)
	if err != nil {
		problems = append(problems, problemOf(err))
	}
	// With the offset, a stop for a gap is foreseen too.
	if err := s.checkLoss(p); err != nil && !cfg.Snapshot.Startup.CopyWhenLost {
		problems = append(problems, config.Problem{Key: "publication.name", Message: err.Error()})
	}
	return append(problems, p.problems...), Findings{s.server, tables, slices.Concat(s.Notices(), notices, p.notices), p.total(), script}
}

// tryReplication tries the connection itself, since managed services grant replication through roles of their own.
func tryReplication(ctx context.Context, cfg *config.Config) error {
	repl, err := DialReplication(ctx, cfg)
	if err == nil {
		repl.Close(ctx)
	}
	return err
}

func (s *Source) inspectSlot(ctx context.Context) (slot *Slot, problems config.Problems) {
	slot, err := s.Slot(ctx)
	if err != nil {
		return nil, append(problems, problemOf(err))
	}
	if slot == nil {
		var full bool
		if err := s.queryRow(ctx, "SELECT count(*) >= current_setting('max_replication_slots')::int FROM pg_replication_slots", nil, &full); err != nil {
			problems = append(problems, problemOf(err))
		} else if full {
			problems = append(problems, config.Problem{Key: "slot.name", Message: ErrNoFreeSlot.Error()})
		}
		s.notices.post(slotNotices, s.slotAdvice(&Slot{Name: s.cfg.Capture.Slot, Failover: true})...)
		return nil, problems
	}
	// These two are no problems of the configuration: the holder may be this very connector, and
	// snapshot.mode or a change of offsets deals with a lost slot.
	s.plugin = slot.Plugin
	s.notices.post(slotNotices, s.slotAdvice(slot)...)
	if slot.Holder != nil {
		s.notices.record(Notice{Message: fmt.Sprintf("slot %s is in use by %s: unless that is this connector, choose another slot.name", slot.Name, slot.Holder)})
	}
	if slot.Invalid != "" {
		s.notices.record(Notice{Message: invalidation(slot) + ". " + copyAgain})
	}
	return slot, problems
}

// checkReads makes sure that the role sees every row. Without a copy, only re-reads and backfills need that.
func (p *plan) checkReads(copies bool) {
	user := schema.QuoteIdentifier(p.source.cfg.Database.User)
	keptOIDs := map[uint32]bool{}
	for _, t := range p.kept {
		keptOIDs[t.oid] = true
	}
	for _, t := range p.targets {
		// A table that was refused will be read once that is mended.
		kept := keptOIDs[t.oid]
		if !kept && !p.source.selection.named(t.id) {
			continue
		}
		report := func(format string, args ...any) {
			if copies && (kept || len(p.problems) > 0) && !p.source.selection.isSignalTable(t.id) {
				p.refuse("database.user", format, args...)
			} else {
				p.note(t.id, format, args...)
			}
		}
		if !t.readable {
			report("the role may not read %s: run `GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[3]s;`", t.id, schema.QuoteIdentifier(t.id.Schema), user, t.id.SQL())
		}
		if t.rowSecurity {
			report("row-level security hides rows of %s from the role: run `ALTER ROLE %s BYPASSRLS;`, or give it a policy for SELECT with USING (true)", t.id, user)
		}
	}
}
