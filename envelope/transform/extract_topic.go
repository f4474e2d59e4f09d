package transform

import (
	"errors"
	"fmt"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/connecttext"
)

// extractTopicOptions reads the options of Confluent's ExtractTopic, and returns the name of the field
// and a function that makes the step, given the field or why there is none.
func extractTopicOptions(o *options) (name string, route func(*plan, part, field, error) step) {
	name = o.text("field", "", "The field or header that names the topic; without it, the whole key or value.")
	o.choice("field.format", "PLAIN", "How field is written. JSON_PATH is not supported.", "PLAIN")
	skip := o.boolean("skip.missing.or.null", false, "Whether a record without that value keeps its topic, instead of failing.")
	ifMissing := func(err error) step {
		if skip {
			return pass
		}
		return fail(fmt.Errorf("%w: set skip.missing.or.null=true to leave such records on their topic", err))
	}
	return name, func(p *plan, root part, f field, err error) step {
		if err != nil {
			return ifMissing(err)
		}
		ifNull := ifMissing(errors.New("the value that names the topic is null"))
		return func(r *envelope.Record) error {
			value, err := f.read(r, root.of(r))
			if err != nil || value.IsNull() {
				return ifNull(r)
			}
			r.Topic = p.intern(p.arena.Keep(connecttext.AppendString(p.arena.Buffer(), f.schema, &value)))
			return nil
		}
	}
}

func newExtractTopic(o *options, t part) planner {
	name, route := extractTopicOptions(o)
	defaults := o.settings.ReplaceNull
	return func(p *plan) (step, error) {
		var err error
		f := whole(t.schema(p.shape))
		if name != "" {
			f, err = f.member(defaults, name)
		}
		return route(p, t, f, err), nil
	}
}

func newExtractTopicFromHeader(o *options) planner {
	name, route := extractTopicOptions(o)
	o.require("field")
	return func(p *plan) (step, error) {
		i := headerIndex(p.shape, name)
		if i < 0 {
			return route(p, valuePart, field{}, fmt.Errorf("there is no header %q", name)), nil
		}
		return route(p, valuePart, headerField(p.shape, i), nil), nil
	}
}
