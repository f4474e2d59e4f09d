package envelope

import (
	"errors"
	"fmt"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// nullError reports a null in a column whose schema allows none.
type nullError struct{ position int }

func (e *nullError) Error() string { return fmt.Sprintf("column %d is null", e.position) }

// rowView is one of a change's rows.
type rowView struct {
	row     schema.Row
	old     schema.Row // for the values that row leaves unchanged
	keyOnly bool
}

// datum takes an unchanged value from the old row, if that has it.
func (v *rowView) datum(position int) *schema.Datum {
	if v.row[position].Presence == schema.Unchanged && v.old != nil && v.old[position].Presence == schema.Present {
		return &v.old[position]
	}
	return &v.row[position]
}

func (p *Plan) convert(change *Change, before, after *image) error {
	if change.After != nil {
		if err := p.convertRow(&rowView{row: change.After, old: change.Before}, after); err != nil {
			return err
		}
	}
	if change.Before == nil {
		return nil
	}
	if err := p.convertRow(&rowView{row: change.Before, keyOnly: change.KeyOnly}, before); err != nil {
		return &oldRowError{err}
	}
	if change.KeyOnly && !p.builder.options.DebeziumValues {
		return p.completeOldKey(change, before.key, after.key)
	}
	return nil
}

func (p *Plan) convertRow(view *rowView, into *image) (err error) {
	arena := &p.builder.arena
	keyLength := 0
	if p.keySchema != nil {
		keyLength = len(p.keySchema.Fields)
	}
	values := arena.Values(len(p.fields) + keyLength)
	if values == nil {
		values = []schema.Value{} // a row without columns is still a row
	}
	into.fields = values[:len(p.fields)]
	for i := range p.fields {
		c := &p.fields[i]
		switch datum := &view.row[c.position]; {
		case datum.Presence == schema.Present:
			if value, err := c.Convert(datum.Text, arena); err == nil && !value.IsNull() {
				values[i] = value
				continue
			}
		case datum.Presence == schema.Null && !c.notNull && c.Filler.IsNull():
			continue
		case datum.Presence == schema.Unchanged:
			into.unchanged = true
		}
		if values[i], err = p.convertRare(c, view); err != nil {
			return err
		}
	}
	if keyLength == 0 {
		return nil
	}
	into.key = values[len(p.fields):]
	if keyLength > len(p.key) {
		into.key[len(p.key)] = p.keyExtra
	}
	for i := range p.key {
		if c := &p.key[i]; c.sameAs >= 0 {
			into.key[i] = into.fields[c.sameAs]
		} else if into.key[i], err = p.convertRare(c, view); err != nil {
			return err
		}
	}
	return nil
}

// convertRare converts any datum: null, unchanged, or one that fails.
func (p *Plan) convertRare(c *column, view *rowView) (value schema.Value, err error) {
	options := p.builder.options
	datum := view.datum(c.position)
	switch {
	case c.masked:
		return c.Filler, nil
	case datum.Presence == schema.Present:
		if value, err = c.Convert(datum.Text, &p.builder.arena); err != nil {
			value, err = schema.Value{}, p.badValue(c, err)
		}
	case datum.Presence == schema.Unchanged && c.inKey && !options.DebeziumValues:
		err = p.unloggedKey(c)
	case datum.Presence == schema.Unchanged:
		value = c.Placeholder
	case view.keyOnly || options.DebeziumValues:
		value = c.Filler
	}
	defaulted := options.DebeziumValues && !c.Schema.Default.IsNull()
	if err == nil && value.IsNull() && c.notNull && !defaulted {
		err = &nullError{c.position}
	}
	return value, err
}

func (p *Plan) badValue(c *column, cause error) error {
	name := p.columnName(c.position)
	err := fmt.Errorf("column %s: %w", name, cause)
	if c.inKey || !errors.Is(cause, pgtypes.ErrUnfit) { // a null key would stand for another row
		return err
	}
	return p.tolerate(p.builder.options.BadValues, "published null, as event.converting.failure.handling.mode allows", name, err)
}

// completeOldKey deals with key columns outside the replica identity, whose
// old values PostgreSQL does not log. An update is taken to leave them alone,
// as it is when there is no old row at all; a delete has no true key.
func (p *Plan) completeOldKey(change *Change, oldKey, newKey []schema.Value) error {
	for i := range p.key {
		c := &p.key[i]
		if p.table.Columns[c.position].InIdentity || change.Before[c.position].Presence == schema.Present {
			continue
		}
		if change.After == nil {
			return p.unloggedKey(c)
		}
		oldKey[i] = newKey[i]
	}
	return nil
}

func (p *Plan) unloggedKey(c *column) error {
	return fmt.Errorf("a change has no true key, because key column %s is outside the replica identity and PostgreSQL did not log it: "+
		"run ALTER TABLE %s REPLICA IDENTITY FULL, then get past the changes already logged with event.processing.failure.handling.mode=warn; "+
		"or key the table by its replica identity with message.key.columns", p.columnName(c.position), p.table.ID.SQL())
}
