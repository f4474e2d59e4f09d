package postgres

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// ancestorsOf returns the tables that r inherits from with INHERITS, directly or not, the nearest first.
func (rs relations) ancestorsOf(r *relation) (ancestors []schema.TableID) {
	for pending := r.inherits; len(pending) > 0; pending = pending[1:] {
		if parent := rs[pending[0]]; parent != nil && !slices.Contains(ancestors, parent.id) {
			ancestors, pending = append(ancestors, parent.id), slices.Concat(pending, parent.inherits)
		}
	}
	return ancestors
}

// exposedChildren finds the tables that would publish a column which is hidden in a table that they inherit from.
func (s *Source) exposedChildren(v *survey) (problems config.Problems) {
	for _, t := range v.targets {
		for _, ancestor := range v.relations.ancestorsOf(t.relation) {
			if job := s.cfg.Flink.Records; job != nil && job.Bypassed(ancestor, t.id) {
				problems = append(problems, config.Problem{Key: "table.include.list", Message: fmt.Sprintf(
					"%s has a projection, but %s inherits its columns and has none: make the transform's source-table match that too", ancestor, t.id)})
			}
			for _, a := range t.attributes {
				if s.hiding.hides(&relation{id: ancestor}, &a) && !s.hiding.hides(t.relation, &a) {
					problems = append(problems, config.Problem{Key: "table.include.list", Message: fmt.Sprintf(
						"%s.%s is masked or excluded, but %s inherits it and would publish it: make the column pattern match %[3]s.%[2]s too", ancestor, a.Name, t.id)})
				}
			}
		}
	}
	return problems
}

var onlyKeyword = regexp.MustCompile(`(?i)\bONLY\b`)

// overridesReadingChildren finds the statements that would copy a child's hidden column under its parent's
// name. Every query of walfeed's own reads a parent with ONLY.
func (s *Source) overridesReadingChildren(v *survey) (problems config.Problems) {
	for _, t := range v.targets {
		if statement := s.cfg.Snapshot.Selects[t.id.String()]; statement == "" || onlyKeyword.MatchString(statement) {
			continue
		}
		for _, oid := range v.relations.oids() {
			child := v.relations[oid]
			if !slices.Contains(v.relations.ancestorsOf(child), t.id) {
				continue
			}
			if a := t.findAttribute(func(a *attribute) bool { return s.hiding.hides(child, a) && !s.hiding.hides(t.relation, a) }); a != nil {
				problems = append(problems, config.Problem{Key: "snapshot.select.statement.overrides", Message: fmt.Sprintf(
					"%s is masked or excluded, but the statement for %s also reads that table's rows: write FROM ONLY, or make the column pattern match %s too",
					child.qualify(a), t.id, t.qualify(a))})
				break
			}
		}
	}
	return problems
}
