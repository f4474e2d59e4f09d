package pgtypes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

const maxDimensions = 6 // PostgreSQL's limit

var errNullElement = unfit("the array holds a NULL, which Debezium's schema for its type does not allow", "")

func isArray(t *schema.ColumnType) bool { return t.Kind == schema.KindArray }

func (o *Options) arrayForm(elementType *schema.ColumnType, modifier int32, dimensions int) (f form, published bool) {
	element, published := o.elementForm(elementType, modifier)
	if !published {
		return form{}, false
	}
	dimensions = min(max(dimensions, 1), maxDimensions)
	if o.DebeziumShape {
		dimensions = 1
	}
	reader := arrayReader{
		element: element.convert, nullable: element.schema.Optional,
		delimiter: cmp.Or(elementType.Delimiter, ','), dimensions: dimensions,
		fixedDimensions: o.FixedDimensions || o.Flink, requiredElements: o.RequiredElements || o.DebeziumLosses,
	}
	s := element.schema
	for level := range dimensions {
		s = &schema.Schema{Type: schema.Array, Items: s, Optional: level < dimensions-1}
	}
	return form{schema: s, zero: "{}", convert: reader.convert}, true
}

// elementForm returns the form of an array's elements, Optional if they may be NULL.
func (o *Options) elementForm(t *schema.ColumnType, modifier int32) (f form, published bool) {
	if o.DebeziumShape && omittedAsElement(t.OID) {
		return form{}, false
	}
	// To Debezium a domain is an unknown type when it is an element.
	domain := t.Kind == schema.KindDomain
	if !o.DebeziumShape && o.Unknown != UnknownBinary {
		t, modifier = beneathDomains(t, modifier)
	}
	if isArray(t) {
		f, published = o.arrayForm(t.Element, modifier, 1)
	} else {
		f, published = o.scalarForm(t, modifier)
	}
	if !published {
		if f, published = o.unknownForm(); published {
			f.schema.Optional = o.Unknown == UnknownText
		}
		return f, published
	}
	f.schema.Optional = f.schema.Optional || domain || !requiredAsElement(t)
	return f, true
}

// omittedAsElement lists the types whose arrays Debezium never publishes.
func omittedAsElement(oid uint32) bool {
	switch oid {
	case moneyOID, pgtype.IntervalOID, pgtype.NameOID, pgtype.VarbitOID, pgtype.XMLOID, pgtype.PointOID, refcursorOID:
		return true
	}
	return false
}

// requiredAsElement lists the types whose arrays may hold no NULL in Debezium's schemas.
func requiredAsElement(t *schema.ColumnType) bool {
	switch t.Name {
	case "tsvector", "isbn", "vector", "halfvec", "sparsevec":
		return true
	}
	return t.Kind == schema.KindEnum
}

type arrayReader struct {
	element    Converter
	nullable   bool
	delimiter  byte
	dimensions int // as in the schema

	fixedDimensions, requiredElements bool
}

func (r *arrayReader) convert(text []byte, arena *schema.Arena) (schema.Value, error) {
	if len(text) > 0 && text[0] == '[' { // bounds that do not start at 1
		_, text, _ = bytes.Cut(text, []byte("="))
	}
	// An element that starts with a brace is quoted, so the braces at the start count the dimensions.
	dimensions := 0
	for dimensions < len(text) && text[dimensions] == '{' {
		dimensions++
	}
	var how schema.Irregularity
	switch {
	case dimensions == r.dimensions || string(text) == "{}":
	case dimensions == 0 || dimensions > maxDimensions:
		return schema.Value{}, errMalformed
	case r.fixedDimensions:
		return schema.Value{}, unfit(fmt.Sprintf("the array is %d-dimensional, but its schema, which is fixed for Avro and Flink, is %d-dimensional", dimensions, r.dimensions), "")
	default:
		how.ExtraDimensions = int8(dimensions - r.dimensions)
	}
	value, rest, err := r.cut(text, dimensions, arena)
	if err != nil && !r.requiredElements && errors.Is(err, errNullElement) {
		nullable := *r
		nullable.nullable, how.Nulls = true, true
		value, rest, err = nullable.cut(text, dimensions, arena)
	}
	switch {
	case err != nil:
		return schema.Value{}, err
	case len(rest) > 0:
		return schema.Value{}, errMalformed
	}
	return schema.IrregularValue(value.Items(), how), nil
}

// cut reads the array of the given depth that text starts with.
func (r *arrayReader) cut(text []byte, depth int, arena *schema.Arena) (value schema.Value, rest []byte, err error) {
	count, ok := r.count(text)
	if !ok {
		return schema.Value{}, nil, errMalformed
	}
	if count == 0 {
		return schema.ItemsValue(nil), text[len("{}"):], nil
	}
	items := arena.Values(count)
	for i := range items {
		// Each item follows a brace or a delimiter.
		if len(text) < 2 {
			return schema.Value{}, nil, errMalformed
		}
		switch text = text[1:]; {
		case text[0] == '{' != (depth > 1):
			err = errMalformed
		case depth > 1:
			items[i], text, err = r.cut(text, depth-1, arena)
		default:
			items[i], text, err = r.cutElement(text, arena)
		}
		if err != nil {
			return schema.Value{}, nil, err
		}
	}
	if len(text) == 0 || text[0] != '}' {
		return schema.Value{}, nil, errMalformed
	}
	return schema.ItemsValue(items), text[1:], nil
}

// count returns the number of items at the outer level of the array that text starts with.
func (r *arrayReader) count(text []byte) (items int, ok bool) {
	if len(text) < 2 || text[0] != '{' {
		return 0, false
	}
	if text[1] == '}' {
		return 0, true
	}
	for i, level := 1, 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			length, _ := skipQuoted(text[i:])
			if length == 0 {
				return 0, false
			}
			i += length - 1
		case '{':
			level++
		case '}':
			if level--; level == 0 {
				return items + 1, true
			}
		case r.delimiter:
			if level == 1 {
				items++
			}
		}
	}
	return 0, false
}

func (r *arrayReader) cutElement(text []byte, arena *schema.Arena) (value schema.Value, rest []byte, err error) {
	if text[0] == '"' {
		content, rest, ok := cutQuoted(text, arena)
		if !ok {
			return schema.Value{}, nil, errMalformed
		}
		value, err = r.element(content, arena)
		return value, rest, err
	}
	end := 0
	for end < len(text) && text[end] != r.delimiter && text[end] != '}' {
		end++
	}
	if string(text[:end]) != "NULL" {
		value, err = r.element(text[:end], arena)
	} else if !r.nullable {
		err = errNullElement
	}
	return value, text[end:], err
}
