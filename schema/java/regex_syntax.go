package java

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// posixClasses are Java's named classes, which hold ASCII only.
var posixClasses = map[string]string{
	"Lower": `a-z`, "Upper": `A-Z`, "Alpha": `a-zA-Z`, "Digit": `0-9`, "Alnum": `a-zA-Z0-9`,
	"Punct": `\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E`, "Graph": `\x21-\x7E`, "Print": `\x20-\x7E`,
	"Blank": ` \t`, "Cntrl": `\x00-\x1F\x7F`, "XDigit": `0-9a-fA-F`, "Space": ` \t\n\x0B\f\r`,
}

var repetition = regexp.MustCompile(`^\{\d+(,\d*)?\}`)

// translate rewrites the Java syntax that the engine would read differently, and refuses what it cannot run.
func translate(expr string) (string, error) {
	var out strings.Builder
	depth := 0 // of character classes; Java's nest to form a union
	for rest := expr; rest != ""; {
		piece, size := rest[:1], 1
		switch {
		case rest[0] == '\\':
			var err error
			if piece, size, err = translateEscape(rest, depth > 0); err != nil {
				return "", err
			}
		case depth > 0 && (strings.HasPrefix(rest, "&&") || strings.HasPrefix(rest, "[^")):
			return "", errors.New("intersections and nested negations of classes are not supported: use a lookahead such as (?![aeiou])[a-z]")
		case rest[0] == '{' && depth == 0 && !repetition.MatchString(rest):
			return "", errors.New(`a { must start a repetition such as {2}; write \{ for the character`)
		case rest[0] == '[':
			if depth++; depth > 1 {
				piece = ""
			} else if strings.HasPrefix(rest, "[]") || strings.HasPrefix(rest, "[^]") {
				size = strings.IndexByte(rest, ']') + 1
				piece = rest[:size-1] + `\]`
			}
		case rest[0] == ']' && depth > 0:
			if depth--; depth > 0 {
				piece = ""
			}
		}
		out.WriteString(piece)
		rest = rest[size:]
	}
	if depth > 0 {
		return "", errors.New("unclosed character class")
	}
	return out.String(), nil
}

func translateEscape(text string, inClass bool) (piece string, size int, err error) {
	if len(text) < 2 {
		return "", 0, errors.New("it ends in a backslash")
	}
	class := func(members string, negated bool, size int) (string, int, error) {
		switch {
		case inClass && negated:
			return "", 0, fmt.Errorf("%s is not supported inside a class", text[:size])
		case inClass:
			return members, size, nil
		case negated:
			return "[^" + members + "]", size, nil
		}
		return "[" + members + "]", size, nil
	}
	switch letter := text[1]; {
	case letter == 'Q':
		quoted, _, _ := strings.Cut(text[2:], `\E`)
		piece = strings.NewReplacer("-", `\-`).Replace(regexp2.Escape(quoted))
		return piece, min(len(text), len(quoted)+4), nil
	case letter == 'h' || letter == 'H':
		return class(` \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000`, letter == 'H', 2)
	case letter == 'v' || letter == 'V':
		return class(`\n\x0B\f\r\x85\u2028\u2029`, letter == 'V', 2)
	case letter == 'R':
		return `(?:\r\n|[\n\x0B\f\r\x85\u2028\u2029])`, 2, nil
	case (letter == 'p' || letter == 'P') && strings.HasPrefix(text[2:], "{") && strings.Contains(text, "}"):
		name, _, _ := strings.Cut(text[3:], "}")
		if members, ok := posixClasses[name]; ok {
			return class(members, letter == 'P', len(name)+4)
		}
		return text[:3] + strings.TrimPrefix(name, "Is") + "}", len(name) + 4, nil
	case letter == 'x' && strings.HasPrefix(text[2:], "{") && strings.Contains(text, "}"):
		size = strings.IndexByte(text, '}') + 1
		return text[:size], size, nil
	case strings.IndexByte("gijlmoqyCEFIJKLMNOTUXY", letter) >= 0:
		return "", 0, fmt.Errorf("unsupported escape %s", text[:2])
	}
	return text[:2], 2, nil
}
