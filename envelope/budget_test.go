package envelope_test

import (
	"fmt"
	"testing"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

func TestManyTablesFitABudgetThatManyShapesOfOneExceed(t *testing.T) {
	row := &schema.Schema{Type: schema.Struct}
	for i := range 100 {
		row.Fields = append(row.Fields, schema.Field{Name: fmt.Sprint("column_", i), Schema: schema.Optional(schema.String)})
	}
	shape := envelope.Shape{Value: &schema.Schema{Type: schema.Struct, Fields: []schema.Field{{Name: "before", Schema: row}, {Name: "after", Schema: row}}}}
	columns := make([]schema.Column, len(row.Fields))
	var many, one envelope.Budget
	for i := range 5000 {
		many.Spend(&schema.Table{ID: schema.TableID{Name: fmt.Sprint(i)}, Columns: columns}, 4*shape.PlanBytes())
		one.Spend(&schema.Table{Columns: columns}, shape.PlanBytes())
	}
	if many.Exceeded() || !one.Exceeded() {
		t.Errorf("exceeded by many tables: %v; by one: %v", many.Exceeded(), one.Exceeded())
	}
}
