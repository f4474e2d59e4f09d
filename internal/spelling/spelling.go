// Package spelling tells a misspelled name from another name.
package spelling

import (
	"slices"
	"strings"
	"unicode"
)

// shortest is the length below which one edit makes any name of any other.
const shortest = 3

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// IsTypo reports whether written is probably a mistake for name: the two differ only in letter case, in
// separators, in a plural's ending, or by one edit. Names that differ in their numbers are different names.
func IsTypo(written, name string) bool {
	if written == name {
		return false
	}
	written, name = separators.Replace(strings.ToLower(written)), separators.Replace(strings.ToLower(name))
	if written == name {
		return true
	}
	if max(len(written), len(name)) < shortest || DifferInNumbers(written, name) {
		return false
	}
	return isPlural(written, name) || isPlural(name, written) || oneEditApart([]rune(written), []rune(name))
}

// DifferInNumbers reports whether two names are the same but for their digits, as tenant_1 and tenant_20 are.
func DifferInNumbers(a, b string) bool {
	return a != b && strings.EqualFold(withoutDigits(a), withoutDigits(b))
}

func withoutDigits(name string) string {
	return strings.Join(strings.FieldsFunc(name, unicode.IsDigit), "")
}

func isPlural(plural, singular string) bool {
	stem, endsInY := strings.CutSuffix(singular, "y")
	return plural == singular+"es" || endsInY && plural == stem+"ies"
}

// oneEditApart reports whether one letter is added, left out or replaced, or two neighbours are swapped.
func oneEditApart(a, b []rune) bool {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && slices.Equal(b, []rune{a[1], a[0]})
}
