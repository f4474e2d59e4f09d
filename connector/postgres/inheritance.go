package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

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

// ancestorsIn returns the other tables under whose names the mark remembers a table's hidden
// columns. That is all that is left of the ancestors of a child that was dropped before this start.
func ancestorsIn(known []hiddenColumn, table *schema.Table) (ancestors []schema.TableID) {
	for _, hidden := range known {
		for _, column := range table.Columns {
			owner, found := strings.CutSuffix(hidden.name, "."+column.Name)
			// Rules match the whole name, so it does not matter which of its dots ends the schema.
			schemaName, name, _ := strings.Cut(owner, ".")
			if id := (schema.TableID{Schema: schemaName, Name: name}); found && owner != table.ID.String() && !slices.Contains(ancestors, id) {
				ancestors = append(ancestors, id)
			}
		}
	}
	return ancestors
}

// checkNewAncestors asks for a new stream if a table has gained an ancestor that hides one of its columns.
// PostgreSQL describes a table again when it gains a parent, but not when its parent does.
func (s *Source) checkNewAncestors(v *survey) error {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	for _, t := range v.targets {
		earlier := s.history.earlier[t.oid]
		if earlier == nil || slices.Equal(earlier.ancestors, t.ancestors) {
			continue
		}
		was := &relation{id: t.id, ancestors: earlier.ancestors}
		if a := t.findAttribute(func(a *attribute) bool { return s.hiding.hides(t.relation, a) && !s.hiding.hides(was, a) }); a != nil {
			return transient("%s now inherits a rule that hides %s", t.id, a.Name)
		}
	}
	return nil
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
			if !slices.Contains(child.ancestors, t.id) {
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
