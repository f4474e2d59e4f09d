package java

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// regexFlags are what (?i) and its like switch on.
type regexFlags struct{ fold, multiline, dotAll, comments, unicode bool }

// A regexParser reads the syntax of java.util.regex. After its first fault it has nothing left to read.
type regexParser struct {
	regexFlags
	rest    string
	quoting bool // between \Q and \E
	depth   int
	groups  int // with the whole match, which is group 0
	names   map[string]int
	// referenced holds the groups that a back-reference names.
	referenced map[int]bool
	err        error
}

func (p *regexParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

// take consumes prefix if it comes next.
func (p *regexParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// takeUntil consumes and returns all up to a closing mark, and the mark too.
func (p *regexParser) takeUntil(mark string) string {
	text, rest, found := strings.Cut(p.rest, mark)
	if p.rest = rest; !found {
		p.fail("a %s is missing", mark)
	}
	return text
}

// takeWhile consumes and returns up to most of the given ASCII characters.
func (p *regexParser) takeWhile(chars string, most int) string {
	n := 0
	for n < min(most, len(p.rest)) && strings.IndexByte(chars, p.rest[n]) >= 0 {
		n++
	}
	text := p.rest[:n]
	p.rest = p.rest[n:]
	return text
}

func (p *regexParser) takeChar() rune {
	r, width := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[width:]
	return r
}

// more passes over what means nothing in itself, and reports whether anything is left.
func (p *regexParser) more() bool {
	for {
		switch {
		case p.quoting && p.take(`\E`):
			p.quoting = false
		case p.quoting:
			return p.rest != ""
		case p.take(`\Q`):
			p.quoting = true
		case p.comments && p.takeWhile(" \t\n\v\f\r", 1) != "":
		case p.comments && p.take("#"):
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		default:
			return p.rest != ""
		}
	}
}

// takeMark is take for a character that has its meaning only where it is not quoted.
func (p *regexParser) takeMark(mark string) bool { return p.more() && !p.quoting && p.take(mark) }

// parse reads the whole expression.
func (p *regexParser) parse() (*regexNode, error) {
	p.groups = 1
	root := p.alternatives()
	if p.rest != "" {
		p.fail("a ) closes no group")
	}
	for group := range p.referenced {
		if group >= p.groups {
			return nil, errors.New("a back-reference names a group that it lacks")
		}
	}
	return root, p.err
}

func (p *regexParser) alternatives() *regexNode {
	branches := [][]*regexNode{p.sequence()}
	for p.takeMark("|") {
		branches = append(branches, p.sequence())
	}
	return choiceOf(branches...)
}

// sequence gathers neighbouring characters in one node, so that a plain name costs little.
func (p *regexParser) sequence() (nodes []*regexNode) {
	var text []byte
	var textFolds bool
	endText := func() {
		if len(text) > 0 {
			nodes, text = append(nodes, &regexNode{op: opText, text: string(text), fold: textFolds}), text[:0]
		}
	}
	for p.more() && (p.quoting || p.rest[0] != '|' && p.rest[0] != ')') {
		if p.fold != textFolds {
			endText()
			textFolds = p.fold
		}
		char, node := p.atom()
		switch {
		case char == noChar && node == nil:
		case p.more() && !p.quoting && strings.IndexByte("*+?{", p.rest[0]) >= 0:
			endText()
			if node == nil {
				node = oneOf(p.classOf(char))
			}
			nodes = append(nodes, p.repetition(node))
		case node != nil:
			endText()
			nodes = append(nodes, node)
		case char == dot:
			text = append(text, dotInText)
		default:
			text = utf8.AppendRune(text, char)
		}
	}
	endText()
	return nodes
}

// What the parser returns in place of a character.
const (
	noChar rune = -1
	dot    rune = -2
)

func (p *regexParser) classOf(char rune) *charClass {
	if char == dot {
		return anyButNewline
	}
	return &charClass{members: []classMember{{first: char, last: char, fold: p.fold}}}
}

// atom returns a character or a node, or neither for a mere change of flags.
func (p *regexParser) atom() (rune, *regexNode) {
	char := p.takeChar()
	switch {
	case p.quoting:
	case char == '.' && p.dotAll:
		return noChar, oneOf(anyChar)
	case char == '.':
		return dot, nil
	case char == '^' && p.multiline:
		return noChar, &regexNode{op: opLineStart}
	case char == '^':
		return noChar, &regexNode{op: opStart}
	case char == '$' && p.multiline:
		return noChar, &regexNode{op: opLineEnd}
	case char == '$':
		return noChar, &regexNode{op: opEnd}
	case char == '[':
		return noChar, oneOf(p.class())
	case char == '(':
		return noChar, p.group()
	case char == '\\':
		return p.escape()
	case char == '{':
		p.fail(strayBrace)
	case char == '*' || char == '+' || char == '?':
		p.fail("a %c repeats nothing; write .* for any text", char)
	}
	return char, nil
}

const (
	decimalDigits = "0123456789"
	strayBrace    = `a { must start a repetition such as {2}; write \{ for the character`
)

// repetition reads the quantifier that follows node.
func (p *regexParser) repetition(node *regexNode) *regexNode {
	least, most := 0, unbounded
	switch p.takeChar() {
	case '+':
		least = 1
	case '?':
		most = 1
	case '{':
		least, most = p.bounds()
	}
	lazy := p.takeMark("?")
	switch {
	case node.op == opRun:
		node.least, node.most, node.lazy = least, most, lazy
	case least == 0 && most == 1 && lazy:
		node = choiceOf(nil, []*regexNode{node})
	case least == 0 && most == 1:
		node = choiceOf([]*regexNode{node}, nil)
	default:
		node = &regexNode{op: opRepeat, body: node, least: least, most: most, lazy: lazy}
	}
	if !lazy && p.takeMark("+") {
		return &regexNode{op: opAtomic, body: node}
	}
	return node
}

func (p *regexParser) bounds() (least, most int) {
	number := func() int {
		n, err := strconv.ParseInt(p.takeWhile(decimalDigits, math.MaxInt), 10, 32)
		if err != nil {
			p.fail(strayBrace)
		}
		return int(n)
	}
	least = number()
	if p.take(",}") {
		return least, unbounded
	}
	if most = least; p.take(",") {
		most = number()
	}
	if !p.take("}") {
		p.fail(strayBrace)
	} else if most < least {
		p.fail("the repetition {%d,%d} ends before it starts", least, most)
	}
	return least, most
}

// group reads what follows an opening parenthesis. It returns nil for a mere change of flags.
func (p *regexParser) group() *regexNode {
	outer := p.regexFlags
	inside := func() *regexNode {
		if p.depth++; p.depth > maxNesting {
			p.fail("its groups are nested more than %d deep", maxNesting)
		}
		node := p.alternatives()
		if !p.takeMark(")") {
			p.fail("a ) is missing")
		}
		p.depth--
		p.regexFlags = outer
		return node
	}
	switch {
	case p.take("?="):
		return &regexNode{op: opLookAhead, body: inside()}
	case p.take("?!"):
		return &regexNode{op: opLookAhead, negated: true, body: inside()}
	case p.take("?<="):
		return &regexNode{op: opLookBehind, body: inside()}
	case p.take("?<!"):
		return &regexNode{op: opLookBehind, negated: true, body: inside()}
	case p.take("?>"):
		return &regexNode{op: opAtomic, body: inside()}
	case p.take("?#"):
		p.takeUntil(")")
		return nil
	case p.take("?<"), p.take("?P<"):
		p.nameGroup(p.takeUntil(">"))
	case p.take("?"):
		if p.changeFlags(); p.take(":") {
			return inside()
		} else if !p.take(")") {
			p.fail("a group that starts with (? is of an unknown kind")
		}
		return nil
	}
	group := p.groups
	p.groups++
	return choiceOf([]*regexNode{{op: opSave, capture: 2 * group}, inside(), {op: opSave, capture: 2*group + 1}})
}

func (p *regexParser) nameGroup(name string) {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isWordChar(r) }) || p.names[name] != 0 {
		p.fail("a group needs a name of its own, of letters and digits")
	}
	if p.names == nil {
		p.names = map[string]int{}
	}
	p.names[name] = p.groups
}

// changeFlags accepts d and u without effect, since only \n ends a line, and case is always that of Unicode.
func (p *regexParser) changeFlags() {
	on := true
	for _, letter := range p.takeWhile("imsxduU-", math.MaxInt) {
		switch letter {
		case '-':
			on = false
		case 'i':
			p.fold = on
		case 'm':
			p.multiline = on
		case 's':
			p.dotAll = on
		case 'x':
			p.comments = on
		case 'U':
			p.unicode = on
		}
	}
}

// class reads what follows an opening bracket. Java's classes nest to form a union.
func (p *regexParser) class() *charClass {
	class := &charClass{negated: p.take("^")}
	for open := 1; open > 0; {
		switch {
		case !p.more():
			p.fail("unclosed character class")
			return class
		case p.takeMark("&&"), p.takeMark("[^"):
			p.fail("intersections and nested negations of classes are not supported: use a lookahead such as (?![aeiou])[a-z]")
		case p.takeMark("["):
			open++
		case len(class.members) > 0 && p.takeMark("]"):
			open--
		default:
			class.members = append(class.members, p.classRange())
		}
	}
	return class
}

func (p *regexParser) classRange() classMember {
	member := p.classChar()
	if member.named != nil || !p.more() || strings.HasPrefix(p.rest, "-]") || strings.HasPrefix(p.rest, "-[") || !p.takeMark("-") || !p.more() {
		return member
	}
	last := p.classChar()
	if member.last = last.last; last.named != nil || member.last < member.first {
		p.fail("a range of characters ends before it starts, or ends in a class")
	}
	return member
}

func (p *regexParser) classChar() classMember {
	char := p.takeChar()
	if char == '\\' && !p.quoting {
		return p.escapedMember()
	}
	return classMember{first: char, last: char, fold: p.fold}
}
