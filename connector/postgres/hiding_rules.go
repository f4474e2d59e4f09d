package postgres

import (
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/exposure"
	"github.com/walfeed/walfeed/schema"
)

// checkHidingRules refuses the rules that nearly match, and for a new connector those that match nothing.
func (p *plan) checkHidingRules() {
	s := p.source
	if s.hiding.checker == nil {
		return
	}
	// Once the connector has started, each survey has looked for near misses already.
	if !s.hasStarted() {
		if problems := s.nearMisses(p.survey); len(problems) > 0 {
			p.problems = append(p.problems, problems...)
			return
		}
	}
	for _, problem := range s.hiding.checker.Unmatched() {
		if p.isOfNewConnector() && !s.cfg.AllowUnmatched {
			p.refuse(problem.Key, "%s. If that is intended, set %s=true", problem.Message, config.AllowUnmatchedKey)
		} else {
			p.note(schema.TableID{}, "%s", problem)
		}
	}
}

// isOfNewConnector reports whether the plan is for the first start of a connector, as far as is known.
func (p *plan) isOfNewConnector() bool {
	s := p.source
	if onlyLists := s.cfg.Snapshot.Startup.Stream && !p.streams; onlyLists || s.hasOffset.Load() {
		return false
	}
	return s.cfg.Offset != config.OffsetStored && !s.mayHaveOffset
}

func (s *Source) hasStarted() bool {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	return s.history.survey != nil
}

// nearMisses returns the rules that were probably meant for a column of a survey's tables, and do not hide it.
func (s *Source) nearMisses(v *survey) config.Problems {
	if s.hiding.checker == nil {
		return nil
	}
	var catalog exposure.Catalog
	for _, r := range v.relations {
		catalog.Tables = append(catalog.Tables, r.id)
	}
	for _, t := range v.targets {
		catalog.Columns = append(catalog.Columns, s.ruleNames(t.relation, t.relatives())...)
	}
	if m := s.history.latest(); m != nil {
		for _, t := range m.tables {
			for _, column := range t.hidden {
				catalog.Columns = append(catalog.Columns, column.name)
			}
		}
	}
	for _, captured := range s.describeAll(v.targets, v.publication) {
		catalog.Captured = append(catalog.Captured, captured.Table)
	}
	return append(s.hiding.checker.NearMisses(catalog), s.overridesReadingChildren(v)...)
}

// nearMissesIn is nearMisses for a table as a change found it. The caller holds the history's lock.
func (s *Source) nearMissesIn(then *relation) config.Problems {
	if s.hiding.checker == nil || s.selection.isSignalTable(then.id) {
		return nil
	}
	table := &schema.Table{OID: then.oid, ID: then.id, Ancestors: then.ancestors}
	var identity []string
	for _, a := range then.attributes {
		if table.Columns = append(table.Columns, a.Column); a.InIdentity {
			identity = append(identity, a.Name)
		}
	}
	// The key of a table that no survey has seen yet is its replica identity, unless that is the whole row.
	key, known := s.history.earlierKey(then.oid)
	if !known && len(identity) < len(table.Columns) {
		key = identity
	}
	table.Key = positions(table, key)
	return s.hiding.checker.NearMisses(exposure.Catalog{Captured: []*schema.Table{table}, Columns: s.ruleNames(then, then.ancestors), Tables: []schema.TableID{then.id}})
}

// relatives returns the other tables under whose names a rule may mean t's columns.
func (t *target) relatives() []schema.TableID {
	relatives, seen := slices.Clone(t.ancestors), map[*relation]bool{t.relation: true}
	for _, member := range t.sources() {
		for _, r := range member.lineage() {
			if !seen[r] {
				seen[r], relatives = true, append(relatives, r.id)
			}
		}
	}
	return relatives
}

// ruleNames returns the names by which rules match r's columns. A rule for a relative's column
// has done its job only if the column is hidden in r.
func (s *Source) ruleNames(r *relation, relatives []schema.TableID) (names []string) {
	for i := range r.attributes {
		a := &r.attributes[i]
		if names = append(names, r.qualify(a)); len(relatives) == 0 || !s.cfg.Records.Hides(&schema.Table{ID: r.id, Ancestors: r.ancestors}, a.Name) {
			continue
		}
		for _, relative := range relatives {
			names = append(names, relative.String()+"."+a.Name)
		}
	}
	return names
}

func stopAt(problems config.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	return permanentError{problems}
}
