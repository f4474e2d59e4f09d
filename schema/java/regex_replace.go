package java

import (
	"errors"
	"fmt"
	"strings"
)

// MaxGrowth is the most bytes by which a replacement may lengthen a text.
const MaxGrowth = 16 << 20

// ErrTooLong reports a result that is past MaxGrowth.
var ErrTooLong = errors.New("it would lengthen a text by more than 16 MiB")

// A replaceMode says which matches are replaced.
type replaceMode uint8

const (
	replaceFirst replaceMode = iota
	replaceAll
	replaceWhole
)

// ReplaceFirst is Matcher.replaceFirst: $1 and ${name} stand for groups, and a backslash quotes.
func (r *Regexp) ReplaceFirst(s, replacement string) (string, error) {
	return r.replace(s, replacement, replaceFirst)
}

// ReplaceAll is Matcher.replaceAll.
func (r *Regexp) ReplaceAll(s, replacement string) (string, error) {
	return r.replace(s, replacement, replaceAll)
}

// ReplaceWhole replaces s if the whole of it matches, where ReplaceFirst may settle for a shorter match.
func (r *Regexp) ReplaceWhole(s, replacement string) (string, error) {
	return r.replace(s, replacement, replaceWhole)
}

// CheckReplacement reports a replacement that is malformed or names a group that r lacks.
func (r *Regexp) CheckReplacement(replacement string) error {
	_, err := r.template(replacement)
	return err
}

func (r *Regexp) replace(s, replacement string, mode replaceMode) (string, error) {
	template, err := r.template(replacement)
	if err != nil {
		return "", err
	}
	m := r.newMatcher(s, true)
	defer m.release()
	m.allCaptures, m.whole = true, mode == replaceWhole
	var out strings.Builder
	for from := 0; m.whole && m.matchAt(0) || !m.whole && m.find(from); {
		start, end := m.captures[0], m.captures[1]
		out.WriteString(s[m.previousEnd:start])
		for _, piece := range template {
			if piece.text == "" {
				piece.text, _ = m.group(piece.group)
			}
			if out.WriteString(piece.text); out.Len() > len(s)+MaxGrowth {
				return "", fmt.Errorf("replacing the matches of %s: %w", excerpt(r.expr), ErrTooLong)
			}
		}
		m.stepsLeft -= len(template)
		if m.previousEnd, from = end, end; mode != replaceAll {
			break
		} else if start == end {
			from = m.after(end)
		}
	}
	if err := r.failure(m); err != nil {
		return "", err
	}
	out.WriteString(s[m.previousEnd:])
	return out.String(), nil
}

// A replacementPiece is text, or without text a group.
type replacementPiece struct {
	text  string
	group int
}

func (r *Regexp) template(replacement string) (pieces []replacementPiece, err error) {
	for rest := replacement; rest != ""; {
		var piece replacementPiece
		switch plain := strings.IndexAny(rest, `\$`); {
		case plain < 0:
			piece.text, rest = rest, ""
		case plain > 0:
			piece.text, rest = rest[:plain], rest[plain:]
		case rest == `\`:
			return nil, fmt.Errorf("replacement %s ends in a backslash", excerpt(replacement))
		case rest[0] == '\\':
			piece.text, rest = rest[1:2], rest[2:]
		default:
			if piece.group, rest = r.groupReference(rest[1:]); piece.group < 0 {
				return nil, fmt.Errorf(`replacement %s refers to a group that %s lacks; write \$ for a dollar sign`, excerpt(replacement), excerpt(r.expr))
			}
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

// groupReference reads what follows a dollar sign. Like Java, it takes as many digits as still name a group.
func (r *Regexp) groupReference(text string) (group int, rest string) {
	if braced, ok := strings.CutPrefix(text, "{"); ok {
		name, after, closed := strings.Cut(braced, "}")
		group, found := r.names[name]
		if !found {
			group, name = r.groupNumber(name)
			found = name == ""
		}
		if !closed || !found {
			return -1, ""
		}
		return group, after
	}
	return r.groupNumber(text)
}

func (r *Regexp) groupNumber(text string) (group int, rest string) {
	group = -1
	for text != "" && text[0] >= '0' && text[0] <= '9' {
		longer := max(group, 0)*10 + int(text[0]-'0')
		if longer >= r.groups {
			break
		}
		group, text = longer, text[1:]
	}
	return group, text
}
