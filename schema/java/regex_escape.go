package java

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

var escapedPositions = map[string]regexOp{"A": opStart, "z": opEnd, "Z": opEnd, "G": opPreviousEnd, "b": opBoundary, "B": opBoundary}

// escape reads what follows a backslash outside a class, and returns a character or a node.
func (p *regexParser) escape() (rune, *regexNode) {
	if letter := p.takeWhile("AzZGbB", 1); letter != "" {
		return noChar, &regexNode{op: escapedPositions[letter], negated: letter == "B"}
	}
	if digit := p.takeWhile(decimalDigits[1:], 1); digit != "" {
		// Like Java, take as many digits as still name a group.
		group := int(digit[0] - '0')
		for p.rest != "" && unicode.IsDigit(rune(p.rest[0])) && group*10+int(p.rest[0]-'0') < p.groups {
			group = group*10 + int(p.takeChar()-'0')
		}
		return noChar, p.reference(group)
	}
	switch {
	case p.take("k<"):
		group := p.names[p.takeUntil(">")]
		if group == 0 {
			p.fail("a back-reference names a group that it lacks")
		}
		return noChar, p.reference(group)
	case p.take("R"):
		vertical := &charClass{members: []classMember{{named: escapedClasses['v']}}}
		return noChar, choiceOf([]*regexNode{{op: opText, text: "\r\n"}}, []*regexNode{oneOf(vertical)})
	}
	member := p.escapedMember()
	if member.named == nil {
		return member.first, nil
	}
	return noChar, oneOf(&charClass{members: []classMember{member}})
}

func (p *regexParser) reference(group int) *regexNode {
	if p.referenced == nil {
		p.referenced = map[int]bool{}
	}
	p.referenced[group] = true
	return &regexNode{op: opReference, capture: 2 * group, fold: p.fold}
}

// escapedMember reads an escape that stands for a character or a class of them.
func (p *regexParser) escapedMember() classMember {
	if p.rest == "" {
		p.fail("it ends in a backslash")
	}
	letter := p.takeChar()
	if class := escapedClasses[letter|0x20]; class != nil {
		if wider := unicodeEscapedClasses[letter|0x20]; p.unicode && wider != nil {
			class = wider
		}
		return classMember{named: class, negated: letter < 'a'}
	}
	if letter != 'p' && letter != 'P' {
		char := p.escapedChar(letter)
		return classMember{first: char, last: char, fold: p.fold}
	}
	name := string(p.takeChar())
	if name == "{" {
		name = p.takeUntil("}")
	}
	class := namedClass(name)
	if class == nil {
		p.fail("there is no class of characters called %s", excerpt(name))
	}
	return classMember{named: class, negated: letter == 'P', fold: p.fold}
}

func (p *regexParser) escapedChar(letter rune) rune {
	const hexDigits = decimalDigits + "abcdefABCDEF"
	code := func(digits string, base, least int) rune {
		n, err := strconv.ParseUint(digits, base, 31)
		if err != nil || len(digits) < least || n > unicode.MaxRune {
			p.fail(`the digits after \%c are not the code of a character`, letter)
			return 0
		}
		return rune(n)
	}
	switch control := strings.IndexRune("tnrfae", letter); {
	case control >= 0:
		return rune("\t\n\r\f\a\x1B"[control])
	case letter == 'c' && p.rest != "":
		return p.takeChar() ^ 0x40
	case letter == '0':
		return code(p.takeWhile("0123", 1)+p.takeWhile(decimalDigits[:8], 2), 8, 1)
	case letter == 'x' && p.take("{"):
		return code(p.takeUntil("}"), 16, 1)
	case letter == 'x':
		return code(p.takeWhile(hexDigits, 2), 16, 2)
	case letter == 'u':
		char := code(p.takeWhile(hexDigits, 4), 16, 4)
		if char >= 0xD800 && char < 0xDC00 && (strings.HasPrefix(p.rest, `\uD`) || strings.HasPrefix(p.rest, `\ud`)) && p.take(`\u`) {
			return utf16.DecodeRune(char, code(p.takeWhile(hexDigits, 4), 16, 4))
		}
		return char
	case letter <= unicode.MaxASCII && (unicode.IsLetter(letter) || unicode.IsDigit(letter)):
		p.fail(`unsupported escape \%c`, letter)
	}
	return letter
}
