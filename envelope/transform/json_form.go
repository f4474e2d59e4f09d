package transform

import (
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// The limits of a payload's schema. A struct is named by its path, so a short text can hold very long names.
const (
	maxJSONFields = 1 << 16
	// The paths of all fields may come to leastPathBytes and jsonGrowth times the outline, but no more than mostPathBytes.
	leastPathBytes = 256 << 10
	mostPathBytes  = 4 << 20
)

// A jsonForm is the type of the JSON values at one place. It gets its schema when all of them have been merged.
type jsonForm struct {
	kind      schema.Type
	required  bool
	names     []string       // of a struct's fields
	positions map[string]int // by name
	children  []*jsonForm    // a struct's fields, or an array's items

	schema *schema.Schema
	// filledBytes is what the fields of one struct take in a record, even if all are null.
	filledBytes int
}

// scalarForms are shared, and never changed.
var scalarForms = func() (forms [schema.Array]*jsonForm) {
	for t := range schema.Array {
		forms[t] = &jsonForm{kind: t, schema: schema.Optional(t)}
	}
	return forms
}()

func (f *jsonForm) add(name string, child *jsonForm) {
	if f.positions == nil {
		f.positions = map[string]int{}
	}
	f.positions[name] = len(f.names)
	f.names, f.children = append(f.names, name), append(f.children, child)
}

func (f *jsonForm) equal(other *jsonForm) bool {
	return f.kind == other.kind && f.required == other.required && slices.Equal(f.names, other.names) &&
		slices.EqualFunc(f.children, other.children, (*jsonForm).equal)
}

// merge returns a form with the fields of both, and uses both up. Of two types the first wins, unless it stands for null.
func (f *jsonForm) merge(second *jsonForm) *jsonForm {
	switch {
	case f.kind == schema.Bytes:
		return second
	case f.kind != second.kind:
		return f
	case f.kind == schema.Array:
		f.children[0] = f.children[0].merge(second.children[0])
	}
	for i, name := range second.names {
		if position, found := f.positions[name]; found {
			f.children[position] = f.children[position].merge(second.children[i])
		} else {
			f.add(name, second.children[i])
		}
	}
	return f
}

// checkSize refuses a form whose schema would be out of proportion to its document's outline.
func (f *jsonForm) checkSize(name string, outlineBytes int) error {
	fields, pathBytes := f.measure(len(name))
	if fields > maxJSONFields {
		return fmt.Errorf("its schema would have more than %d fields", maxJSONFields)
	}
	if most := min(leastPathBytes+jsonGrowth*outlineBytes, mostPathBytes); pathBytes > most {
		return fmt.Errorf("the paths of its members come to more than %d bytes", most)
	}
	return nil
}

// measure counts the fields beneath a form whose own path has the given length, and the bytes of their paths.
func (f *jsonForm) measure(length int) (fields, pathBytes int) {
	if f.kind == schema.Array {
		return f.children[0].measure(length)
	}
	for i, name := range f.names {
		childFields, childBytes := f.children[i].measure(length + 1 + len(name))
		fields, pathBytes = fields+1+childFields, pathBytes+length+1+len(name)+childBytes
	}
	return fields, pathBytes
}

// complete gives the form and all beneath it their schemas. A struct is named by its path,
// which starts afresh in an array of arrays.
func (f *jsonForm) complete(path string) *schema.Schema {
	switch f.kind {
	case schema.Array:
		if f.children[0].kind != schema.Struct {
			path = ""
		}
		f.schema = &schema.Schema{Type: schema.Array, Optional: true, Items: f.children[0].complete(path)}
	case schema.Struct:
		f.schema = &schema.Schema{Type: schema.Struct, Optional: !f.required, Name: path}
		for i, name := range f.names {
			childPath := name
			if path != "" && f.children[i].schema == nil {
				childPath = path + "." + name
			}
			f.schema.Fields = append(f.schema.Fields, schema.Field{Name: name, Schema: f.children[i].complete(childPath)})
			f.filledBytes += len(name) + len(`"":null,`)
		}
	}
	return f.schema
}
