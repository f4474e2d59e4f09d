package envelope

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// notUTF8Error is a pgtypes.ErrUnfit for which column.as.text.list is no cure.
type notUTF8Error struct{}

func (notUTF8Error) Error() string {
	return "the value has bytes that are not UTF-8 and that the database's encoding gives no meaning: mend the row, " +
		"exclude or mask the column, or set event.converting.failure.handling.mode=warn to publish null " +
		"(a change that is already logged keeps its bytes when the row is mended)"
}

func (notUTF8Error) Is(target error) bool { return target == pgtypes.ErrUnfit }

// checkEncoding makes a column refuse text that is not UTF-8, if the server lets such text through.
func (p *Plan) checkEncoding(c *column) {
	if !p.builder.options.checksEncoding() {
		return
	}
	convert, isString := c.Convert, c.Schema.Type == schema.String
	c.Convert = func(text []byte, arena *schema.Arena) (schema.Value, error) {
		value, err := convert(text, arena)
		if isString {
			text = value.Bytes() // what a mask, a hash or a truncation has removed does not count
		}
		if err == nil && !utf8.Valid(text) {
			return schema.Value{}, notUTF8Error{}
		}
		return value, err
	}
}

// describe returns a column's description without text that a schema cannot hold.
func (p *Plan) describe(position int) schema.Column {
	described := p.table.Columns[position]
	if !p.builder.options.checksEncoding() {
		return described
	}
	if !utf8.ValidString(described.Default) {
		described.Default = ""
	}
	described.Comment, described.Type = strings.ToValidUTF8(described.Comment, string(utf8.RuneError)), withValidLabels(described.Type)
	return described
}

// withValidLabels returns a copy of a type, which may be nil, whose enums lack the labels that are not UTF-8.
func withValidLabels(t *schema.ColumnType) *schema.ColumnType {
	if t == nil {
		return nil
	}
	valid := *t
	valid.Labels = slices.DeleteFunc(slices.Clone(t.Labels), func(label string) bool { return !utf8.ValidString(label) })
	valid.Element, valid.Base = withValidLabels(t.Element), withValidLabels(t.Base)
	return &valid
}
