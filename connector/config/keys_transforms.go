package config

import (
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform"
)

// transformsArea only claims its keys: what they mean depends on the classes, which package transform knows.
func transformsArea(c *Config) area {
	var aliases []string
	claim := func([]string, string) error { return nil }
	return area{title: "Transforms", intro: "[Transforms](transforms.md) lists the classes and their options.", keys: []*key{
		list("transforms", &aliases, "", "Aliases of the transforms, in the order in which they run.").guard(),
		family("transforms.<key>", "`<alias>.type` names the class, `<alias>.predicate` and `<alias>.negate` pick its records, "+
			"and the rest are the class's options.", claim),
		list("predicates", &aliases, "", "Aliases of the predicates that transforms may name."),
		family("predicates.<key>", "`<alias>.type` names the class, and the rest are its options.", claim),
	}, check: func(p *parser) {
		var report transform.Report
		c.Transforms, report = transform.Parse(p.properties, transform.Settings{
			ReplaceNull: c.Defaults == DebeziumDefaults,
			Truncates:   c.Defaults == WalfeedDefaults && !slices.Contains(c.Records.Skipped, envelope.Truncate),
		})
		for _, fault := range report.Faults {
			p.refuse(fault.Key, "%s", fault.Message)
		}
		for _, warning := range report.Warnings {
			p.warn(warning.Key, "%s", warning.Message)
		}
		for _, stray := range report.Strays {
			p.judgeStrayOption(stray)
		}
	}}
}

// FieldCheck returns a new check of the transforms that mask or remove fields, or nil if there is none.
// A Flink job's records have other shapes than those that it knows.
func (c *Config) FieldCheck() *transform.FieldCheck {
	if c.Flink.Records != nil {
		return nil
	}
	return transform.NewFieldCheck(c.Transforms, c.explicit, c.Records.DebeziumValues)
}

// judgeStrayOption is judgeStray among the options of one class.
func (p *parser) judgeStrayOption(stray transform.Stray) {
	names := make([]string, len(stray.Options))
	for i, option := range stray.Options {
		names[i] = option.Name
	}
	name, isClose := Nearest(strings.TrimPrefix(stray.Key, stray.Prefix), names)
	nearest := stray.Prefix + name
	if isClose && stray.Options[slices.Index(names, name)].Guard && !p.config.IsSet(nearest) {
		p.refuse(stray.Key, "is not an option of this class, and ignoring it could expose data: did you mean %s?", nearest)
		return
	}
	p.warn(stray.Key, "is not an option of this class and is ignored; the nearest is %s", nearest)
}
