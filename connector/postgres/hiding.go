package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/exposure"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// hiding holds the patterns that mask, hash or exclude columns. They match
// names, so a rename would publish what they have hidden so far.
type hiding struct {
	patterns java.Patterns
	checker  *exposure.Checker // nil when nothing is meant to be hidden
}

// A hiddenColumn is a name under which a column is hidden, as the mark remembers it.
type hiddenColumn struct {
	number int16
	name   string // as schema.table.column
	// former says that the column no longer has the name, though changes with it may still be on their way.
	former bool
}

func newHiding(cfg *config.Config) hiding {
	h := hiding{checker: exposure.NewChecker(cfg)}
	for _, rule := range cfg.HidingRules() {
		if !rule.Truncates && !cfg.Records.DebeziumValues {
			h.patterns = append(h.patterns, rule.Columns...)
		}
	}
	return h
}

func (h hiding) hides(r *relation, a *attribute) bool { return len(h.hiddenAs(r, a)) > 0 }

// hiddenAs returns the names under which a column is hidden: its own, and those that it has in r's ancestors.
func (h hiding) hiddenAs(r *relation, a *attribute) (names []string) {
	if len(h.patterns) == 0 {
		return nil
	}
	for _, id := range append([]schema.TableID{r.id}, r.ancestors...) {
		if name := id.String() + "." + a.Name; h.patterns.Match(name) {
			names = append(names, name)
		}
	}
	return names
}

// columnsOf returns the columns of member that are hidden when it is published as owner.
func (h hiding) columnsOf(member, owner *relation) (columns []hiddenColumn) {
	for i := range member.attributes {
		a := &member.attributes[i]
		names := h.hiddenAs(owner, a)
		// Once a child is dropped, only its own name tells which column of an old change this is.
		if len(names) > 0 && names[0] != owner.qualify(a) {
			names = append(names, owner.qualify(a))
		}
		for _, name := range names {
			columns = append(columns, hiddenColumn{number: a.number, name: name})
		}
	}
	return columns
}

// checkNames fails if r gives a column a name that is not hidden, while another of its known names is.
func (h hiding) checkNames(r *relation, known []hiddenColumn) error {
	var escapes []string
	for _, column := range known {
		if !h.patterns.Match(column.name) {
			continue
		}
		for _, a := range candidates(r, column.number, known) {
			if !h.hides(r, a) {
				escapes = append(escapes, column.name+" as "+r.qualify(a))
			}
		}
	}
	if escapes == nil {
		return nil
	}
	return permanentError{fmt.Errorf("a rename, DETACH or NO INHERIT would publish what is masked, hashed or excluded (%s): make the setting match both names "+
		"until the connector has passed that change, or neither to publish the column", strings.Join(escapes, ", "))}
}

// candidates returns those of r's columns that may be the one with the given number.
// The columns of an old change can lack their numbers.
func candidates(r *relation, number int16, known []hiddenColumn) (unnumbered []*attribute) {
	for i := range r.attributes {
		a := &r.attributes[i]
		if a.number == number || a.number == 0 && isKnown(known, number, r.qualify(a)) {
			return []*attribute{a}
		}
		if a.number == 0 {
			unnumbered = append(unnumbered, a)
		}
	}
	return unnumbered
}

func isKnown(known []hiddenColumn, number int16, name string) bool {
	return slices.ContainsFunc(known, func(column hiddenColumn) bool { return column.number == number && column.name == name })
}

// checkHidden applies checkNames to the tables of a survey. It also stops a connector that has started
// at a rule that nearly matches, since only a start heeds the problems of a plan.
func (s *Source) checkHidden(v *survey) error {
	m := s.history.latest()
	for _, t := range v.targets {
		if err := s.hiding.checkNames(t.relation, m.hiddenOf(t.oid)); err != nil {
			return err
		}
	}
	if partial := v.fingerprint == ""; !partial && !s.hasStarted() {
		return nil
	}
	return cmp.Or(stopAt(s.nearMisses(v)), s.checkNewAncestors(v))
}

// checkHiddenIn applies it to a table as a change found it. The caller holds the history's lock.
func (s *Source) checkHiddenIn(then *relation) error {
	h := s.history
	known := h.mark.hiddenOf(then.oid)
	// The rename of a column leaves the catalog's fingerprint as it is.
	h.outdated = h.outdated || !every(s.hiding.columnsOf(then, then), func(c hiddenColumn) bool { return isKnown(known, c.number, c.name) })
	if err := s.hiding.checkNames(then, known); err != nil {
		return err
	}
	return stopAt(s.nearMissesIn(then))
}
