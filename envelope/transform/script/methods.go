package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/expr-lang/expr/ast"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// A method takes a receiver that is not null, and reports whether it applies to values of those types.
type method func(receiver any, arguments []any) (result any, applies bool)

// A signature is a method's name and number of arguments.
type signature struct {
	name  string
	arity int
}

// invocation translates a call: a literal, a getter or a method.
func (t *translator) invocation(n *ast.CallNode) string {
	if text, ok := literal(n, numberLiteral); ok {
		number, err := t.parseNumber(text)
		t.err = cmp.Or(t.err, err)
		return t.call(func(...any) (any, error) { return number, nil })
	}
	if owner, _ := lastHop(n); owner != nil {
		return t.access(n)
	}
	receiver, name := lastHop(n.Callee)
	if _, isMember := n.Callee.(*ast.MemberNode); !isMember || receiver == nil {
		return t.refuse("only methods can be called, and a regular expression can only be tested")
	}
	arguments := append([]ast.Node{receiver}, n.Arguments...)
	var apply function
	switch called := (signature{name, len(n.Arguments)}); called {
	case signature{"test", 1}:
		return t.call(t.matcher(receiver, true), t.translate(n.Arguments[0]))
	case signature{"matches", 1}, signature{"match", 1}:
		apply, arguments = t.matcher(n.Arguments[0], name == "match"), arguments[:1]
	case signature{"replaceAll", 2}, signature{"replaceFirst", 2}:
		if !t.JavaScript {
			apply, arguments = t.replacer(n.Arguments[0], name == "replaceAll"), slices.Delete(arguments, 1, 2)
		}
	default:
		apply = t.method(called)
	}
	if apply == nil {
		return t.refuse("the method %s with %d arguments is not supported", name, len(n.Arguments))
	}
	safe, takesNull := isSafe(n), !t.JavaScript && (name == "equals" || name == "toString")
	return t.call(func(arguments ...any) (any, error) {
		switch {
		case arguments[0] == nil && safe:
			return nil, nil
		case arguments[0] == nil && !takesNull:
			return nil, fmt.Errorf("%s is called on null: test for null first, or write ?.%s", name, name)
		}
		return apply(arguments...)
	}, t.translateAll(arguments)...)
}

func (t *translator) replacer(pattern ast.Node, all bool) function {
	compiled, replace := t.pattern(pattern), (*java.Regexp).ReplaceFirst
	if all {
		replace = (*java.Regexp).ReplaceAll
	}
	return func(arguments ...any) (any, error) {
		replaced, err := replace(compiled, t.text(arguments[0]), t.text(arguments[1]))
		if err != nil && !errors.Is(err, java.ErrTooSlow) && !errors.Is(err, java.ErrTooLong) {
			err = errors.New("the replacement is malformed, or names a group that the regular expression lacks")
		}
		return replaced, err
	}
}

// method returns the function of a method, or nil.
func (d Dialect) method(called signature) function {
	replacements := -1
	if d.JavaScript {
		replacements = 1
	}
	apply := map[signature]method{
		{"equals", 1}:           func(r any, a []any) (any, bool) { return equal(r, a[0], false), true },
		{"toString", 0}:         func(r any, _ []any) (any, bool) { return d.text(r), true },
		{"equalsIgnoreCase", 1}: onStrings(func(s []string) any { return strings.EqualFold(s[0], s[1]) }),
		{"startsWith", 1}:       onStrings(func(s []string) any { return strings.HasPrefix(s[0], s[1]) }),
		{"endsWith", 1}:         onStrings(func(s []string) any { return strings.HasSuffix(s[0], s[1]) }),
		{"toLowerCase", 0}:      onStrings(func(s []string) any { return strings.ToLower(s[0]) }),
		{"toUpperCase", 0}:      onStrings(func(s []string) any { return strings.ToUpper(s[0]) }),
		{"trim", 0}:             onStrings(func(s []string) any { return strings.TrimSpace(s[0]) }),
		{"concat", 1}:           onStrings(func(s []string) any { return s[0] + s[1] }),
		{"replace", 2}:          onStrings(func(s []string) any { return replace(s[0], s[1], s[2], replacements) }),
		{"indexOf", 1}:          onStrings(indexOf),
		{"substring", 1}:        d.substring,
		{"substring", 2}:        d.substring,
		{"contains", 1}:         contains,
		{"includes", 1}:         contains,
		{"containsKey", 1}:      containsKey,
		{"length", 0}:           size,
		{"size", 0}:             size,
		{"isEmpty", 0}:          func(r any, _ []any) (any, bool) { n, ok := length(r); return n == 0, ok },
		{"schema", 0}:           schemaOf,
		{"name", 0}:             schemaName,
		{"field", 1}:            schemaField,
	}[called]
	if apply == nil {
		return nil
	}
	return func(arguments ...any) (any, error) {
		result, applies := apply(arguments[0], arguments[1:])
		if !applies {
			return nil, fmt.Errorf("%s cannot be called on %s with these arguments", called.name, kind(arguments[0]))
		}
		if err, failed := result.(error); failed {
			return nil, err
		}
		return result, nil
	}
}

// replace returns a string, or an error where that would be too long to make.
func replace(text, old, replacement string, most int) any {
	if most < 0 && strings.Count(text, old)*(len(replacement)-len(old)) > java.MaxGrowth {
		return fmt.Errorf("replace: %w", java.ErrTooLong)
	}
	return strings.Replace(text, old, replacement, most)
}

// onStrings returns the method whose receiver and arguments are all strings.
func onStrings(apply func(texts []string) any) method {
	return func(receiver any, arguments []any) (_ any, ok bool) {
		var texts [3]string
		texts[0], ok = receiver.(string)
		for i := 0; ok && i < len(arguments); i++ {
			texts[i+1], ok = arguments[i].(string)
		}
		return apply(texts[:]), ok
	}
}

func indexOf(texts []string) any {
	before, _, found := strings.Cut(texts[0], texts[1])
	if !found {
		return int64(-1)
	}
	position, _ := length(before)
	return position
}

func (d Dialect) substring(receiver any, arguments []any) (any, bool) {
	text, ok := receiver.(string)
	units := utf16.Encode([]rune(text))
	bounds := [2]int64{0, int64(len(units))}
	for i := 0; ok && i < len(arguments); i++ {
		if bounds[i], ok = arguments[i].(int64); d.JavaScript {
			bounds[i] = min(max(bounds[i], 0), int64(len(units)))
		}
	}
	if d.JavaScript {
		slices.Sort(bounds[:])
	}
	if !ok || bounds[0] < 0 || bounds[0] > bounds[1] || bounds[1] > int64(len(units)) {
		return nil, false
	}
	return string(utf16.Decode(units[bounds[0]:bounds[1]])), true
}

var stringContains = onStrings(func(s []string) any { return strings.Contains(s[0], s[1]) })

func contains(receiver any, arguments []any) (any, bool) {
	if list, isList := receiver.([]any); isList {
		return holds(list, arguments[0]), true
	}
	return stringContains(receiver, arguments)
}

func containsKey(receiver any, arguments []any) (any, bool) {
	name, isString := arguments[0].(string)
	_, found, isMap := lookUp(receiver, name)
	return found, isString && isMap
}

func size(receiver any, _ []any) (any, bool) { return length(receiver) }

func schemaOf(receiver any, _ []any) (any, bool) {
	at, ok := receiver.(datum)
	if f, isField := receiver.(schema.Field); isField {
		return f.Schema, true
	}
	return at.schema, ok
}

func schemaName(receiver any, _ []any) (any, bool) {
	if f, isField := receiver.(schema.Field); isField {
		return f.Name, true
	}
	_, isSchema := receiver.(*schema.Schema)
	name, _ := property(receiver, "name")
	return name, isSchema
}

func schemaField(receiver any, arguments []any) (any, bool) {
	s, isSchema := receiver.(*schema.Schema)
	name, isString := arguments[0].(string)
	if !isSchema || !isString || s.FieldIndex(name) < 0 {
		return nil, isSchema && isString
	}
	return s.Fields[s.FieldIndex(name)], true
}
