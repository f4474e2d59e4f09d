package exposure

import (
	"regexp"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/internal/spelling"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// A name holds a schema and a table, and for a column that too.
type name []string

func (n name) String() string { return strings.Join(n, ".") }

func (n name) table() schema.TableID { return schema.TableID{Schema: n[0], Name: n[1]} }

// asRule returns an entry of a list that matches n.
func (n name) asRule() string {
	parts := make([]string, len(n))
	for i, part := range n {
		parts[i] = strings.ReplaceAll(regexp.QuoteMeta(part), ",", `\,`)
	}
	return strings.Join(parts, ".")
}

// A pattern is one entry of a rule's list.
type pattern struct {
	written      *java.Regexp
	alternatives []*alternative
}

// An alternative is a part of a pattern that stands for whole names. Each is judged alone, since one
// that works says nothing of the others.
type alternative struct {
	expr     *java.Regexp
	repaired java.Patterns // what it probably means, if it is written in another notation
	readings java.Patterns // those, itself, and its pieces if it may be a list
	words    []string
	// literal is set by \Q, with which a user says that the names are spelled as they are meant.
	literal bool

	matched bool
	unused  []string // the words that are in no name that it has matched
}

func newPattern(written *java.Regexp) *pattern {
	exprs := java.Patterns{written}
	if pieces := splitAlternatives(written.String()); len(pieces) > 1 {
		if compiled := compileValid(pieces); len(compiled) == len(pieces) {
			exprs = compiled
		}
	}
	p := &pattern{written: written}
	for _, expr := range exprs {
		p.alternatives = append(p.alternatives, newAlternative(expr))
	}
	return p
}

func newAlternative(expr *java.Regexp) *alternative {
	text := expr.String()
	a := &alternative{expr: expr, literal: strings.Contains(text, `\Q`)}
	repaired := repair(text)
	a.words = wordsOf(repaired)
	// Without a word, the spaces or quotes are all that the expression asks for.
	if repaired != text && len(a.words) > 0 && !a.literal {
		a.repaired = compileValid([]string{repaired})
	}
	a.readings = append(java.Patterns{expr}, a.repaired...)
	pieces := slices.DeleteFunc(splitMisjoined(repaired), func(piece string) bool { return len(wordsOf(piece)) == 0 })
	if len(pieces) > 0 && pieces[0] != repaired {
		a.readings = append(a.readings, compileValid(pieces)...)
	}
	a.unused = slices.Clone(a.words)
	return a
}

func compileValid(exprs []string) (valid java.Patterns) {
	for _, expr := range exprs {
		if compiled, err := java.CompileFold(expr); err == nil {
			valid = append(valid, compiled)
		}
	}
	return valid
}

// note records what the pattern matches of some names that exist, or once did.
func (p *pattern) note(existing ...string) {
	for _, a := range p.alternatives {
		for i := 0; i < len(existing) && !a.fullyUsed(); i++ {
			if a.expr.Matches(existing[i]) {
				lower := strings.ToLower(existing[i])
				a.matched, a.unused = true, slices.DeleteFunc(a.unused, func(word string) bool { return strings.Contains(lower, word) })
			}
		}
	}
}

func (a *alternative) fullyUsed() bool { return a.matched && len(a.unused) == 0 }

// inDoubt reports whether the pattern can nearly match any name. If not, that spares a look at each.
func (p *pattern) inDoubt() bool {
	return slices.ContainsFunc(p.alternatives, func(a *alternative) bool { return !a.fullyUsed() || len(a.repaired) > 0 })
}

func (p *pattern) matched() bool {
	return slices.ContainsFunc(p.alternatives, func(a *alternative) bool { return a.matched })
}

// nearlyMatches reports whether the pattern does not match n, and yet was probably meant to.
// A pattern that names a table that exists is taken at its word.
func (p *pattern) nearlyMatches(n name, tables tableSet) bool {
	return slices.ContainsFunc(p.alternatives, func(a *alternative) bool { return a.nearlyMatches(n, tables) }) && !p.written.Matches(n.String())
}

func (a *alternative) nearlyMatches(n name, tables tableSet) bool {
	if len(a.repaired) > 0 && a.repaired.Match(n.String()) || !a.matched && a.matchesMisqualified(n, tables) {
		return true
	}
	if a.literal {
		return false
	}
	suspects := n
	// A rule that works and covers every table tends to list columns that no table has yet. It may still
	// list tables, if it spells out another part of the name.
	if a.matched && !a.mentions(n[1]) {
		if !slices.ContainsFunc(n, a.mentions) {
			return false
		}
		suspects = n[:2]
	}
	for _, word := range a.unused {
		// Such a word is the start or the end of names, with a wildcard beside it.
		if strings.HasPrefix(word, "_") || strings.HasSuffix(word, "_") {
			continue
		}
		for i, part := range suspects {
			if strings.EqualFold(word, part) || !spelling.IsTypo(word, part) {
				continue
			}
			misspelled := slices.Clone(n)
			if misspelled[i] = word; misspelled.table() != n.table() && tables.has(misspelled.table()) {
				continue
			}
			if a.readings.Match(misspelled.String()) || !a.matched && a.matchesMisqualified(misspelled, tables) {
				return true
			}
		}
	}
	return false
}

// mostPrefixes allows for a topic prefix with a dot in it, followed by the database.
const mostPrefixes = 3

// matchesMisqualified reports whether it matches n with a part left out, parts put in front, or another schema.
func (a *alternative) matchesMisqualified(n name, tables tableSet) bool {
	matches := func(parts ...string) bool { return a.readings.Match(name(parts).String()) }
	last := n[len(n)-1]
	if matches(n...) || matches(n[1:]...) || matches(last) {
		return true
	}
	if !a.mentions(n[1]) && !a.mentions(last) {
		return false
	}
	if a.mentions(last) && matches(n[0], last) {
		return true
	}
	for count := 1; count <= min(mostPrefixes, len(a.words)) && a.mentions(n[0]); count++ {
		if matches(slices.Concat(a.words[:count], n)...) {
			return true
		}
	}
	moved := slices.Concat(name{a.words[0]}, n[1:])
	return !a.literal && !tables.has(moved.table()) && !spelling.DifferInNumbers(moved[0], n[0]) && matches(moved...)
}

func (a *alternative) mentions(part string) bool {
	return slices.ContainsFunc(a.words, func(word string) bool { return strings.EqualFold(word, part) })
}

// A tableSet holds tables whatever their letter case, as rules match them.
type tableSet map[string]bool

func (s tableSet) add(id schema.TableID)      { s[strings.ToLower(id.String())] = true }
func (s tableSet) has(id schema.TableID) bool { return s[strings.ToLower(id.String())] }
