// Package pgtypes maps PostgreSQL's types to Connect's as Debezium does, and
// converts values from the text that PostgreSQL prints under SessionSettings.
package pgtypes

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

// Converter turns a value's text into a Connect value, which may borrow from
// text and from arena. Its errors never quote the value. It is safe for
// concurrent use.
type Converter func(text []byte, arena *schema.Arena) (schema.Value, error)

// Mapping is how one column is published.
type Mapping struct {
	Schema  *schema.Schema
	Convert Converter
	// Filler stands in an old row for a column that PostgreSQL did not log. It
	// is null for a nullable column.
	Filler schema.Value
	// Placeholder stands for an unchanged TOAST value. It is null where the
	// schema has no room for one.
	Placeholder schema.Value
}

// ErrUnfit marks a valid PostgreSQL value that its column's schema cannot hold.
var ErrUnfit = errors.New("the value does not fit the column's schema")

var errMalformed = errors.New("the value is not in the form that PostgreSQL prints for its type: name the column in column.as.text.list to publish it as it is")

// unfit describes an ErrUnfit. setting, if not empty, is one that would make room.
func unfit(reason, setting string) error {
	if setting != "" {
		setting = "set " + setting + ", or "
	}
	return fmt.Errorf("%w: %s; %sname the column in column.as.text.list", ErrUnfit, reason, setting)
}

// form is how a type is published, whatever the column.
type form struct {
	schema  *schema.Schema // belongs to this form alone
	convert Converter
	zero    string       // text of the value that fills in for a missing one
	filler  schema.Value // overrides zero
}

// Map decides how a column is published, if at all.
func Map(column *schema.Column, options *Options) (mapping Mapping, published bool) {
	root, modifier := Root(column)
	var f form
	if isArray(root) {
		f, published = options.arrayForm(root.Element, modifier, declaredDimensions(column))
	} else if f, published = options.scalarForm(root, modifier); !published {
		f, published = options.unknownForm()
	}
	if !published {
		return Mapping{}, false
	}
	f.schema.Default = f.defaultValue(column)
	mapping = f.mapping(column, options.placeholder(root, f.schema))
	mapping.setReaderDefault(column, f.constantDefault)
	return mapping, true
}

// MapText publishes a column of any type as PostgreSQL's text.
func MapText(column *schema.Column, options *Options) Mapping {
	f := textForm("")
	mapping := f.mapping(column, schema.BytesValue(options.placeholderBytes()))
	// Masks use this mapping too, and the true default is the value of many rows.
	mapping.setReaderDefault(column, func(*schema.Column) schema.Value { return schema.Value{} })
	return mapping
}

// Root returns the type beneath a column's domains, and the modifier in force.
func Root(column *schema.Column) (root *schema.ColumnType, modifier int32) {
	return beneathDomains(column.Type, column.Modifier)
}

func declaredDimensions(column *schema.Column) int {
	dimensions := column.Dimensions
	for t := column.Type; t.Kind == schema.KindDomain; t = t.Base {
		dimensions = max(dimensions, t.Dimensions)
	}
	return dimensions
}

func beneathDomains(t *schema.ColumnType, modifier int32) (*schema.ColumnType, int32) {
	for t.Kind == schema.KindDomain {
		if modifier < 0 {
			modifier = t.BaseModifier
		}
		t = t.Base
	}
	return t, modifier
}

func (f *form) mapping(column *schema.Column, placeholder schema.Value) Mapping {
	mapping := Mapping{Schema: f.schema, Convert: f.convert, Placeholder: placeholder}
	if !column.NotNull {
		f.schema.Optional = true
		return mapping
	}
	switch {
	case !f.schema.Default.IsNull():
		mapping.Filler = f.schema.Default
	case !f.filler.IsNull():
		mapping.Filler = f.filler
	default:
		mapping.Filler = f.constant(f.zero)
	}
	return mapping
}

// constant converts text into a value that owns its memory, or null.
func (f *form) constant(text string) schema.Value {
	value, err := f.convert([]byte(text), new(schema.Arena))
	if err != nil {
		return schema.Value{}
	}
	return value
}

// scalarForm returns the form of a type that is neither an array nor a domain.
func (o *Options) scalarForm(t *schema.ColumnType, modifier int32) (f form, known bool) {
	if o.Flink {
		if f, known = o.flinkForm(t, modifier); known {
			return f, true
		}
	}
	switch t.OID {
	case pgtype.BoolOID:
		return boolForm(), true
	case pgtype.Int2OID:
		return integerForm(schema.Int16), true
	case pgtype.Int4OID:
		return integerForm(schema.Int32), true
	case pgtype.Int8OID, pgtype.OIDOID:
		return integerForm(schema.Int64), true
	case pgtype.Float4OID:
		return floatForm(schema.Float32), true
	case pgtype.Float8OID:
		return doubleForm(), true
	case pgtype.NumericOID:
		return o.numericForm(modifier), true
	case moneyOID:
		return o.moneyForm(t.MoneyScale), true
	case pgtype.BitOID, pgtype.VarbitOID:
		return bitsForm(modifier), true
	case pgtype.ByteaOID:
		return o.Binary.byteaForm(), true
	case pgtype.DateOID:
		return o.Time.dateForm(), true
	case pgtype.TimeOID:
		return o.Time.timeForm(fractionDigits(modifier)), true
	case pgtype.TimetzOID:
		return o.Time.zonedTimeForm(fractionDigits(modifier)), true
	case pgtype.TimestampOID:
		return o.Time.timestampForm(fractionDigits(modifier)), true
	case pgtype.TimestamptzOID:
		return o.Time.zonedTimestampForm(fractionDigits(modifier)), true
	case pgtype.IntervalOID:
		return o.intervalForm(modifier), true
	}
	if f, known = stringForm(t); known {
		return f, true
	}
	if f, known = geometricForm(t.OID); known {
		return f, true
	}
	return o.extensionForm(t)
}

// extensionForm knows types by name, since their OIDs differ between databases.
func (o *Options) extensionForm(t *schema.ColumnType) (f form, known bool) {
	if t.Kind != schema.KindBase {
		return form{}, false
	}
	switch t.Name {
	case "citext", "isbn":
		return textForm(""), true
	case "ltree":
		return textForm("data.Ltree"), true
	case "hstore":
		return o.Hstore.form(), true
	case "geometry":
		return postgisForm(geometrySchema()), true
	case "geography":
		return postgisForm(geographySchema()), true
	case "vector":
		return vectorForm("data.DoubleVector", schema.Float64), true
	case "halfvec":
		return vectorForm("data.FloatVector", schema.Float32), true
	case "sparsevec":
		return sparseVectorForm(), true
	}
	return form{}, false
}

func (o *Options) unknownForm() (f form, published bool) {
	if o.Unknown != UnknownBinary {
		return textForm(""), o.Unknown == UnknownText
	}
	mode := o.Binary
	return form{schema: mode.Schema(), convert: func(text []byte, arena *schema.Arena) (schema.Value, error) {
		return mode.Value(text, arena), nil
	}}, true
}

// logical returns one of Debezium's named schemas; name lacks their common prefix.
func logical(t schema.Type, name string, fields ...schema.Field) *schema.Schema {
	return &schema.Schema{Type: t, Name: "io.debezium." + name, Version: 1, Fields: fields}
}

// connectLogical returns one of Connect's own named schemas.
func connectLogical(t schema.Type, name string) *schema.Schema {
	return &schema.Schema{Type: t, Name: name, Version: 1}
}

func required(name string, t schema.Type) schema.Field {
	return schema.Field{Name: name, Schema: schema.Required(t)}
}

func optional(name string, t schema.Type) schema.Field {
	return schema.Field{Name: name, Schema: schema.Optional(t)}
}

// record returns a struct of the given fields.
func record(arena *schema.Arena, fields ...schema.Value) schema.Value {
	items := arena.Values(len(fields))
	copy(items, fields)
	return schema.ItemsValue(items)
}
