package envelope

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
)

// columnRules are the rules that apply to one column.
type columnRules struct {
	truncation *LengthRule
	mask       *LengthRule
	hash       *HashRule
	propagate  bool
}

func (p *Plan) rulesFor(position int) columnRules {
	all, name := &p.builder.options.Columns, p.columnName(position)
	source := describeSource(&p.table.Columns[position])
	rules := columnRules{
		truncation: firstMatch(all.Truncations, func(r LengthRule) bool { return p.covers(r.Columns, position) }),
		mask:       firstMatch(all.Masks, func(r LengthRule) bool { return p.covers(r.Columns, position) }),
		hash:       firstMatch(all.Hashes, func(r HashRule) bool { return p.covers(r.Columns, position) }),
		propagate:  all.Propagate.Match(name) || all.PropagateTypes.Match(p.table.ID.String()+"."+source.typeName),
	}
	// Debezium applies only the first kind of rule that names a column.
	switch {
	case !p.builder.options.DebeziumValues:
		return rules
	case rules.truncation != nil:
		return columnRules{truncation: rules.truncation}
	case rules.mask != nil:
		return columnRules{mask: rules.mask}
	case rules.propagate:
		return columnRules{propagate: true}
	default:
		return rules
	}
}

func firstMatch[Rule LengthRule | HashRule](rules []Rule, matches func(Rule) bool) *Rule {
	if i := slices.IndexFunc(rules, matches); i >= 0 {
		return &rules[i]
	}
	return nil
}

// keyRulesFor returns the rules for a column's field in the key, where only a
// hash can hide a value and still tell rows apart.
func (p *Plan) keyRulesFor(position int) (columnRules, error) {
	options := p.builder.options
	if options.DebeziumValues {
		return columnRules{}, nil
	}
	rules := p.rulesFor(position)
	var hidden string
	switch {
	case rules.mask != nil:
		hidden = "masked"
	case rules.hash == nil && !p.lists(position):
		hidden = "left out by the column lists"
	default:
		return columnRules{hash: rules.hash}, nil
	}
	return columnRules{}, fmt.Errorf("column %q is %s, but the records' key would show it: choose other key columns with message.key.columns, "+
		"or hash it with column.mask.hash.v2.SHA-256.with.salt.<salt>", p.table.Columns[position].Name, hidden)
}

func (p *Plan) applyRules(c *column, rules columnRules) {
	source := describeSource(&p.table.Columns[c.position])
	if rules.mask != nil || rules.hash != nil {
		p.hide(c, rules, source)
	}
	if rule := rules.truncation; rule != nil && (source.length < 0 || source.length > rule.Length) {
		c.annotate("truncateLength", strconv.Itoa(rule.Length))
		if isCuttable(c.Schema) {
			p.rewrite(c, truncator(c.Schema.Type, rule.Length))
			if rules.hash == nil {
				p.cutBeforeConverting(c, rule.Length)
			}
		}
	}
	if rules.propagate {
		source.propagate(c)
	}
}

// hide masks or hashes a column. Debezium lets other types than text through;
// here they become strings.
func (p *Plan) hide(c *column, rules columnRules, source sourceColumn) {
	faithful := p.builder.options.DebeziumValues
	if !faithful {
		// This also drops the schema's default, which is the value of many rows, and an enum's labels.
		c.Mapping = p.asText(c.position)
		c.notNull = !c.Schema.Optional
	}
	c.annotate("masked", "true")
	switch {
	case faithful && (!source.character || c.Schema.Type != schema.String):
		return
	case rules.mask != nil:
		mask := schema.StringValue(strings.Repeat("*", rules.mask.Length))
		c.masked, c.Filler = true, mask
		c.Convert = func([]byte, *schema.Arena) (schema.Value, error) { return mask, nil }
	case source.character && source.length > 0 && (faithful || !c.inKey):
		p.rewrite(c, rules.hash.hasher(source.length))
	default: // a key's digest is not cut to the column's length, or keys would collide
		p.rewrite(c, rules.hash.hasher(unbounded))
	}
	c.hidden = true
}

func (c *column) annotate(name, value string) {
	c.Schema = c.Schema.Clone()
	c.Schema.Parameters = append(c.Schema.Parameters, schema.Parameter{Name: name, Value: value})
}

// rewriter changes a string or bytes value.
type rewriter func(content []byte, arena *schema.Arena) schema.Value

func (p *Plan) rewrite(c *column, change rewriter) {
	apply := func(value schema.Value, arena *schema.Arena) schema.Value {
		if value.IsNull() {
			return value
		}
		return change(value.Bytes(), arena)
	}
	convert := c.Convert
	c.Convert = func(text []byte, arena *schema.Arena) (schema.Value, error) {
		value, err := convert(text, arena)
		return apply(value, arena), err
	}
	c.Filler = apply(c.Filler, new(schema.Arena))
	if p.builder.options.DebeziumValues { // otherwise consumers can still recognise it
		c.Placeholder = apply(c.Placeholder, new(schema.Arena))
	}
}

// isCuttable is true of text and raw bytes, and not of numbers held as bytes.
func isCuttable(s *schema.Schema) bool {
	return s.Type == schema.String || s.Type == schema.Bytes && s.Name == ""
}

// truncator cuts bytes by bytes and strings by UTF-16 units, never inside a character.
func truncator(t schema.Type, length int) rewriter {
	return func(content []byte, _ *schema.Arena) schema.Value {
		if t == schema.Bytes || len(content) <= length {
			return schema.BytesValue(content[:min(len(content), length)])
		}
		end := 0
		for units := 0; end < len(content); {
			r, width := utf8.DecodeRune(content[end:])
			if units += utf16.RuneLen(r); units > length {
				break
			}
			end += width
		}
		return schema.BytesValue(content[:end])
	}
}
