package java

import "unicode/utf8"

// charAt returns the character that follows the position, or precedes it, and the position beyond
// that character. Where the text ends, that is noMatch.
func charAt(text string, position int, backward bool) (char rune, beyond int) {
	switch {
	case backward && position > 0:
		char, width := utf8.DecodeLastRuneInString(text[:position])
		return char, position - width
	case backward || position == len(text):
		return 0, noMatch
	case text[position] < utf8.RuneSelf:
		return rune(text[position]), position + 1
	}
	char, width := utf8.DecodeRuneInString(text[position:])
	return char, position + width
}

// skipText returns the position beyond wanted, or noMatch, and how many characters it compared.
// With dots, a dotInText in wanted stands for any character but a newline.
func (n *regexNode) skipText(wanted string, dots bool, text string, position int) (beyond, compared int) {
	at, end := 0, len(wanted)
	if n.backward {
		at, end = end, at
	}
	for ; at != end; compared++ {
		var char rune
		want, next := charAt(wanted, at, n.backward)
		if char, position = charAt(text, position, n.backward); position == noMatch {
			break
		}
		if dots && wanted[min(at, next)] == dotInText {
			if char == '\n' {
				return noMatch, compared
			}
		} else if char != want && (!n.fold || !equalFold(char, want)) {
			return noMatch, compared
		}
		at = next
	}
	return position, compared
}

func (m *matcher) matchText(n *regexNode, position int) int {
	position, compared := n.skipText(n.text, true, m.text, position)
	m.stepsLeft -= compared
	return position
}

func (m *matcher) matchReference(n *regexNode, position int) int {
	wanted, matched := m.group(n.capture / 2)
	if !matched {
		return noMatch
	}
	position, compared := n.skipText(wanted, false, m.text, position)
	m.stepsLeft -= compared
	return position
}

// matchChar returns the position beyond one character of a run's class, or noMatch.
func (m *matcher) matchChar(n *regexNode, position int) int {
	m.stepsLeft -= 1 + len(n.class.members)/8
	if char, beyond := charAt(m.text, position, n.backward); beyond != noMatch && n.class.contains(char) {
		return beyond
	}
	return noMatch
}

// matchLeast matches the characters that a run must have.
func (m *matcher) matchLeast(n *regexNode, position int) int {
	for i := 0; i < n.least && position != noMatch; i++ {
		position = m.matchChar(n, position)
	}
	return position
}

// matchMore tries each length that a run may have beyond its least, with all that follows. A run without
// a bound has the same future wherever it started, so it fails at every position that it has passed.
func (m *matcher) matchMore(n *regexNode, first int, s loopState) int {
	if m.hasFailed(n, first, s) {
		return noMatch
	}
	position, endless := first, n.most == unbounded
	for length := n.least; ; length++ {
		if n.lazy {
			if end := m.run(n.next, position, s.movedOn(first, position)); end != noMatch || m.gaveUp {
				return end
			}
		}
		beyond := m.matchChar(n, position)
		if beyond == noMatch || length == n.most || endless && m.hasFailed(n, beyond, s.movedOn(first, beyond)) {
			break
		}
		position = beyond
	}
	for {
		if !n.lazy {
			if end := m.run(n.next, position, s.movedOn(first, position)); end != noMatch || m.gaveUp {
				return end
			}
		}
		if position == first {
			return m.fail(n, first, s)
		}
		if endless {
			m.fail(n, position, s.movedOn(first, position))
		}
		_, position = charAt(m.text, position, !n.backward)
	}
}

// holdsAt tests a node that matches a position and no text.
func (m *matcher) holdsAt(n *regexNode, position int) bool {
	before, previous := charAt(m.text, position, true)
	after, next := charAt(m.text, position, false)
	switch n.op {
	case opStart:
		return previous == noMatch
	case opEnd:
		return next == noMatch
	case opLineStart:
		return previous == noMatch || before == '\n'
	case opLineEnd:
		return next == noMatch || after == '\n'
	case opPreviousEnd:
		return position == m.previousEnd
	default:
		return isWordChar(before) != isWordChar(after) != n.negated
	}
}
