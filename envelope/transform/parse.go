package transform

import (
	"maps"
	"slices"
	"strings"
)

// Settings are the connector's settings that bear on transforms.
type Settings struct {
	// ReplaceNull gives a null field its schema's default, as Kafka Connect does, in every transform
	// that does not set replace.null.with.default.
	ReplaceNull bool
	// Truncates says that truncate events will come, and must not be lost.
	Truncates bool
}

type parser struct {
	properties map[string]string
	settings   Settings
	report     Report
	readers    []*options
	outboxes   []outboxColumns
}

// Parse reads the keys transforms, predicates and those beneath them. The Chain is nil if there is
// no transform or the Report has faults.
func Parse(properties map[string]string, settings Settings) (*Chain, Report) {
	p := &parser{properties: properties, settings: settings}
	predicates := map[string]*predicate{}
	for _, alias := range p.aliases("predicates") {
		predicates[alias] = construct(p.reader("predicates", alias), predicateClasses)
	}
	var links []link
	for _, alias := range p.aliases("transforms") {
		links = append(links, p.link(alias, predicates))
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if strings.HasPrefix(key, "transforms.") || strings.HasPrefix(key, "predicates.") {
			p.account(key)
		}
	}
	if len(links) == 0 || len(p.report.Faults) > 0 {
		return nil, p.report
	}
	return &Chain{links: links, outboxes: p.outboxes}, p.report
}

func (p *parser) aliases(key string) []string {
	var aliases []string
	for _, alias := range (&options{parser: p}).list(key, "") {
		if slices.Contains(aliases, alias) {
			p.report.refuse(key, "lists %q twice", alias)
			continue
		}
		aliases = append(aliases, alias)
	}
	return aliases
}

func (p *parser) reader(kind, alias string) *options {
	o := &options{parser: p, prefix: kind + "." + alias + ".", renamed: map[string]string{}}
	p.readers = append(p.readers, o)
	return o
}

func (p *parser) link(alias string, predicates map[string]*predicate) link {
	o := p.reader("transforms", alias)
	made := link{alias: alias, planner: construct(o, transformClasses)}
	if made.planner == nil {
		return made
	}
	made.class, _ = o.lookUp("type")
	made.dropsTopics = made.class == kafkaFilterClass
	name := o.text("predicate", "", "")
	negate := o.boolean("negate", false, "")
	o.guard("predicate", "negate")
	switch condition, listed := predicates[name]; {
	case name == "" && negate:
		o.refuse("negate", "there is no predicate to negate: set %s", o.key("predicate"))
	case name == "":
	case !listed:
		o.refuse("predicate", "%q is not listed in predicates", name)
	case condition != nil:
		made.planner = condition.gate(made.planner, negate)
		made.dropsTopics = made.dropsTopics && condition.byTopic
	}
	return made
}

// construct makes the transform or predicate that an alias's type names, or returns nil.
func construct[T any](o *options, classes []class[T]) (none T) {
	name, _ := o.lookUp("type")
	if name == "" {
		o.refuse("type", "a class is required")
		return none
	}
	var similar []string
	for _, c := range classes {
		if c.name == name {
			o.text("type", "", "")
			o.inert("walfeed has one version of each class", "plugin.version")
			return c.construct(o)
		}
		if strings.EqualFold(simpleName(c.name), simpleName(name)) {
			similar = append(similar, c.name)
		}
	}
	if len(similar) > 0 {
		o.refuse("type", "there is no class %s: write %s", name, strings.Join(similar, " or "))
	} else {
		o.refuse("type", "walfeed does not have the class %s, and cannot load Java code: see docs/transforms.md for those that it has", name)
	}
	return none
}

// simpleName strips a class's name of its package and of $Key or $Value.
func simpleName(class string) string {
	class, _, _ = strings.Cut(class, "$")
	return class[strings.LastIndexByte(class, '.')+1:]
}

// account reports key unless an alias has read it. An alias may hold dots, so the longest one owns the key.
func (p *parser) account(key string) {
	var owner *options
	for _, o := range p.readers {
		name, beneath := strings.CutPrefix(key, o.prefix)
		if !beneath {
			continue
		}
		// An alias of an unknown class declares nothing, and has been refused already.
		if len(o.declared) == 0 || slices.Contains(o.accepted, name) ||
			slices.ContainsFunc(o.declared, func(option Option) bool { return option.Name == name }) {
			return
		}
		if owner == nil || len(o.prefix) > len(owner.prefix) {
			owner = o
		}
	}
	if owner == nil {
		list, _, _ := strings.Cut(key, ".")
		p.report.warn(key, "has no effect: its alias is not listed in %s", list)
		return
	}
	p.report.Strays = append(p.report.Strays, Stray{Key: key, Prefix: owner.prefix, Options: owner.declared})
}
