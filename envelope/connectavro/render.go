package connectavro

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

const (
	converterNamespace = "io.confluent.connect.avro."
	defaultPrecision   = "64"
)

var primitives = map[schema.Type]string{
	schema.Boolean: "boolean", schema.Int8: "int", schema.Int16: "int", schema.Int32: "int", schema.Int64: "long",
	schema.Float32: "float", schema.Float64: "double", schema.String: "string", schema.Bytes: "bytes",
}

var logicalTypes = map[string]string{
	schema.DecimalName: "decimal", schema.DateName: "date", schema.TimeName: "time-millis", schema.TimestampName: "timestamp-millis",
}

// renderer writes one schema's text as Avro for Java prints it. A registry
// knows a schema by its text, and a key's bytes hold the id, so even the order
// of properties must be the same.
type renderer struct {
	*Options
	out     strings.Builder
	defined map[string]bool
	// unnamed holds the structs without a name by their outline, and numbers those that differ.
	unnamed      map[uint64][]numberedStruct
	unnamedCount int
	outlines     outlines
	// valueFirst holds the optional items whose union must start with the value, for the sake of a reader's default.
	valueFirst         map[*schema.Schema]bool
	withReaderDefaults bool
	err                error
}

type numberedStruct struct {
	schema *schema.Schema
	number int
}

// render returns the Avro text of s, and its full name if it is a record.
func (o *Options) render(s *schema.Schema, withReaderDefaults bool) (text, record string, err error) {
	r := &renderer{
		Options: o, withReaderDefaults: withReaderDefaults, defined: map[string]bool{},
		unnamed: map[uint64][]numberedStruct{}, outlines: outlines{}, valueFirst: map[*schema.Schema]bool{},
	}
	r.union(s, "")
	if s.Type == schema.Struct {
		record = r.recordName(s)
	}
	return r.out.String(), record, r.err
}

func (r *renderer) write(texts ...string) {
	for _, text := range texts {
		r.out.WriteString(text)
	}
}

// closeObject writes an object's last members and its end.
func (r *renderer) closeObject(members []string) {
	for _, text := range members {
		r.write(",", text)
	}
	r.write("}")
}

func quote(text string) string { return string(java.AppendJSONString(nil, []byte(text))) }

func member(name, value string) string { return quote(name) + ":" + value }

func object(members ...string) string { return "{" + strings.Join(members, ",") + "}" }

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

// defaultComesFirst reports whether an optional schema's null is the second
// branch of its union, since Avro takes a default from the first.
func defaultComesFirst(s *schema.Schema) bool { return !s.Default.IsNull() && s.Type != schema.Struct }

// union renders s, within the given namespace, as a union with null if it is optional.
func (r *renderer) union(s *schema.Schema, namespace string) {
	before, after := `["null",`, "]"
	if !s.Optional {
		before, after = "", ""
	} else if defaultComesFirst(s) || r.valueFirst[s] {
		before, after = "[", `,"null"]`
	}
	r.write(before)
	r.bare(s, namespace)
	r.write(after)
}

func isAvroMap(s *schema.Schema) bool { return s.Keys.Type == schema.String && !s.Keys.Optional }

// entryFields are those of the record that stands for an entry of any other map.
func entryFields(s *schema.Schema) []schema.Field {
	return []schema.Field{{Name: "key", Schema: s.Keys}, {Name: "value", Schema: s.Values}}
}

func (r *renderer) bare(s *schema.Schema, namespace string) {
	const arrayOf = `{"type":"array","items":`
	properties := r.properties(s)
	switch {
	case s.Type == schema.Struct:
		r.record(r.recordName(s), namespace, s.Fields, properties)
		return
	case s.Type == schema.Array:
		r.write(arrayOf)
		r.union(s.Items, namespace)
	case s.Type == schema.Map && isAvroMap(s):
		r.write(`{"type":"map","values":`)
		r.union(s.Values, namespace)
	case s.Type == schema.Map && s.Name == "":
		r.write(arrayOf)
		r.record(converterNamespace+"MapEntry", namespace, entryFields(s), nil)
	case s.Type == schema.Map:
		r.write(arrayOf)
		r.record(r.recordName(s), namespace, entryFields(s), []string{`"connect.internal.type":"MapEntry"`})
	case len(properties) == 0:
		r.write(quote(primitives[s.Type]))
		return
	default:
		r.write(`{"type":`, quote(primitives[s.Type]))
	}
	r.closeObject(properties)
}

// recordName numbers the structs that have no name; equal ones share a number.
func (r *renderer) recordName(s *schema.Schema) string {
	if s.Name != "" {
		name, err := r.fullName(s.Name)
		r.err = cmp.Or(r.err, err)
		return name
	}
	required := *s
	required.Optional = false
	outline := r.outlines.of(s)
	alike := r.unnamed[outline]
	i := slices.IndexFunc(alike, func(other numberedStruct) bool { return reflect.DeepEqual(other.schema, &required) })
	if i < 0 {
		r.unnamedCount++
		i, alike = len(alike), append(alike, numberedStruct{&required, r.unnamedCount})
		r.unnamed[outline] = alike
	}
	if alike[i].number == 1 {
		return converterNamespace + "ConnectDefault"
	}
	return converterNamespace + "ConnectDefault" + strconv.Itoa(alike[i].number)
}

// record defines a record where it first appears, and later only names it.
func (r *renderer) record(fullName, enclosing string, fields []schema.Field, properties []string) {
	namespace, name := splitName(fullName)
	if r.defined[fullName] {
		if namespace != enclosing {
			name = fullName
		}
		r.write(quote(name))
		return
	}
	r.defined[fullName] = true
	r.write(`{"type":"record","name":`, quote(name))
	if namespace != enclosing {
		r.write(`,"namespace":`, quote(namespace))
	}
	r.write(`,"fields":[`)
	for i, field := range fields {
		if i > 0 {
			r.write(",")
		}
		r.field(field, namespace)
	}
	r.write("]")
	r.closeObject(properties)
}

func (r *renderer) field(field schema.Field, namespace string) {
	name, s := r.scrub(field.Name), field.Schema
	if r.err == nil && !isName(name) {
		r.err = fmt.Errorf("the field %q has no valid name in Avro: rename it, or set the converter's scrub.invalid.names=true", field.Name)
	}
	var fallback []string
	switch {
	case defaultComesFirst(s) || !s.Optional && !s.Default.IsNull():
		fallback = []string{member("default", r.literal(s, &s.Default))}
	case s.Optional && s.Default.IsNull():
		fallback = []string{`"default":null`}
	case r.withReaderDefaults && !s.Optional && !s.ReaderDefault.IsNull():
		value := r.readerDefault(s, s.ReaderDefault)
		fallback = []string{member("default", r.literal(s, &value))}
	}
	r.write(`{"name":`, quote(name), `,"type":`)
	r.union(s, namespace)
	r.closeObject(fallback)
}

func (r *renderer) properties(s *schema.Schema) (members []string) {
	if s.Name == schema.DecimalName {
		scale, err := s.DecimalScale()
		r.err = cmp.Or(r.err, err)
		precision, _ := s.Parameter("connect.decimal.precision")
		members = append(members, member("scale", strconv.Itoa(scale)), member("precision", cmp.Or(precision, defaultPrecision)))
	}
	if !r.NoMetadata {
		members = append(members, r.metadata(s)...)
	}
	if logical := logicalTypes[s.Name]; logical != "" {
		members = append(members, member("logicalType", quote(logical)))
	}
	return members
}

func (r *renderer) metadata(s *schema.Schema) (members []string) {
	if s.Doc != "" {
		members = append(members, member("connect.doc", quote(s.Doc)))
	}
	if s.Version != 0 {
		members = append(members, member("connect.version", strconv.Itoa(s.Version)))
	}
	if len(s.Parameters) > 0 {
		var parameters []string
		for _, parameter := range s.Parameters {
			parameters = append(parameters, member(parameter.Name, quote(parameter.Value)))
		}
		members = append(members, member("connect.parameters", object(parameters...)))
	}
	if !s.Default.IsNull() {
		members = append(members, member("connect.default", r.literal(s, &s.Default)))
	}
	if s.Name != "" {
		members = append(members, member("connect.name", quote(s.Name)))
	}
	if s.Type == schema.Int8 || s.Type == schema.Int16 {
		members = append(members, member("connect.type", quote(s.Type.String())))
	}
	return members
}

// literal renders a default.
func (r *renderer) literal(s *schema.Schema, v *schema.Value) string {
	if v.IsNull() {
		return "null"
	}
	switch s.Type {
	case schema.Boolean:
		return strconv.FormatBool(v.Bool())
	case schema.Float32, schema.Float64:
		return floatLiteral(v.Float(), s.Type)
	case schema.String:
		return quote(string(v.Bytes()))
	case schema.Bytes: // a character for each byte
		characters := make([]rune, len(v.Bytes()))
		for i, b := range v.Bytes() {
			characters[i] = rune(b)
		}
		return quote(string(characters))
	case schema.Array, schema.Map, schema.Struct:
		return r.compoundLiteral(s, v.Items())
	default:
		return strconv.FormatInt(v.Int(), 10)
	}
}

func floatLiteral(f float64, t schema.Type) string {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return quote(string(java.AppendDouble(nil, f)))
	case t == schema.Float32:
		return string(java.AppendFloat(nil, float32(f)))
	}
	return string(java.AppendDouble(nil, f))
}

func (r *renderer) compoundLiteral(s *schema.Schema, items []schema.Value) string {
	var parts []string
	for i := range items {
		switch {
		case s.Type == schema.Array:
			parts = append(parts, r.literal(s.Items, &items[i]))
		case s.Type == schema.Struct:
			parts = append(parts, member(r.scrub(s.Fields[i].Name), r.literal(s.Fields[i].Schema, &items[i])))
		case i%2 == 0: // a key, which is written with its value
		case isAvroMap(s):
			parts = append(parts, r.literal(s.Keys, &items[i-1])+":"+r.literal(s.Values, &items[i]))
		default:
			parts = append(parts, list(r.literal(s.Keys, &items[i-1]), r.literal(s.Values, &items[i])))
		}
	}
	if s.Type == schema.Struct || s.Type == schema.Map && isAvroMap(s) {
		return object(parts...)
	}
	return list(parts...)
}
