package envelope

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// column is the plan for one field of a row or a key.
type column struct {
	pgtypes.Mapping
	position int // in the table
	sameAs   int // for a key's field, the row's field that has the same value, or -1
	notNull  bool
	inKey    bool
	masked   bool // its value is always Filler
	hidden   bool // it is masked or hashed
	// cut shortens the text of a truncated column to a part that gives the same value. It may be nil.
	cut func(text []byte) []byte

	field      string
	fieldValue schema.Value
}

func (p *Plan) columnName(position int) string {
	return p.table.ID.String() + "." + p.table.Columns[position].Name
}

func (p *Plan) planColumns() error {
	key := p.chooseKey()
	rewritten := map[int]bool{}
	for position := range p.table.Columns {
		if !p.lists(position) {
			continue
		}
		rules := p.rulesFor(position)
		if c, published := p.planColumn(position, rules, slices.Contains(key, position)); published {
			p.fields = append(p.fields, c)
			rewritten[position] = rules != columnRules{}
		}
	}
	for _, position := range key {
		rules, err := p.keyRulesFor(position)
		if err != nil {
			return err
		}
		c, published := p.planColumn(position, rules, true)
		if !published {
			// Debezium would leave it out of the key, which makes different rows one.
			c = p.newColumn(position, p.asText(position), true)
			p.checkEncoding(&c)
		}
		if !rewritten[position] {
			c.sameAs = slices.IndexFunc(p.fields, func(f column) bool { return f.position == position })
		}
		p.key = append(p.key, c)
	}
	if err := p.checkFieldNames(p.key); err != nil {
		return err
	}
	return p.checkFieldNames(p.fields)
}

// chooseKey returns the columns that message.key.columns names, else the table's own key.
func (p *Plan) chooseKey() []int {
	var key []int
	for _, patterns := range p.builder.options.Columns.Keys {
		for position := range p.table.Columns {
			if patterns.Match(p.columnName(position)) && !slices.Contains(key, position) {
				key = append(key, position)
			}
		}
	}
	if key == nil {
		return p.table.Key
	}
	return key
}

func (p *Plan) planColumn(position int, rules columnRules, inKey bool) (c column, published bool) {
	options := p.builder.options
	described := p.describe(position)
	if !p.lists(position) {
		// Debezium's stream knows nothing else of an excluded key column, and a key's schema can decide its partition.
		described.NotNull, described.Default = false, ""
	}
	mapping, published := pgtypes.Map(&described, &options.Types)
	if options.Columns.AsText.Match(p.columnName(position)) {
		mapping, published = p.asText(position), true
	}
	if !published {
		return column{}, false
	}
	c = p.newColumn(position, mapping, inKey)
	p.applyRules(&c, rules)
	p.checkEncoding(&c)
	return c, true
}

func (p *Plan) newColumn(position int, mapping pgtypes.Mapping, inKey bool) column {
	name := p.builder.options.FieldNames.FieldName(p.table.Columns[position].Name)
	return column{
		Mapping: mapping, position: position, sameAs: -1, notNull: !mapping.Schema.Optional, inKey: inKey,
		field: name, fieldValue: schema.StringValue(name),
	}
}

// asText maps a column to PostgreSQL's own text, whatever its type.
func (p *Plan) asText(position int) pgtypes.Mapping {
	return pgtypes.MapText(new(p.describe(position)), &p.builder.options.Types)
}

func (p *Plan) checkFieldNames(columns []column) error {
	positions := map[string]int{}
	for i := range columns {
		c := &columns[i]
		if !utf8.ValidString(c.field) {
			return fmt.Errorf("the name of column %q is not UTF-8: rename or exclude it", c.field)
		}
		if other, taken := positions[c.field]; taken {
			return fmt.Errorf("columns %q and %q would both be the field %q: set field.name.adjustment.mode=avro_unicode, or exclude one",
				p.table.Columns[other].Name, p.table.Columns[c.position].Name, c.field)
		}
		positions[c.field] = c.position
	}
	return nil
}
