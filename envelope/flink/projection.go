package flink

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/flinksql"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// Names that a projection has for metadata, even where a column has the plain one.
const (
	CommitTimeName = "__op_ts__"
	RowKindName    = "__data_event_type__"
	TableName      = "__table_name__"
	SchemaName     = "__schema_name__"
	DatabaseName   = "__database_name__"
	namespaceName  = "__namespace_name__"
)

// MetadataNames maps Flink's metadata keys to those names.
var MetadataNames = map[string]string{
	"op_ts": CommitTimeName, "row_kind": RowKindName, "table_name": TableName, "schema_name": SchemaName, "database_name": DatabaseName,
}

// An origin says where a column's value is found.
type origin uint8

const (
	fromRow origin = iota
	fromConstant
	fromCommitTime
	fromRowKind
)

// Column is a field of a projected row.
type Column struct {
	Name string
	Type flinksql.Type

	schema   *schema.Schema
	origin   origin
	index    int    // in the row, or in the key
	field    string // the name of that field
	constant schema.Value
	convert  conversion // nil for none
}

// A projection is the rows and keys that one rule makes of one shape.
type projection struct {
	Table   *schema.Table
	Columns []Column
	Key     []Column // empty for none

	// keyInRow is set when Key is read from the row, and not from the record's key.
	keyInRow bool
	// untracked names a column of Key that a delete does not carry.
	untracked string
}

var (
	stringType = flinksql.Type{Name: "STRING"}
	bigintType = flinksql.Type{Name: "BIGINT"}
)

func (o *Options) project(shape *envelope.Shape, id TableID, rule Rule) (projection, error) {
	available, err := o.columnsOf(shape.Table, shape.Value.Fields[shape.Value.FieldIndex("after")].Schema)
	if err != nil {
		return projection{}, err
	}
	p := projection{Table: shape.Table}
	terms := rule.Projection
	if terms == nil {
		terms = flinksql.Projection{{Kind: flinksql.AllColumns}}
	}
	for position, term := range terms {
		columns := available
		if term.Kind != flinksql.AllColumns {
			column, err := o.evaluate(term, available, id)
			if err != nil {
				return p, err
			}
			column.Name = cmp.Or(term.Name, "EXPR$"+strconv.Itoa(position))
			columns = []Column{column}
		}
		for _, column := range columns {
			p.put(o.finish(column, cmp.Or(rule.Format, o.Format)))
		}
	}
	if rule.Key != nil {
		return p, p.chooseKey(rule.Key, o.Records.FieldNames)
	}
	if shape.Key != nil {
		p.inheritKey(shape.Key)
	}
	return p, nil
}

// put adds a column, or replaces the one of its name.
func (p *projection) put(column Column) {
	if i := slices.IndexFunc(p.Columns, func(c Column) bool { return c.Name == column.Name }); i >= 0 {
		p.Columns[i] = column
	} else {
		p.Columns = append(p.Columns, column)
	}
}

// columnsOf gives the fields of a row their Flink types.
func (o *Options) columnsOf(table *schema.Table, row *schema.Schema) ([]Column, error) {
	types := o.Records.Types
	types.Flink = true
	columns := make([]Column, len(row.Fields))
	for i, field := range row.Fields {
		columns[i] = Column{Name: field.Name, Type: stringType, schema: field.Schema, index: i, field: field.Name}
		source := sourceColumn(table, field.Name, o.Records.FieldNames)
		if source == nil || o.rewritesAsText(table.ID.String()+"."+source.Name) && field.Schema.Type == schema.String {
			continue
		}
		var err error
		if columns[i].Type, err = flinksql.ParseType(cmp.Or(pgtypes.FlinkType(source, &types), "STRING")); err != nil {
			return nil, fmt.Errorf("column %s has no Flink type: %w", source.Name, err)
		}
	}
	return columns, nil
}

func (o *Options) rewritesAsText(column string) bool {
	rules := &o.Records.Columns
	return rules.AsText.Match(column) ||
		slices.ContainsFunc(rules.Masks, func(rule envelope.LengthRule) bool { return rule.Columns.Match(column) }) ||
		slices.ContainsFunc(rules.Hashes, func(rule envelope.HashRule) bool { return rule.Columns.Match(column) })
}

func sourceColumn(table *schema.Table, field string, names envelope.Adjustment) *schema.Column {
	for i := range table.Columns {
		if names.FieldName(table.Columns[i].Name) == field {
			return &table.Columns[i]
		}
	}
	return nil
}

func findColumn(columns []Column, name string) int {
	return flinksql.Find(name, len(columns), func(i int) string { return columns[i].Name })
}

func (o *Options) evaluate(term flinksql.Term, available []Column, id TableID) (column Column, err error) {
	switch term.Kind {
	case flinksql.StringConstant:
		column = textConstant(term.Text)
	case flinksql.BooleanConstant:
		column = constant(flinksql.Type{Name: "BOOLEAN"}, schema.Boolean, schema.BoolValue(term.Text == "TRUE"))
	case flinksql.IntegerConstant:
		number, _ := strconv.ParseInt(term.Text, 10, 64) // the parser has checked it
		column = constant(bigintType, schema.Int64, schema.IntValue(number))
	default:
		if i := findColumn(available, term.Text); i >= 0 {
			column = available[i]
		} else if column, err = o.metadata(term.Text, id); err != nil {
			return column, err
		}
	}
	for _, target := range term.Casts {
		if column, err = o.cast(column, target); err != nil {
			return column, fmt.Errorf("column %s: %w", cmp.Or(term.Name, term.Text), err)
		}
	}
	return column, nil
}

func (o *Options) metadata(name string, id TableID) (Column, error) {
	switch cmp.Or(MetadataNames[strings.ToLower(name)], strings.ToLower(name)) {
	case CommitTimeName:
		return Column{Type: bigintType, schema: schema.Optional(schema.Int64), origin: fromCommitTime}, nil
	case RowKindName:
		return Column{Type: stringType, schema: schema.Optional(schema.String), origin: fromRowKind}, nil
	case TableName:
		return textConstant(id.Table), nil
	case SchemaName:
		return textConstant(id.Schema), nil
	case DatabaseName:
		return textConstant(o.Records.Database), nil
	case namespaceName:
		return textConstant(id.Namespace), nil
	}
	return Column{}, fmt.Errorf("the job selects %s, which is neither a published column nor metadata: correct or remove it", name)
}

func constant(t flinksql.Type, physical schema.Type, value schema.Value) Column {
	return Column{Type: t, schema: schema.Optional(physical), origin: fromConstant, constant: value}
}

func textConstant(text string) Column {
	return constant(stringType, schema.String, schema.StringValue(text))
}

// inheritKey keeps the table's key if all of it is projected. What the job left out stays out.
func (p *projection) inheritKey(key *schema.Schema) {
	for position, field := range key.Fields {
		i := slices.IndexFunc(p.Columns, func(c Column) bool { return c.origin == fromRow && c.field == field.Name })
		if i < 0 {
			p.Key = nil
			return
		}
		p.Key = append(p.Key, p.Columns[i])
		p.Key[position].index = position
	}
}

func (p *projection) chooseKey(names []string, adjustment envelope.Adjustment) error {
	p.keyInRow = true
	for _, name := range names {
		i := findColumn(p.Columns, name)
		if i < 0 {
			return fmt.Errorf("the job's key names %s, which is not among its columns: select it, or change the key", name)
		}
		p.Key = append(p.Key, p.Columns[i])
	}
	p.untracked = p.firstUnlogged(p.Key, adjustment)
	return nil
}

// firstUnlogged names a column whose old value a delete does not carry, if there is one.
func (p *projection) firstUnlogged(columns []Column, adjustment envelope.Adjustment) string {
	for _, column := range columns {
		if source := sourceColumn(p.Table, column.field, adjustment); source != nil && !source.InIdentity && p.Table.Identity != schema.IdentityFull {
			return source.Name
		}
	}
	return ""
}

// structOf returns the schema of columns, under the name of the schema that they came from.
func structOf(name string, columns []Column) *schema.Schema {
	s := &schema.Schema{Type: schema.Struct, Name: name, Optional: true}
	for _, column := range columns {
		s.Fields = append(s.Fields, schema.Field{Name: column.Name, Schema: column.schema})
	}
	return s
}
