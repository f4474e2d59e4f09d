package connectjson

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"unsafe"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// kind is a way of writing values.
type kind uint8

const (
	kindInteger kind = iota
	kindString
	kindStruct
	kindBoolean
	kindFloat32
	kindFloat64
	kindBase64
	kindDecimal
	kindNumber // a string that holds a JSON number
	kindArray
	kindObject // a map with string keys
	kindPairs  // any other map
)

var kinds = map[schema.Type]kind{
	schema.Boolean: kindBoolean,
	schema.Int8:    kindInteger, schema.Int16: kindInteger, schema.Int32: kindInteger, schema.Int64: kindInteger,
	schema.Float32: kindFloat32, schema.Float64: kindFloat64,
	schema.String: kindString, schema.Bytes: kindBase64,
	schema.Array: kindArray, schema.Map: kindPairs, schema.Struct: kindStruct,
}

// node writes the values at one place in a schema, each after a label such as
// `,"id":`.
type node struct {
	kind kind
	// head is the label and then whatever opens the value. For an integer that
	// is all the digits of last, since times and ids repeat from row to row.
	head      literal
	last      int64
	labelLen  int
	null      literal          // the label and what stands for null; nil where null is an error
	children  []node           // a struct's fields, an array's items, or a map's keys and values
	scale     int              // of a decimal
	field     string           // for errors
	steady    *steadyText      // of a struct
	irregular *irregularArrays // of an array
}

func (c Converter) compile(s *schema.Schema, label, field string) (node, error) {
	n := node{kind: kinds[s.Type], labelLen: len(label), field: field}
	opening, err := c.specialize(&n, s)
	if err != nil {
		return node{}, err
	}
	n.head = newLiteral(label + opening)
	switch {
	case !s.Default.IsNull() && (c.ReplaceNulls || !s.Optional):
		text, err := n.append(nil, &s.Default)
		if err != nil {
			return node{}, err
		}
		n.null = newLiteral(string(text))
	case s.Optional:
		n.null = newLiteral(label + "null")
	}
	return n, nil
}

// specialize completes a node for its type, and returns what opens its values.
func (c Converter) specialize(n *node, s *schema.Schema) (opening string, err error) {
	child := func(s *schema.Schema, label, field string) {
		if err == nil {
			var compiled node
			compiled, err = c.compile(s, label, field)
			n.children = append(n.children, compiled)
		}
	}
	switch {
	case n.kind == kindInteger:
		return "0", nil
	case s.Type == schema.Bytes && s.Name == schema.DecimalName && c.NumericDecimals:
		n.kind = kindDecimal
		n.scale, err = s.DecimalScale()
		return "", err
	case s.Type == schema.String && s.Name == schema.NumberName && !c.Schemas:
		n.kind = kindNumber
	case s.Type == schema.String || s.Type == schema.Bytes:
		return `"`, nil
	case s.Type == schema.Array:
		n.irregular = &irregularArrays{converter: c, declared: s}
		child(s.Items, "", n.field)
		return "[", err
	case s.Type == schema.Map && s.Keys.Type == schema.String:
		n.kind = kindObject
		child(s.Keys, "", n.field)
		child(s.Values, ":", n.field)
		return "{", err
	case s.Type == schema.Map:
		child(s.Keys, "[", n.field)
		child(s.Values, ",", n.field)
		return "[", err
	case s.Type == schema.Struct:
		n.steady, n.children = new(steadyText), make([]node, 0, len(s.Fields))
		separator := ""
		for _, field := range s.Fields {
			child(field.Schema, separator+string(appendText(nil, field.Name))+":", field.Name)
			separator = ","
		}
		return "{", err
	}
	return "", nil
}

func (n *node) append(dst []byte, value *schema.Value) ([]byte, error) {
	return appendEach(dst, unsafe.Slice(n, 1), unsafe.Slice(value, 1))
}

// appendEach writes each value with the node at its position. The commonest
// kinds are written in the loop, which saves a call per field.
func appendEach(dst []byte, nodes []node, values []schema.Value) (_ []byte, err error) {
	values = values[:len(nodes)]
	for i := range nodes {
		n, value := &nodes[i], &values[i]
		if value.IsNull() {
			if n.null == nil {
				return nil, fmt.Errorf("field %q is null, but its schema is required and has no default", n.field)
			}
			dst = n.null.appendTo(dst)
			continue
		}
		if n.kind == kindInteger && value.Int() != n.last {
			n.last = value.Int()
			n.head = strconv.AppendInt(n.head[:n.labelLen], n.last, 10)
		}
		dst = n.head.appendTo(dst)
		switch n.kind {
		case kindInteger:
		case kindString:
			if value.IsPlain() {
				dst = append(dst, value.Bytes()...)
			} else {
				dst = appendEscaped(dst, value.Bytes())
			}
			dst = append(dst, '"')
		case kindStruct:
			if value.IsSteady() {
				dst, err = n.steady.appendFields(dst, n.children, value)
			} else {
				dst, err = appendEach(dst, n.children, value.Items())
			}
			if err != nil {
				return nil, err
			}
			dst = append(dst, '}')
		default:
			if dst, err = n.appendOther(dst, value); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

func (n *node) appendOther(dst []byte, value *schema.Value) ([]byte, error) {
	switch n.kind {
	case kindBoolean:
		return strconv.AppendBool(dst, value.Bool()), nil
	case kindBase64:
		return append(base64.StdEncoding.AppendEncode(dst, value.Bytes()), '"'), nil
	case kindDecimal:
		return java.AppendBigDecimal(dst, value.Bytes(), n.scale), nil
	case kindNumber:
		return append(dst, value.Bytes()...), nil
	case kindArray:
		if value.IsIrregular() {
			var err error
			if n, err = n.irregular.nodeFor(value, n.field); err != nil {
				return nil, err
			}
		}
		return n.appendEntries(dst, value.Items(), ",", ']')
	case kindObject:
		return n.appendEntries(dst, value.Items(), ",", '}')
	case kindPairs:
		return n.appendEntries(dst, value.Items(), "],", ']')
	default:
		if text := value.Numeral(); text != nil && n.kind == kindFloat64 {
			return append(dst, text...), nil
		}
		return n.appendFloat(dst, value.Float()), nil
	}
}

func (n *node) appendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(java.AppendDouble(append(dst, '"'), f), '"')
	case n.kind == kindFloat32:
		return java.AppendFloat(dst, float32(f))
	default:
		return java.AppendDouble(dst, f)
	}
}

func (n *node) appendEntries(dst []byte, items []schema.Value, terminator string, bracket byte) (_ []byte, err error) {
	for ; len(items) > 0; items = items[len(n.children):] {
		if dst, err = appendEach(dst, n.children, items); err != nil {
			return nil, err
		}
		dst = append(dst, terminator...)
	}
	return closeList(dst, bracket), nil
}
