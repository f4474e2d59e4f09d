package script

import (
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/connecttext"
	"github.com/walfeed/walfeed/schema"
)

// A datum is a value of a record with its schema. As a value of an expression it is a struct, a map or bytes.
type datum struct {
	schema *schema.Schema
	value  *schema.Value
}

// headers is the variable header.
type headers struct{ record *envelope.Record }

// A header is one of them.
type header datum

// unpack returns the datum as a value of an expression.
func (at datum) unpack() any {
	if at.value.IsNull() {
		return nil
	}
	switch s := at.schema; s.Type {
	case schema.Boolean:
		return at.value.Bool()
	case schema.Int8, schema.Int16, schema.Int32, schema.Int64:
		return at.value.Int()
	case schema.Float32, schema.Float64:
		return at.value.Float()
	case schema.String:
		return string(at.value.Bytes())
	case schema.Array:
		s = s.Of(at.value)
		list := make([]any, len(at.value.Items()))
		for i := range list {
			list[i] = datum{s.Items, &at.value.Items()[i]}.unpack()
		}
		return list
	}
	if at.schema.Name == schema.DecimalName {
		return parseDecimal(at.text())
	}
	return at
}

func (at datum) text() string { return string(connecttext.AppendString(nil, at.schema, at.value)) }

// orNil keeps a missing schema from becoming a value that is not null.
func orNil(s *schema.Schema) any {
	if s == nil {
		return nil
	}
	return s
}

// property returns a named part of anything but a struct. Of null it is null.
func property(owner any, name string) (any, error) {
	if value, _, isMap := lookUp(owner, name); isMap || owner == nil {
		return value, nil
	}
	switch o := owner.(type) {
	case header:
		switch name {
		case "value":
			return datum(o).unpack(), nil
		case "schema":
			return o.schema, nil
		}
	case *schema.Schema:
		if name == "name" && o.Name == "" {
			return nil, nil
		} else if name == "name" {
			return o.Name, nil
		}
	}
	if n, ok := length(owner); ok && name == "length" {
		return n, nil
	}
	return nil, fmt.Errorf("%s has no property %q", kind(owner), name)
}

// lookUp finds a name among the headers, of which the last counts, or in a map.
func lookUp(owner any, name string) (value any, found, isMap bool) {
	switch o := owner.(type) {
	case headers:
		for i, h := range slices.Backward(o.record.Shape.Headers) {
			if h.Name == name {
				return header{h.Schema, &o.record.Headers[i]}, true, true
			}
		}
		return nil, false, true
	case datum:
		if o.schema.Type != schema.Map {
			break
		}
		for entry := range slices.Chunk(o.value.Items(), 2) {
			if o.schema.Keys.Type == schema.String && string(entry[0].Bytes()) == name {
				return datum{o.schema.Values, &entry[1]}.unpack(), true, true
			}
		}
		return nil, false, true
	}
	return nil, false, false
}

// length counts a string's UTF-16 units, or the entries of an array, a map or the headers.
func length(value any) (n int64, ok bool) {
	switch v := value.(type) {
	case string:
		for _, r := range v {
			n += int64(utf16.RuneLen(r))
		}
		return n, true
	case []any:
		return int64(len(v)), true
	case headers:
		return int64(len(v.record.Headers)), true
	case datum:
		return int64(len(v.value.Items()) / 2), v.schema.Type == schema.Map
	}
	return 0, false
}

// kind names a value's type for an error.
func kind(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case int64, float64, decimal:
		return "a number"
	case []any:
		return "an array"
	case datum:
		return "a value of type " + v.schema.Type.String()
	case *schema.Schema, schema.Field:
		return "a schema"
	}
	return "a header"
}
