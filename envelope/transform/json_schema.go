package transform

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/valyala/fastjson"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// jsonRules say how a schema is inferred from a JSON document.
type jsonRules struct {
	keepsNulls       bool // as optional bytes
	keepsEmptyArrays bool // as arrays of strings
	names            envelope.Adjustment
}

var errMixedTypes = errors.New("an array holds values of different types")

// typeOf returns Connect's type for a value: the narrowest of int32, int64 and float64 for a number, and bytes
// for null. It leaves the text of a number in e.number, and returns 0 for one that nothing holds.
func (e *jsonExpander) typeOf(v *fastjson.Value) schema.Type {
	switch v.Type() {
	case fastjson.TypeObject:
		return schema.Struct
	case fastjson.TypeArray:
		return schema.Array
	case fastjson.TypeString:
		return schema.String
	case fastjson.TypeTrue, fastjson.TypeFalse:
		return schema.Boolean
	case fastjson.TypeNull:
		return schema.Bytes
	}
	if e.number = v.MarshalTo(e.number[:0]); bytes.ContainsAny(e.number, ".eE") {
		return schema.Float64
	}
	n, err := strconv.ParseInt(string(e.number), 10, 64)
	switch {
	case err != nil:
		return 0
	case narrow(n, schema.Int32) == n:
		return schema.Int32
	}
	return schema.Int64
}

// appendOutline appends all that the schema of v depends on.
func (e *jsonExpander) appendOutline(dst []byte, v *fastjson.Value) []byte {
	t := e.typeOf(v)
	dst = append(dst, byte(t))
	switch t {
	case schema.Struct:
		v.GetObject().Visit(func(key []byte, member *fastjson.Value) {
			dst = e.appendOutline(append(binary.AppendUvarint(dst, uint64(len(key))+1), key...), member)
		})
		return append(dst, 0)
	case schema.Array:
		// A run of like elements counts once, so that an array's length does not matter.
		previous := len(dst)
		for _, element := range v.GetArray() {
			start := len(dst)
			if dst = e.appendOutline(dst, element); bytes.Equal(dst[previous:start], dst[start:]) {
				dst = dst[:start]
			} else {
				previous = start
			}
		}
		return append(dst, 0xff)
	}
	return dst
}

// infer returns the form of v, or nil if v is to be left out.
func (e *jsonExpander) infer(v *fastjson.Value) (*jsonForm, error) {
	switch t := e.typeOf(v); t {
	case 0:
		return nil, errors.New("an integer does not fit 64 bits")
	case schema.Struct:
		return e.inferStruct(v.GetObject())
	case schema.Array:
		items, err := e.inferItems(v.GetArray())
		if items == nil {
			return nil, err
		}
		return &jsonForm{kind: schema.Array, children: []*jsonForm{items}}, nil
	default:
		if t == schema.Bytes && !e.rules.keepsNulls {
			return nil, nil
		}
		return scalarForms[t], nil
	}
}

func (e *jsonExpander) inferStruct(object *fastjson.Object) (*jsonForm, error) {
	// Of two members with one name, the first gives the place and the last the value.
	var names []string
	members := map[string]*fastjson.Value{}
	object.Visit(func(key []byte, member *fastjson.Value) {
		name := e.rules.names.FieldName(string(key))
		if members[name] == nil {
			names = append(names, name)
		}
		members[name] = member
	})
	form := &jsonForm{kind: schema.Struct}
	for _, name := range names {
		child, err := e.infer(members[name])
		if err != nil {
			return nil, err
		}
		if child != nil {
			form.add(name, child)
		}
	}
	return form, nil
}

func (e *jsonExpander) inferItems(elements []*fastjson.Value) (items *jsonForm, err error) {
	if len(elements) == 0 {
		if e.rules.keepsEmptyArrays {
			items = scalarForms[schema.String]
		}
		return items, nil
	}
	first := elements[max(0, slices.IndexFunc(elements, func(v *fastjson.Value) bool { return v.Type() != fastjson.TypeNull }))]
	if first.Type() != fastjson.TypeObject {
		if items, err = e.infer(first); items == nil && err == nil {
			err = errors.New("the type of an array's values cannot be told")
		}
		return items, err
	}
	for _, element := range elements {
		if element.Type() != fastjson.TypeObject {
			continue
		}
		form, err := e.infer(element)
		if err != nil {
			return nil, err
		}
		if items == nil {
			items = form
		} else if !items.equal(form) {
			items = items.merge(form)
			items.required = true
		}
	}
	return items, nil
}
