package java

import (
	"fmt"
	"strings"
)

// MaxListBytes is the length of the longest list.
const MaxListBytes = 1 << 20

// Patterns is a list of case-insensitive expressions that each match whole names.
type Patterns []*Regexp

// CompilePatterns reads a comma-separated list. A comma inside brackets, braces or parentheses, or
// after a backslash, belongs to its expression. An empty list gives nil.
func CompilePatterns(list string) (Patterns, error) {
	if len(list) > MaxListBytes {
		return nil, fmt.Errorf("the list has %d bytes, and the limit is %d: match several names with one expression", len(list), MaxListBytes)
	}
	var patterns Patterns
	parts := 0
	for _, expr := range SplitPatterns(list) {
		compiled, err := CompileFold(expr)
		if err != nil {
			return nil, err
		}
		if parts += compiled.parts; parts > maxParts {
			return nil, fmt.Errorf("the list's expressions have more than %d parts in all: use fewer or simpler ones", maxParts)
		}
		patterns = append(patterns, compiled)
	}
	return patterns, nil
}

// Debezium needs the comma of a{1\,2} escaped, and removes the backslash.
var unescapeCommas = strings.NewReplacer(`\\`, `\\`, `\,`, `,`)

// SplitPatterns cuts a list as CompilePatterns does, without blanks and surrounding spaces.
func SplitPatterns(list string) []string {
	var exprs []string
	add := func(expr string) {
		if expr = strings.TrimSpace(expr); expr != "" {
			exprs = append(exprs, unescapeCommas.Replace(expr))
		}
	}
	start, depth, inClass := 0, 0, false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		case c == ',' && depth <= 0:
			add(list[start:i])
			start = i + 1
		}
	}
	add(list[start:])
	return exprs
}

// Match reports whether any expression matches the whole of name.
func (p Patterns) Match(name string) bool {
	for _, pattern := range p {
		if pattern.Matches(name) {
			return true
		}
	}
	return false
}

// Test is Match for a text of any length. Its only error is ErrTooSlow.
func (p Patterns) Test(text string) (bool, error) {
	for _, pattern := range p {
		if matched, err := pattern.Test(text); matched || err != nil {
			return matched, err
		}
	}
	return false, nil
}

// Filter is a pair of include and exclude lists. The zero value allows everything.
type Filter struct {
	Include, Exclude Patterns
}

// Allows reports whether name is included, or nothing is, and is not excluded.
func (f Filter) Allows(name string) bool {
	return (len(f.Include) == 0 || f.Include.Match(name)) && !f.Exclude.Match(name)
}

// Test is Allows for a text of any length. Its only error is ErrTooSlow.
func (f Filter) Test(text string) (bool, error) {
	if included, err := f.Include.Test(text); len(f.Include) > 0 && !included {
		return false, err
	}
	excluded, err := f.Exclude.Test(text)
	return !excluded && err == nil, err
}
