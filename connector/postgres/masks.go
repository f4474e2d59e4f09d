package postgres

import (
	"fmt"
	"maps"
	"slices"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// leak finds a column that is hidden under the name of a partition's parent but published under the
// partition's, or the other way round: column rules match only the name that the topic has.
// It also finds a child made with INHERITS that would bypass its parent's projection.
func (s *Source) leak(t *target) string {
	for _, ancestor := range t.ancestors {
		if job := s.cfg.Flink.Records; job != nil && job.Bypassed(ancestor, t.id) {
			return fmt.Sprintf("%s has a projection, but %s inherits its columns and has none: make the transform's source-table match that too", ancestor, t.id)
		}
	}
	if s.cfg.Records.DebeziumValues || t.parent == nil && t.kind != kindPartitioned {
		return ""
	}
	for _, parent := range t.lineage() {
		if job := s.cfg.Flink.Records; job != nil && job.Bypassed(parent.id, t.id) {
			return fmt.Sprintf("%s has a projection, but its rows are published as %s, which has none: "+
				"make the transform's source-table match that too, or list only the parent in tables", parent.id, t.id)
		}
	}
	for _, a := range t.attributes {
		if s.hiding.hides(t.relation, &a) {
			continue
		}
		for _, member := range t.members {
			for _, alias := range member.lineage() {
				if s.hiding.hides(alias, &a) {
					return fmt.Sprintf("%s.%s is masked or excluded, but its rows are published as %s, where it is not: make the column pattern match %[3]s.%[2]s too",
						alias.id, a.Name, t.id)
				}
			}
		}
	}
	return ""
}

// checkIdlePatterns deals with what is meant to hide, key or filter something, and names nothing that is captured.
func (p *plan) checkIdlePatterns() {
	p.checkHidingRules()
	cfg := p.source.cfg
	for _, pattern := range slices.Concat(cfg.Records.Columns.Keys...) {
		if !slices.ContainsFunc(p.kept, func(t *target) bool { return t.hasColumn(pattern) }) {
			p.note(schema.TableID{}, "in message.key.columns, %s matches no captured column, so it does nothing; columns are named schema.table.column", pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Snapshot.Selects)) {
		if !slices.ContainsFunc(p.kept, func(t *target) bool { return t.id.String() == name }) {
			p.note(schema.TableID{}, "snapshot.select.statement.overrides names %s, which is no captured table; tables are named schema.table, in their own letter case", name)
		}
	}
}

func (t *target) hasColumn(pattern *java.Regexp) bool {
	return slices.ContainsFunc(t.attributes, func(a attribute) bool { return pattern.Matches(t.qualify(&a)) })
}
