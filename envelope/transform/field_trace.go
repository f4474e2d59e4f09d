package transform

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// originParameter labels the schema of each field that holds a column, with the value image:column.
// Transforms keep a schema's parameters, so the label follows the column through moves, copies and renames.
const originParameter = "walfeed.origin"

// The parts of a change that a column's value comes from.
const (
	fromAfter  = "after"
	fromBefore = "before"
	fromKey    = "key"
)

// A columnCopy is a place in a record that holds a column's value.
type columnCopy struct {
	image, column string
	where         string   // key, value or header
	path          []string // the fields that lead to it; for a header, its name comes first
}

const inHeader = "header"

func (c columnCopy) String() string {
	switch {
	case c.where == inHeader:
		return "the header " + c.path[0]
	case len(c.path) == 0:
		return "the " + c.where
	}
	return "the field " + strings.Join(c.path, ".") + " of the " + c.where
}

// copiesIn lists the columns that records of a shape hold.
func copiesIn(shape *envelope.Shape) []columnCopy {
	copies := slices.Concat(copiesBeneath(shape.Value, valuePart.String(), nil), copiesBeneath(shape.Key, keyPart.String(), nil))
	for _, header := range shape.Headers {
		copies = append(copies, copiesBeneath(header.Schema, inHeader, []string{header.Name})...)
	}
	return copies
}

func copiesBeneath(s *schema.Schema, where string, path []string) (copies []columnCopy) {
	if s == nil {
		return nil
	}
	if origin, labelled := s.Parameter(originParameter); labelled {
		image, column, _ := strings.Cut(origin, ":")
		return []columnCopy{{image, column, where, path}}
	}
	for _, f := range s.Fields {
		copies = append(copies, copiesBeneath(f.Schema, where, append(slices.Clip(path), f.Name))...)
	}
	return copies
}

// editFields returns a copy of the struct s in which edit has changed a copy of each field's schema.
func editFields(s *schema.Schema, edit func(name string, s *schema.Schema)) *schema.Schema {
	s = s.Clone()
	for i := range s.Fields {
		f := &s.Fields[i]
		f.Schema = f.Schema.Clone()
		edit(f.Name, f.Schema)
	}
	return s
}

// unlabel returns a shape in which the named fields of a part no longer count as columns.
func (t part) unlabel(shape *envelope.Shape, names []string) *envelope.Shape {
	return t.reshape(shape, editFields(t.schema(shape), func(name string, s *schema.Schema) {
		if slices.Contains(names, name) {
			s.Parameters = slices.DeleteFunc(s.Parameters, func(p schema.Parameter) bool { return p.Name == originParameter })
		}
	}))
}

// sampleRecord returns the record of an insert of nulls, in which the columns that go out in clear are labelled.
// It also has the header of a change of key. The result is false if the table's records cannot be made.
func sampleRecord(options *envelope.Options, table *schema.Table) (sample envelope.Record, ok bool) {
	nullable, records := *table, *options
	nullable.Columns, records.Skipped = slices.Clone(table.Columns), nil
	columns := map[string]string{}
	for i := range nullable.Columns {
		column := &nullable.Columns[i]
		column.NotNull, columns[options.FieldNames.FieldName(column.Name)] = false, column.Name
	}
	// The record stays valid, since its builder makes no other.
	plan, err := envelope.NewBuilder(&records, func(r *envelope.Record) error { sample = *r; return nil }).Plan(&nullable)
	if err != nil || plan.Emit(&envelope.Change{Op: envelope.Create, After: make(schema.Row, len(table.Columns))}) != nil || sample.Shape == nil {
		return sample, false
	}
	label := func(row *schema.Schema, image string) *schema.Schema {
		return editFields(row, func(name string, s *schema.Schema) {
			column, isColumn := columns[name]
			if _, masked := s.Parameter("masked"); isColumn && !masked {
				s.Parameters = append(s.Parameters, schema.Parameter{Name: originParameter, Value: image + ":" + column})
			}
		})
	}
	shape := *sample.Shape
	shape.Value = editFields(shape.Value, func(name string, s *schema.Schema) {
		if name == fromBefore || name == fromAfter {
			*s = *label(s, name)
		}
	})
	if shape.Key != nil {
		shape.Key = label(shape.Key, fromKey)
		for _, name := range []string{envelope.OldKeyHeader, envelope.NewKeyHeader} {
			shape.Headers = append(slices.Clip(shape.Headers), envelope.Header{Name: name, Schema: shape.Key})
			sample.Headers = append(slices.Clip(sample.Headers), sample.Key)
		}
	}
	sample.Shape = &shape
	return sample, true
}

// sampleThrough sends a record through one link, and reports whether it came out.
func sampleThrough(l link, r *envelope.Record) (passed bool) {
	alone := &Chain{links: []link{l}, logger: slog.New(slog.DiscardHandler)}
	return alone.Sink(func(made *envelope.Record) error { *r, passed = *made, true; return nil })(r) == nil && passed
}
