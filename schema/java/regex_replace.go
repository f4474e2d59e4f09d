package java

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// MaxGrowth is how much one replacement of all matches may add to a text.
const MaxGrowth = 16 << 20

// ErrTooLong reports a replacement that would add more.
var ErrTooLong = errors.New("the replacement would add more than 16 MiB to the text")

// ReplaceFirst is Matcher.replaceFirst: $1 and ${name} stand for groups, and a backslash quotes.
func (r *Regexp) ReplaceFirst(s, replacement string) (string, error) {
	return r.replace(s, replacement, false, 1)
}

// ReplaceAll is Matcher.replaceAll.
func (r *Regexp) ReplaceAll(s, replacement string) (string, error) {
	return r.replace(s, replacement, false, -1)
}

// ReplaceWhole replaces s if the whole of it matches, where ReplaceFirst may settle for a shorter match.
func (r *Regexp) ReplaceWhole(s, replacement string) (string, error) {
	return r.replace(s, replacement, true, 1)
}

// CheckReplacement reports a replacement that is malformed or names a group that r lacks.
func (r *Regexp) CheckReplacement(replacement string) error {
	_, err := r.template(replacement)
	return err
}

func (r *Regexp) replace(s, replacement string, whole bool, count int) (string, error) {
	template, err := r.template(replacement)
	if err != nil {
		return "", err
	}
	engines, _ := r.backtracking() // template has compiled them
	engine := engines.part
	if whole {
		engine = engines.whole
	}
	if count < 0 && hasMoreMatches(engine, s, MaxGrowth/max(len(replacement), 1)) {
		return "", ErrTooLong
	}
	replaced, err := engine.Replace(s, template, -1, count)
	return replaced, r.explain(err)
}

// hasMoreMatches counts only in a text that is long enough to hold so many. A timeout is left for the replacement to meet.
func hasMoreMatches(engine *regexp2.Regexp, s string, most int) bool {
	if len(s) < most {
		return false
	}
	for match, _ := engine.FindStringMatch(s); match != nil && most >= 0; match, _ = engine.FindNextMatch(match) {
		most--
	}
	return most < 0
}

// template rewrites a Java replacement in the engine's syntax.
func (r *Regexp) template(replacement string) (string, error) {
	engines, err := r.backtracking()
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for rest := replacement; rest != ""; {
		switch {
		case rest == `\`:
			return "", fmt.Errorf("replacement %q ends in a backslash", replacement)
		case rest[0] == '\\':
			out.WriteString(strings.ReplaceAll(rest[1:2], "$", "$$"))
			rest = rest[2:]
		case rest[0] == '$':
			group, after := groupReference(engines.part, rest[1:])
			if group < 0 {
				return "", fmt.Errorf(`replacement %q refers to a group that %q lacks; write \$ for a dollar sign`, replacement, r.expr)
			}
			out.WriteString("${" + strconv.Itoa(group) + "}")
			rest = after
		default:
			out.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	return out.String(), nil
}

// groupReference reads what follows a dollar sign. Like Java, it takes as many digits as still name a group.
func groupReference(engine *regexp2.Regexp, text string) (group int, rest string) {
	if braced, ok := strings.CutPrefix(text, "{"); ok {
		name, after, closed := strings.Cut(braced, "}")
		if !closed || name == "" {
			return -1, ""
		}
		return engine.GroupNumberFromName(name), after
	}
	groups := len(engine.GetGroupNumbers())
	group = -1
	for text != "" && text[0] >= '0' && text[0] <= '9' {
		longer := max(group, 0)*10 + int(text[0]-'0')
		if longer >= groups {
			break
		}
		group, text = longer, text[1:]
	}
	return group, text
}
