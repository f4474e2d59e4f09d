package connectavro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// avroType is as much of an Avro schema as writing needs.
type avroType struct {
	Kind        string // a primitive's name, or record, enum, fixed, array, map or union
	Name        string
	Namespace   string
	Fields      []avroField
	Items       *avroType
	Values      *avroType
	Branches    []*avroType
	Scale       int
	LogicalType string
	ConnectName string
}

type avroField struct {
	Name    string
	Type    *avroType
	Default json.RawMessage
}

// A schemaParser reads a schema's text in one pass, however deep it is. It keeps its first fault.
type schemaParser struct {
	*json.Decoder
	err error
}

func parseSchema(text string) (*avroType, error) {
	// This also bounds the depth.
	if !json.Valid([]byte(text)) {
		return nil, errors.New("it is not an Avro schema, since it is not JSON")
	}
	p := schemaParser{Decoder: json.NewDecoder(strings.NewReader(text))}
	root := p.avroType()
	if p.err != nil {
		return nil, fmt.Errorf("it is not an Avro schema: %w", p.err)
	}
	return root, link(&root, "", map[string]*avroType{})
}

func (p *schemaParser) token() (token json.Token) {
	if p.err == nil {
		token, p.err = p.Token()
	}
	return token
}

func (p *schemaParser) expect(opening json.Delim) {
	if p.token() != opening && p.err == nil {
		p.err = fmt.Errorf("a %v is missing", opening)
	}
}

// each calls read for each item of the array or object that has been opened, and closes that.
func (p *schemaParser) each(read func()) {
	for p.err == nil && p.More() {
		read()
	}
	p.token()
}

func decodeInto[T string | int | json.RawMessage](p *schemaParser, into *T) {
	if p.err == nil {
		p.err = p.Decode(into)
	}
}

// avroType reads the three ways to write a type: a name, a union and an object. For anything else it returns nil.
func (p *schemaParser) avroType() *avroType {
	t := new(avroType)
	switch token := p.token(); token {
	case json.Delim('['):
		t.Kind = "union"
		p.each(func() { t.Branches = append(t.Branches, p.avroType()) })
	case json.Delim('{'):
		p.each(func() { p.typeMember(t) })
	default:
		if t.Kind, _ = token.(string); t.Kind == "" {
			return nil
		}
	}
	return t
}

func (p *schemaParser) typeMember(t *avroType) {
	switch p.token() {
	case "type":
		decodeInto(p, &t.Kind)
	case "name":
		decodeInto(p, &t.Name)
	case "namespace":
		decodeInto(p, &t.Namespace)
	case "logicalType":
		decodeInto(p, &t.LogicalType)
	case "connect.name":
		decodeInto(p, &t.ConnectName)
	case "scale":
		decodeInto(p, &t.Scale)
	case "items":
		t.Items = p.avroType()
	case "values":
		t.Values = p.avroType()
	case "fields":
		p.expect('[')
		p.each(func() { t.Fields = append(t.Fields, p.field()) })
	default:
		decodeInto(p, new(json.RawMessage))
	}
}

func (p *schemaParser) field() (field avroField) {
	p.expect('{')
	p.each(func() {
		switch p.token() {
		case "name":
			decodeInto(p, &field.Name)
		case "type":
			field.Type = p.avroType()
		case "default":
			decodeInto(p, &field.Default)
		default:
			decodeInto(p, new(json.RawMessage))
		}
	})
	return field
}

// link replaces each mention of a named type with its definition.
func link(place **avroType, namespace string, named map[string]*avroType) error {
	t := *place
	if t == nil {
		return errors.New("a type is missing")
	}
	qualify := func(name string) string {
		if namespace == "" || strings.Contains(name, ".") {
			return name
		}
		return namespace + "." + name
	}
	var inner []**avroType
	switch t.Kind {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
	case "record", "enum", "fixed":
		if t.Namespace != "" {
			namespace = t.Namespace
		}
		name := qualify(t.Name)
		named[name] = t
		namespace, _ = splitName(name)
		for i := range t.Fields {
			inner = append(inner, &t.Fields[i].Type)
		}
	case "array":
		inner = append(inner, &t.Items)
	case "map":
		inner = append(inner, &t.Values)
	case "union":
		for i := range t.Branches {
			inner = append(inner, &t.Branches[i])
		}
	default:
		if *place = named[qualify(t.Kind)]; *place == nil {
			*place = named[t.Kind]
		}
		if *place == nil {
			return fmt.Errorf("the type %q is not defined in it, and references to other schemas are not followed", t.Kind)
		}
	}
	for _, place := range inner {
		if err := link(place, namespace, named); err != nil {
			return err
		}
	}
	return nil
}
