package java

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A charClass is a set of characters: those of any of its members, or if it is negated, of none.
type charClass struct {
	members []classMember
	negated bool
}

// A classMember is a range of characters or a named class.
type classMember struct {
	first, last rune
	named       func(rune) bool // nil for a range
	negated     bool
	fold        bool // case is ignored
}

func (c *charClass) contains(r rune) bool {
	for i := range c.members {
		if c.members[i].contains(r) {
			return !c.negated
		}
	}
	return c.negated
}

func (m *classMember) contains(r rune) bool {
	for variant := r; ; {
		if m.named != nil && m.named(variant) || m.named == nil && m.first <= variant && variant <= m.last {
			return !m.negated
		}
		if !m.fold {
			return m.negated
		}
		if variant = unicode.SimpleFold(variant); variant == r {
			return m.negated
		}
	}
}

// equalFold reports whether two characters differ at most in case.
func equalFold(a, b rune) bool {
	if a|b <= unicode.MaxASCII {
		return a == b || a^b == 0x20 && a|0x20 >= 'a' && a|0x20 <= 'z'
	}
	return (&classMember{first: a, last: a, fold: true}).contains(b)
}

// inRanges takes the first and the last character of each range in turn.
func inRanges(bounds string) func(rune) bool {
	ranges := slices.Collect(slices.Chunk([]rune(bounds), 2))
	return func(r rune) bool {
		return slices.ContainsFunc(ranges, func(pair []rune) bool { return pair[0] <= r && r <= pair[1] })
	}
}

func inTables(tables ...*unicode.RangeTable) func(rune) bool {
	return func(r rune) bool { return unicode.In(r, tables...) }
}

var (
	anyChar       = &charClass{negated: true}
	anyButNewline = &charClass{members: []classMember{{first: '\n', last: '\n'}}, negated: true}
	isWordChar    = inTables(unicode.L, unicode.Mn, unicode.Nd, unicode.Pc)
	isAlphabetic  = inTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	isLowercase   = inTables(unicode.Ll, unicode.Other_Lowercase)
	isUppercase   = inTables(unicode.Lu, unicode.Other_Uppercase)
)

// escapedClasses are \d and its like. The capital letter negates each.
var escapedClasses = map[rune]func(rune) bool{
	'd': inRanges("09"), 'w': inRanges("azAZ09__"), 's': inRanges("\t\r  "), 'v': inRanges("\n\r\u0085\u0085\u2028\u2029"),
	'h': inRanges("\t\t  \u00A0\u00A0\u1680\u1680\u180E\u180E\u2000\u200A\u202F\u202F\u205F\u205F\u3000\u3000"),
}

// unicodeEscapedClasses take their place under (?U).
var unicodeEscapedClasses = map[rune]func(rune) bool{'d': unicode.IsDigit, 'w': isWordChar, 's': unicode.IsSpace}

// posixClasses are Java's named classes that hold ASCII only.
var posixClasses = map[string]func(rune) bool{
	"Lower": inRanges("az"), "Upper": inRanges("AZ"), "Alpha": inRanges("azAZ"), "Digit": inRanges("09"), "Alnum": inRanges("azAZ09"),
	"Punct": inRanges("!/:@[`{~"), "Graph": inRanges("!~"), "Print": inRanges(" ~"), "Blank": inRanges("\t\t  "),
	"Cntrl": inRanges("\x00\x1F\x7F\x7F"), "XDigit": inRanges("09afAF"), "Space": inRanges("\t\r  "), "ASCII": inRanges("\x00\x7F"),
}

// derivedClasses are the properties for which package unicode has no one table.
var derivedClasses = map[string]func(rune) bool{
	"Alphabetic": isAlphabetic, "Alpha": isAlphabetic, "Lowercase": isLowercase, "Lower": isLowercase,
	"Uppercase": isUppercase, "Upper": isUppercase, "Digit": unicode.IsDigit, "Space": unicode.IsSpace,
}

// namedClass returns the class that \p{name} stands for, or nil.
func namedClass(name string) func(rune) bool {
	if class, found := posixClasses[name]; found {
		return class
	}
	if key, value, found := strings.Cut(name, "="); found && slices.Contains([]string{"sc", "script", "gc", "generalcategory"}, looseName(key)) {
		name = value
	}
	return unicodeClasses()[looseName(strings.TrimPrefix(name, "Is"))]
}

// looseName drops what Unicode ignores in the name of a property.
func looseName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

var unicodeClasses = sync.OnceValue(func() map[string]func(rune) bool {
	classes := map[string]func(rune) bool{}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Properties, unicode.Scripts, unicode.Categories} {
		for name, table := range tables {
			classes[looseName(name)] = inTables(table)
		}
	}
	for alias, name := range unicode.CategoryAliases {
		classes[looseName(alias)] = classes[looseName(name)]
	}
	for name, class := range derivedClasses {
		classes[looseName(name)] = class
	}
	return classes
})
