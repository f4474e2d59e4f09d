package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// A fieldDropper removes the fields that a header lists, usually ExtractChangedRecordState's unchanged ones.
type fieldDropper struct {
	header       string
	fromKey      bool
	onlyOptional bool
	defaults     bool
}

func (o *options) fieldDropper() fieldDropper {
	return fieldDropper{
		header:       o.text("drop.fields.header.name", "", "A header that lists fields to remove from the row."),
		fromKey:      o.boolean("drop.fields.from.key", false, "Whether they are removed from the key too."),
		onlyOptional: o.boolean("drop.fields.keep.schema.compatible", true, "Whether required fields are kept."),
		defaults:     o.settings.ReplaceNull,
	}
}

// after appends the dropping to the step that leaves records of p's Shape.
func (d fieldDropper) after(first step, p *plan) step {
	at := headerIndex(p.shape, d.header)
	if at < 0 {
		return first
	}
	if s := p.shape.Headers[at].Schema; s.Type != schema.Array || s.Items.Type != schema.String {
		return fail(fmt.Errorf("the header %q must be an array of names, not %s", d.header, typeName(s)))
	}
	var steps memo[step]
	return first.then(func(r *envelope.Record) error {
		list := p.arena.Buffer()
		for _, name := range r.Headers[at].Items() {
			list = append(append(list, name.Bytes()...), 0)
		}
		remove, _ := steps.of(p.stage, p.arena.Keep(list), func(list string) (step, error) {
			return p.counted(d.plan(p, strings.Split(list, "\x00"))), nil
		})
		return remove(r)
	})
}

func (d fieldDropper) plan(p *plan, names []string) step {
	fromValue := d.from(valuePart, names)
	if !d.fromKey {
		return fromValue.step(p)
	}
	return d.from(keyPart, names).step(p).then(p.replanned(fromValue))
}

func (d fieldDropper) from(t part, names []string) planner {
	return t.edit(nullPasses, func(p *plan, s *schema.Schema) (field, error) {
		dropped := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			i := s.FieldIndex(name)
			return name == "" || d.onlyOptional && (i < 0 || !s.Fields[i].Schema.Optional)
		})
		if len(dropped) == 0 {
			return whole(s), nil
		}
		return p.without(s, d.defaults, dropped)
	})
}
