package exposure

import (
	"regexp"
	"strings"
	"unicode"
)

// splitAlternatives cuts a regular expression at each | that no inner group encloses.
func splitAlternatives(expr string) []string {
	var pieces []string
	start, depth, inClass, firstGroupEnd := 0, 0, false, -1
	for i := 0; i < len(expr); i++ {
		switch c := expr[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			depth++
		case c == ')':
			if depth--; depth == 0 && firstGroupEnd < 0 {
				firstGroupEnd = i
			}
		case c == '|' && depth == 0:
			pieces, start = append(pieces, expr[start:i]), i+1
		}
	}
	if inner := wholeGroup.FindStringSubmatch(expr); inner != nil && firstGroupEnd == strings.LastIndexByte(expr, ')') && pieces == nil {
		return splitAlternatives(inner[1])
	}
	return append(pieces, expr[start:])
}

var (
	wholeGroup = regexp.MustCompile(`^\^?\((?:\?:)?([^?].*)\)\$?$`)

	// operators finds the parts of an expression that hold letters or digits, and yet spell no name.
	operators = regexp.MustCompile(`\\.|\[[^]]*]|\{[^}]*}|\(\?[a-z]*[:)]`)

	quotes      = regexp.MustCompile("\\\\?[\"'`‘’“”]|\\p{Cf}")
	straySpaces = regexp.MustCompile(`[\s\pZ]*(\\?\.|[|()]|^|$)[\s\pZ]*`)
	// wrongDots finds what stands for a dot in other settings, and a backslash that was doubled for a quoted string.
	wrongDots = regexp.MustCompile(`\\\\\.|([^?])[:/]`)
	// wildcards finds those of a shell and of LIKE. After an escape such as \w, a star is meant as it is.
	wildcards = regexp.MustCompile(`(^|[^\\])([\pL\pN_])\*|(\\\.)\*|%`)
)

// wordsOf returns the names and parts of names that an expression spells out, in lower case.
func wordsOf(expr string) []string {
	return strings.FieldsFunc(strings.ToLower(operators.ReplaceAllString(expr, ".")), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}

// repair rewrites what is valid in a regular expression, but was probably meant in another notation.
func repair(expr string) string {
	expr = straySpaces.ReplaceAllString(quotes.ReplaceAllString(expr, ""), "$1")
	return wildcards.ReplaceAllString(wrongDots.ReplaceAllString(expr, "${1}."), "${1}${2}${3}.*")
}

// splitMisjoined cuts a list whose entries have semicolons or spaces between them, or JSON's brackets around them.
func splitMisjoined(expr string) []string {
	if strings.HasPrefix(expr, "[") && strings.HasSuffix(expr, "]") {
		expr = strings.ReplaceAll(expr[1:len(expr)-1], ",", ";")
	}
	return strings.FieldsFunc(expr, func(r rune) bool { return r == ';' || unicode.IsSpace(r) })
}
