package transform

import (
	"errors"
	"fmt"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform/script"
)

// newScripted reads the options of Debezium's Filter and ContentBasedRouter. decide acts on what the
// expression in the named option comes to.
func newScripted(o *options, option, doc string, decide func(r *envelope.Record, result any) error) planner {
	language := o.choice("language", "", "The language of the expression.", "jsr223.groovy", "jsr223.graal.js")
	source := o.text(option, "", doc)
	topics := o.regexp("topic.regex", "", "A regular expression for the whole of the topics to act on; without it, all.")
	onNull := o.choice("null.handling.mode", "keep", "What becomes of a record whose value is null.", "keep", "drop", "evaluate")
	o.require("language", option)
	o.guard(option, "topic.regex", "null.handling.mode")
	dialect := script.Dialect{JavaScript: language == "jsr223.graal.js", ReplaceNull: o.settings.ReplaceNull}
	if source != "" && language != "" {
		_, err := script.Compile(source, dialect)
		o.check(option, err)
	}
	return func(p *plan) (step, error) {
		if topics != nil {
			if matched, err := topics.Test(p.topic); !matched {
				return pass, err
			}
		}
		var err error
		if p.program == nil {
			p.program, err = script.Compile(source, dialect)
		}
		evaluate := func(r *envelope.Record) error {
			result, err := p.program.Run(r)
			if err != nil {
				return fmt.Errorf("%s: %w", option, err)
			}
			return decide(r, result)
		}
		return byNullness(map[string]step{"keep": pass, "drop": drop, "evaluate": evaluate}[onNull], evaluate), err
	}
}

func newScriptedFilter(o *options) planner {
	return newScripted(o, "condition", "An expression that is true for the records to keep.", func(_ *envelope.Record, result any) error {
		keep, isBoolean := result.(bool)
		switch {
		case !isBoolean:
			return errors.New("the condition came to neither true nor false")
		case !keep:
			return errDropped
		}
		return nil
	})
}

func newContentBasedRouter(o *options) planner {
	return newScripted(o, "topic.expression", "An expression for the new topic, or for null to keep the old one.", func(r *envelope.Record, result any) error {
		if topic, isString := result.(string); isString {
			r.Topic = topic
		} else if result != nil {
			return errors.New("topic.expression came to neither a string nor null")
		}
		return nil
	})
}
