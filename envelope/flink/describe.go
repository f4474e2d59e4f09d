package flink

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Describe calls visit with each of a table's outputs and a record of it, which it finds by sending
// an empty row the way of the real ones. Its errors are those that the first real row would meet.
func (o *Options) Describe(table *schema.Table, visit func(*Output, *envelope.Record) error) error {
	nullable, records := *table, *o.Records
	nullable.Columns, records.Skipped = slices.Clone(table.Columns), nil
	for i := range nullable.Columns {
		nullable.Columns[i].NotNull = false
	}
	plan, err := envelope.NewBuilder(&records, func(record *envelope.Record) error {
		outputs, err := o.outputs(record.Shape, record.Topic, nil)
		for i := 0; i < len(outputs) && err == nil; i++ {
			err = cmp.Or(outputs[i].softDeleteFault(),
				outputs[i].emit(record, new(schema.Arena), func(made *envelope.Record) error { return visit(outputs[i], made) }))
		}
		return err
	}).Plan(&nullable)
	if err != nil {
		return err
	}
	return plan.Emit(&envelope.Change{Op: envelope.Create, After: make(schema.Row, len(table.Columns))})
}

// IdleRules names the transforms, queries and routes that match none of the tables.
func (o *Options) IdleRules(tables []schema.TableID) (idle []string) {
	check := func(kind string, position int, matches func(schema.TableID) bool) {
		if !slices.ContainsFunc(tables, matches) {
			idle = append(idle, fmt.Sprintf("%s %d", kind, position+1))
		}
	}
	for i, rule := range o.Transforms {
		check("transform", i, func(id schema.TableID) bool { return rule.Tables.Match(id.String()) })
	}
	for i, rule := range o.Queries {
		check("query", i, func(id schema.TableID) bool { return rule.Tables.Match(id.String()) })
	}
	for i, route := range o.Routes {
		check("route", i, func(id schema.TableID) bool { return route.Source.Matches(o.tableID(id).String()) })
	}
	return idle
}

// Bypassed reports whether a transform projects the rows under their name as a partition's parent, and none under their own.
func (o *Options) Bypassed(parent, own schema.TableID) bool {
	return len(o.Queries) == 0 && o.rules(parent)[0].Projection != nil && o.rules(own)[0].Tables == nil
}
