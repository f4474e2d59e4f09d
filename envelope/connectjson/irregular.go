package connectjson

import (
	"errors"
	"reflect"
	"slices"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// errIrregular is how a node tells that the schema block, which is already written, does not describe an array.
var errIrregular = errors.New("an array departs from its schema")

// irregularArrays writes the arrays at one place that depart from their schema.
type irregularArrays struct {
	converter Converter
	declared  *schema.Schema
	nodes     map[schema.Irregularity]*node
}

func (a *irregularArrays) nodeFor(value *schema.Value, field string) (*node, error) {
	if a.converter.Schemas {
		return nil, errIrregular
	}
	if known := a.nodes[value.Irregularity()]; known != nil {
		return known, nil
	}
	compiled, err := a.converter.compile(a.declared.Of(value), "", field)
	if err != nil {
		return nil, err
	}
	if a.nodes == nil {
		a.nodes = map[schema.Irregularity]*node{}
	}
	a.nodes[value.Irregularity()] = &compiled
	return &compiled, nil
}

// maxFittedEncoders lets a table's inserts, updates and deletes each keep their encoder.
const maxFittedEncoders = 4

// fittedEncoders write the values that hold irregular arrays, each under a schema block that describes it.
type fittedEncoders struct {
	converter Converter
	declared  *schema.Schema
	recent    []fittedEncoder
}

type fittedEncoder struct {
	schema *schema.Schema
	encode envelope.Encoder
}

func (f *fittedEncoders) append(dst []byte, value *schema.Value) ([]byte, error) {
	s, regular, err := f.converter.fit(f.declared, value)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.recent, func(e fittedEncoder) bool { return reflect.DeepEqual(e.schema, s) })
	if i < 0 {
		encode, err := f.converter.Encoder("", s)
		if err != nil {
			return nil, err
		}
		i, f.recent = 0, slices.Insert(f.recent[:min(len(f.recent), maxFittedEncoders-1)], 0, fittedEncoder{s, encode})
	}
	return f.recent[i].encode(dst, &regular)
}

// fit returns a schema that describes the value, and the value without irregularities.
// The schema is s itself if there were none.
func (c Converter) fit(s *schema.Schema, value *schema.Value) (*schema.Schema, schema.Value, error) {
	switch {
	case len(value.Items()) == 0:
	case s.Type == schema.Struct:
		return c.fitStruct(s, value)
	case s.Type == schema.Array:
		return c.fitArray(s.Of(value), value.Items())
	}
	return s, *value, nil
}

func (c Converter) fitStruct(s *schema.Schema, value *schema.Value) (*schema.Schema, schema.Value, error) {
	fitted, items := s, value.Items()
	for i, field := range s.Fields {
		member, item, err := c.fit(field.Schema, &items[i])
		if err != nil {
			return nil, item, err
		}
		if member == field.Schema {
			continue
		}
		if fitted == s {
			fitted, items = s.Clone(), slices.Clone(items)
		}
		fitted.Fields[i].Schema, items[i] = member, item
	}
	return fitted, schema.ItemsValue(items), nil
}

// fitArray looks into the elements too, since each value of a domain over an array has dimensions of its own.
func (c Converter) fitArray(s *schema.Schema, items []schema.Value) (*schema.Schema, schema.Value, error) {
	var common *schema.Schema
	regular := items
	for i := range items {
		if len(items[i].Items()) == 0 {
			continue // a scalar, a null or an empty array needs no other schema
		}
		element, item, err := c.fit(s.Items, &items[i])
		switch {
		case err != nil:
			return nil, item, err
		case common != nil && !reflect.DeepEqual(common, element):
			return c.elementsAsText(s, items)
		case common == nil && element != s.Items:
			regular = slices.Clone(items)
		}
		if common = element; element != s.Items {
			regular[i] = item
		}
	}
	if common != nil && common != s.Items {
		s = s.Clone()
		s.Items = common
	}
	return s, schema.ItemsValue(regular), nil
}

// elementsAsText is for elements that no one schema describes. Each becomes a string of JSON.
func (c Converter) elementsAsText(s *schema.Schema, items []schema.Value) (*schema.Schema, schema.Value, error) {
	c.Schemas = false
	element, err := c.compile(s.Items, "", "")
	texts := make([]schema.Value, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		if !items[i].IsNull() {
			var text []byte
			text, err = element.append(nil, &items[i])
			texts[i] = schema.BytesValue(text)
		}
	}
	s = s.Clone()
	s.Items = &schema.Schema{Type: schema.String, Optional: true, Name: "io.debezium.data.Json", Version: 1}
	return s, schema.ItemsValue(texts), err
}
