package pgtypes

import (
	"regexp"
	"strings"

	"github.com/walfeed/walfeed/schema"
)

// setReaderDefault gives a NOT NULL column that PostgreSQL fills in by itself a value for the records
// that were written before it was added. That is its default where this is a constant, and else its filler.
func (m *Mapping) setReaderDefault(column *schema.Column, constantDefault func(*schema.Column) schema.Value) {
	if !column.NotNull || column.Default == "" && !column.Serial || !m.Schema.Default.IsNull() {
		return
	}
	constant := constantDefault(column)
	if m.Schema.ReaderDefault = constant; constant.IsNull() || isIrregularWithin(&constant) {
		m.Schema.ReaderDefault = m.Filler
	}
}

func isIrregularWithin(value *schema.Value) bool {
	for i := range value.Items() {
		if isIrregularWithin(&value.Items()[i]) {
			return true
		}
	}
	return value.IsIrregular()
}

// constantDefault returns the value of a column's default, or null if that is computed.
func (f *form) constantDefault(column *schema.Column) schema.Value {
	root, modifier := Root(column)
	if _, carried := dummyDefaults[root.OID]; carried && f.schema.Type != schema.Struct {
		return f.defaultValue(&schema.Column{Type: root, Modifier: modifier, Default: column.Default})
	}
	// A number such as 5 is not in the form in which money is printed, and would be misread.
	text, isConstant := constantText(column.Default, !isMoney(root))
	if !isConstant {
		return schema.Value{}
	}
	return f.constant(text)
}

func isMoney(t *schema.ColumnType) bool {
	for isArray(t) {
		t = t.Element.Root()
	}
	return t.OID == moneyOID
}

// constantToken matches the parts of a constant, or of an ARRAY of them, as PostgreSQL prints a default.
// Its groups are a quoted literal, a bare one, and the punctuation of an array. Casts and parentheses have none.
var constantToken = regexp.MustCompile(`^(?:'((?:[^']|'')*)'|(\d+(?:\.\d+)?|true|false|NULL)|(ARRAY\[|\]|, )|` +
	`::(?:[\w.]|"[^"]*"| [a-z]+|\(\d+(?:,-?\d+)?\))+(?:\[\])*|[()])`)

// constantText turns an SQL expression into the text of its value, if it is a constant.
func constantText(expression string, takesNumbers bool) (text string, isConstant bool) {
	var out strings.Builder
	for depth := 0; expression != ""; {
		token := constantToken.FindStringSubmatch(expression)
		if token == nil {
			return "", false
		}
		expression = expression[len(token[0]):]
		switch quoted := token[0][0] == '\''; {
		case !takesNumbers && (token[2] != "" && token[2] != "NULL" || token[0] == "::integer" || token[0] == "::numeric" || token[0] == "::bigint"):
			return "", false
		case quoted && depth > 0:
			out.WriteString(`"` + elementEscapes.Replace(token[1]) + `"`)
		case quoted:
			out.WriteString(strings.ReplaceAll(token[1], "''", "'"))
		case token[2] == "NULL" && depth == 0:
			return "", false
		case token[2] == "true" || token[2] == "false":
			out.WriteString(token[2][:1])
		case token[3] == "ARRAY[":
			depth++
			out.WriteByte('{')
		case token[3] == "]":
			depth--
			out.WriteByte('}')
		default:
			out.WriteString(token[2] + strings.TrimSpace(token[3]))
		}
		isConstant = true
	}
	return out.String(), isConstant
}

var elementEscapes = strings.NewReplacer("''", "'", `\`, `\\`, `"`, `\"`)
