package java

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

var (
	plainName = regexp.MustCompile(`^(?:[\w.]|\\\.)*$`)
	// Go's engine accepts these, and means something else by them.
	readDifferently = regexp.MustCompile(`\\[bB1-9]|\(\?[a-z]*U`)
)

// matchesPlainName matches an expression of word characters and dots, which is what long lists hold, without compiling it.
func matchesPlainName(expr, name string, fold bool) bool {
	for ; expr != "" && name != ""; expr = expr[1:] {
		letter, size := utf8.DecodeRuneInString(name)
		anyLetter := expr[0] == '.' && letter != '\n'
		expr = strings.TrimPrefix(expr, `\`)
		if !anyLetter && expr[:1] != name[:size] && !(fold && strings.EqualFold(expr[:1], name[:size])) {
			return false
		}
		name = name[size:]
	}
	return expr == name
}

// linearParts returns about how many instructions Go's engine makes of a translated expression,
// or false if that engine cannot run it, as with lookarounds and back-references.
func linearParts(translated string) (parts int, runs bool) {
	if readDifferently.MatchString(translated) {
		return 0, false
	}
	tree, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		return 0, false
	}
	return countParts(tree), true
}

func countParts(tree *syntax.Regexp) int {
	parts := 1
	if tree.Op == syntax.OpLiteral {
		parts = len(tree.Rune)
	}
	for _, inner := range tree.Sub {
		parts += countParts(inner)
	}
	if tree.Op == syntax.OpRepeat {
		return parts * max(tree.Min, tree.Max, 1)
	}
	return parts
}
