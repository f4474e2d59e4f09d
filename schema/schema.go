// Package schema describes data: Kafka Connect's types and values, and
// PostgreSQL's tables. It does no I/O.
package schema

import "slices"

// Type is one of Kafka Connect's physical types.
type Type uint8

// Connect's types.
const (
	Boolean Type = iota + 1
	Int8
	Int16
	Int32
	Int64
	Float32
	Float64
	String
	Bytes
	Array
	Map
	Struct
)

var typeNames = [...]string{"invalid", "boolean", "int8", "int16", "int32", "int64", "float32", "float64", "string", "bytes", "array", "map", "struct"}

func (t Type) String() string { return typeNames[t] }

// Connect's own logical types, which converters and transforms treat specially.
const (
	DecimalName   = "org.apache.kafka.connect.data.Decimal"   // Bytes: the unscaled value, big-endian two's complement
	DateName      = "org.apache.kafka.connect.data.Date"      // Int32: days since 1970
	TimeName      = "org.apache.kafka.connect.data.Time"      // Int32: milliseconds since midnight
	TimestampName = "org.apache.kafka.connect.data.Timestamp" // Int64: milliseconds since 1970
)

// Schema is a Connect schema. It is never changed once shared, so plans can be
// cached by its address.
type Schema struct {
	Type       Type
	Optional   bool
	Name       string
	Version    int // 0 when unset
	Doc        string
	Parameters []Parameter // ordered, because converters write them in order
	Default    Value       // null when unset
	// ReaderDefault is what a reader takes for a required field without a Default in the records
	// that were written before the field was added. Only Avro has a place for it.
	ReaderDefault Value

	Fields []Field // of a Struct
	Items  *Schema // of an Array
	Keys   *Schema // of a Map
	Values *Schema // of a Map
}

// Parameter is a named annotation of a schema.
type Parameter struct{ Name, Value string }

// Field is a member of a struct.
type Field struct {
	Name   string
	Schema *Schema
}

// Required returns a plain schema that does not allow null.
func Required(t Type) *Schema { return &Schema{Type: t} }

// Optional returns a plain schema that allows null.
func Optional(t Type) *Schema { return &Schema{Type: t, Optional: true} }

// Clone returns a copy whose own parameters and field list may be changed.
func (s *Schema) Clone() *Schema {
	clone := *s
	clone.Parameters = slices.Clone(s.Parameters)
	clone.Fields = slices.Clone(s.Fields)
	return &clone
}

// FieldIndex returns the position of the named field, or -1.
func (s *Schema) FieldIndex(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}

// Parameter returns the value of the named parameter.
func (s *Schema) Parameter(name string) (value string, found bool) {
	for _, p := range s.Parameters {
		if p.Name == name {
			return p.Value, true
		}
	}
	return "", false
}
