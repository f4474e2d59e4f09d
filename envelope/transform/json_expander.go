package transform

import (
	"errors"
	"fmt"

	"github.com/valyala/fastjson"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// The limits of a payload, which keep the memory for it in proportion to its text.
const (
	maxJSONValues = 1 << 19
	// jsonGrowth is how many times its own size a payload may take once it is expanded.
	jsonGrowth = 16
	// Each object in an array gets the fields of all the others. With those, the fields of all structs
	// may come to leastFilledBytes and jsonGrowth times the text, but no more than mostFilledBytes.
	leastFilledBytes = 1 << 20
	mostFilledBytes  = 16 << 20
	// A parser keeps its memory, so a larger text gets a parser of its own.
	mostKeptValues = 1 << 17
	mostKeptBytes  = 4 << 20
)

var errTooSparse = errors.New("its objects would take too much room, since each in an array gets the members of all the others")

// A jsonExpander turns JSON objects into structs. It infers a schema once for each outline of a
// document, and belongs to one goroutine.
type jsonExpander struct {
	*stage
	rules  jsonRules
	name   string // of the outermost struct
	number []byte
	forms  memo[*jsonForm]
	room   int // what the structs of the document at hand may still take
}

// expand returns a struct that is valid until the stage's next record. Documents of one outline get the same
// schema, by address. Errors do not quote the text.
func (e *jsonExpander) expand(text []byte) (*schema.Schema, schema.Value, error) {
	parser := &e.jsonParser
	if len(text) > 2*mostKeptValues { // a value takes two bytes at least
		switch values := countJSONValues(text); {
		case values > maxJSONValues:
			return nil, null, fmt.Errorf("it has more than %d values", maxJSONValues)
		case values > mostKeptValues || len(text) > mostKeptBytes:
			parser = new(fastjson.Parser)
		}
	}
	// The parser bounds the depth, and only the validator is strict.
	document, err := parser.ParseBytes(text)
	if err != nil || text[0] != '{' || fastjson.ValidateBytes(text) != nil {
		return nil, null, fmt.Errorf("the text is not a JSON object of at most %d levels", fastjson.MaxDepth)
	}
	form, err := e.forms.of(e.stage, e.arena.Keep(e.appendOutline(e.arena.Buffer(), document)), func(outline string) (*jsonForm, error) {
		form, err := e.infer(document)
		if err == nil {
			err = form.checkSize(e.name, len(outline))
		}
		if err == nil {
			e.spend(envelope.PlanBytes(form.complete(e.name)))
		}
		return form, err
	})
	if err != nil {
		return nil, null, err
	}
	e.room = min(leastFilledBytes+jsonGrowth*len(text), mostFilledBytes)
	value, err := e.fill(form, document)
	return form.schema, value, err
}

// countJSONValues counts the commas and the opening brackets outside strings, which is about one for each value.
func countJSONValues(text []byte) (count int) {
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}

func (e *jsonExpander) fill(form *jsonForm, v *fastjson.Value) (_ schema.Value, err error) {
	t := e.typeOf(v)
	switch {
	case t == schema.Bytes && form.schema.Optional:
		return null, nil
	case t != form.schema.Type:
		return null, errMixedTypes
	}
	switch t {
	case schema.Struct:
		return e.fillStruct(form, v.GetObject())
	case schema.Array:
		items := e.arena.Values(len(v.GetArray()))
		for i, element := range v.GetArray() {
			if items[i], err = e.fill(form.children[0], element); err != nil {
				return null, err
			}
		}
		return schema.ItemsValue(items), nil
	case schema.String:
		return schema.BytesValue(v.GetStringBytes()), nil
	case schema.Boolean:
		return schema.BoolValue(v.GetBool()), nil
	case schema.Float64:
		// The parser's own conversion does not always round to the nearest.
		return castText(e.number, schema.Float64)
	}
	return schema.IntValue(v.GetInt64()), nil
}

func (e *jsonExpander) fillStruct(form *jsonForm, object *fastjson.Object) (_ schema.Value, err error) {
	if e.room -= form.filledBytes; e.room < 0 {
		return null, errTooSparse
	}
	items := e.arena.Values(len(form.children))
	object.Visit(func(key []byte, member *fastjson.Value) {
		i, found := form.positions[string(key)]
		if !found && e.rules.names != envelope.AdjustNone {
			i, found = form.positions[e.rules.names.FieldName(string(key))]
		}
		switch {
		case err != nil:
		case found:
			items[i], err = e.fill(form.children[i], member)
		case member.Type() != fastjson.TypeNull && (member.Type() != fastjson.TypeArray || len(member.GetArray()) > 0):
			err = errMixedTypes
		}
	})
	return schema.ItemsValue(items), err
}
