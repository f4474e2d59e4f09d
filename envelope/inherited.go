package envelope

import (
	"slices"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// covers reports whether a hiding rule applies to a column. A query of a parent returns the rows
// of its children too, so a rule for the parent's column is meant for theirs as well.
func (o *Options) covers(rule java.Patterns, table *schema.Table, column string) bool {
	matchesIn := func(id schema.TableID) bool { return rule.Match(id.String() + "." + column) }
	return len(rule) > 0 && (matchesIn(table.ID) || !o.DebeziumValues && slices.ContainsFunc(table.Ancestors, matchesIn))
}

// lists reports whether the column lists let a column through.
func (o *Options) lists(table *schema.Table, column string) bool {
	filter := o.Columns.Filter
	return java.Filter{Include: filter.Include}.Allows(table.ID.String()+"."+column) && !o.covers(filter.Exclude, table, column)
}

// Hides reports whether any rule keeps the values of a column from being published whole.
func (o *Options) Hides(table *schema.Table, column string) bool {
	byLength := func(rule LengthRule) bool { return o.covers(rule.Columns, table, column) }
	return !o.lists(table, column) || slices.ContainsFunc(o.Columns.Masks, byLength) || slices.ContainsFunc(o.Columns.Truncations, byLength) ||
		slices.ContainsFunc(o.Columns.Hashes, func(rule HashRule) bool { return o.covers(rule.Columns, table, column) })
}

func (p *Plan) covers(rule java.Patterns, position int) bool {
	return p.builder.options.covers(rule, p.table, p.table.Columns[position].Name)
}

func (p *Plan) lists(position int) bool {
	return p.builder.options.lists(p.table, p.table.Columns[position].Name)
}
