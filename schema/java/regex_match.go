package java

import (
	"math"
	"slices"
	"sync"
	"unicode/utf8"
)

// The limits of a match on a value. They count work and not time, so a busy machine gets the same answer.
const (
	maxSteps     = 200_000_000
	maxDepth     = 100_000
	maxMemoBytes = 32 << 20
)

const noMatch = -1

// A matcher backtracks in Java's order, so that it finds the same match and the same groups. It remembers
// each state that has failed at each position and never tries it again, so no expression takes exponential
// time, and one without lookarounds, atomic groups and back-references takes time linear in the text.
type matcher struct {
	*regexProgram
	text        string
	whole       bool // a match must end where the text does
	allCaptures bool // else only the groups that back-references read are saved
	captures    []int
	previousEnd int
	memo

	stepsLeft, depthLeft int
	gaveUp               bool
}

// A memo holds what is known for as long as the groups that back-references read stay the same.
type memo struct {
	failures []uint64       // a bit for each state and position
	bodyEnds map[bodyAt]int // of the long matches of lookarounds and atomic groups
}

type bodyAt struct {
	node     *regexNode
	position int
}

// A loopState is what the future of a match depends on, besides the node and the position.
type loopState struct {
	// count has a digit for each enclosing loop, the innermost last: its iterations so far, in the base of its counts.
	count int
	// idle is how many of the innermost loops have matched nothing yet in their present iteration.
	idle int
}

var matchers = sync.Pool{New: func() any { return new(matcher) }}

// newMatcher returns a matcher to release after use. With limited, it gives up on a text that needs too much work.
func (r *Regexp) newMatcher(text string, limited bool) *matcher {
	m := matchers.Get().(*matcher)
	*m = matcher{
		regexProgram: &r.program, text: text, captures: slices.Grow(m.captures[:0], 2*r.groups)[:2*r.groups],
		memo: memo{failures: m.failures[:0]}, stepsLeft: math.MaxInt, depthLeft: math.MaxInt,
	}
	words := (m.states*(len(text)+1) + 63) / 64
	if limited {
		m.stepsLeft, m.depthLeft = maxSteps, maxDepth
		if m.gaveUp = 8*words > maxMemoBytes; m.gaveUp {
			return m
		}
	}
	m.failures = slices.Grow(m.failures, words)[:words]
	clear(m.failures)
	return m
}

func (m *matcher) release() {
	const mostKeptWords = 1 << 15
	if m.regexProgram, m.text, m.bodyEnds = nil, "", nil; cap(m.failures) <= mostKeptWords {
		matchers.Put(m)
	}
}

// matchAt reports whether a match starts at the position, and leaves its groups in m.captures.
func (m *matcher) matchAt(position int) bool {
	for i := range m.captures {
		m.captures[i] = noMatch
	}
	m.stepsLeft -= len(m.captures)
	end := m.run(m.start, position, loopState{})
	m.captures[0], m.captures[1] = position, end
	return end != noMatch && !m.gaveUp
}

// find looks for the first match that starts at from or later.
func (m *matcher) find(from int) bool {
	if m.usesPreviousEnd {
		m.stepsLeft -= len(m.failures)
		clear(m.failures)
		clear(m.bodyEnds)
	}
	for from <= len(m.text) && !m.gaveUp {
		if m.matchAt(from) {
			return true
		}
		from = m.after(from)
	}
	return false
}

// after returns the position that follows the character at position, and one past the end at the end.
func (m *matcher) after(position int) int {
	_, width := utf8.DecodeRuneInString(m.text[position:])
	return position + max(width, 1)
}

// group returns the text of a group, if it took part in the match.
func (m *matcher) group(number int) (text string, matched bool) {
	start, end := m.captures[2*number], m.captures[2*number+1]
	if start == noMatch || end == noMatch {
		return "", false
	}
	return m.text[start:end], true
}

// run returns where the match that goes on from n ends, or noMatch.
func (m *matcher) run(n *regexNode, position int, s loopState) int {
	if m.depthLeft--; m.depthLeft < 0 {
		m.gaveUp = true
	}
	end := m.follow(n, position, s)
	m.depthLeft++
	return end
}

// follow goes from node to node until it comes to one that has several ways on.
func (m *matcher) follow(n *regexNode, position int, s loopState) int {
	for position != noMatch {
		if m.stepsLeft--; m.stepsLeft < 0 || m.gaveUp {
			m.gaveUp = true
			break
		}
		from := position
		switch n.op {
		case opText:
			position = m.matchText(n, position)
		case opReference:
			position = m.matchReference(n, position)
		case opRun:
			if position = m.matchLeast(n, position); position != noMatch && n.most > n.least {
				return m.matchMore(n, position, s.movedOn(from, position))
			}
		case opChoice:
			return m.choose(n, position, s)
		case opRepeat:
			s.count *= n.counts()
		case opLoop:
			return m.loop(n, position, s)
		case opIterated:
			n, s = afterIteration(n.body, s)
			continue
		case opSave:
			if m.saves(n) {
				return m.save(n, position, s)
			}
		case opAtomic, opLookAhead, opLookBehind:
			if m.saves(n) {
				return m.matchSavingBody(n, position, s)
			}
			position = m.matchBody(n, position)
		case opAccept, opMatch:
			if n.op == opMatch && m.whole && position < len(m.text) {
				return noMatch
			}
			return position
		default:
			if !m.holdsAt(n, position) {
				return noMatch
			}
		}
		n, s = n.next, s.movedOn(from, position)
	}
	return noMatch
}

func (s loopState) movedOn(from, to int) loopState {
	if from != to {
		s.idle = 0
	}
	return s
}

func (m *matcher) bit(n *regexNode, position int, s loopState) (word *uint64, mask uint64) {
	i := (n.state+s.count*n.idleStates+s.idle)*(len(m.text)+1) + position
	return &m.failures[i>>6], 1 << (i & 63)
}

func (m *matcher) hasFailed(n *regexNode, position int, s loopState) bool {
	word, mask := m.bit(n, position, s)
	return *word&mask != 0
}

func (m *matcher) fail(n *regexNode, position int, s loopState) int {
	word, mask := m.bit(n, position, s)
	*word |= mask
	return noMatch
}

func (m *matcher) choose(n *regexNode, position int, s loopState) int {
	if m.hasFailed(n, position, s) {
		return noMatch
	}
	for _, branch := range n.branches {
		if end := m.run(branch[0], position, s); end != noMatch {
			return end
		}
	}
	return m.fail(n, position, s)
}

func (m *matcher) loop(n *regexNode, position int, s loopState) int {
	if m.hasFailed(n, position, s) {
		return noMatch
	}
	done, end := s.count%n.counts(), noMatch
	for _, again := range [2]bool{!n.lazy, n.lazy} {
		if again && done < n.most {
			end = m.run(n.body, position, loopState{s.count, s.idle + 1})
		} else if !again && done >= n.least {
			end = m.run(n.next, position, loopState{s.count / n.counts(), s.idle})
		}
		if end != noMatch {
			return end
		}
	}
	return m.fail(n, position, s)
}

// afterIteration leaves a loop whose body has matched nothing, as Java does, and otherwise counts the iteration.
func afterIteration(loop *regexNode, s loopState) (*regexNode, loopState) {
	if s.idle > 0 {
		return loop.next, loopState{s.count / loop.counts(), s.idle - 1}
	}
	if s.count%loop.counts() < loop.counts()-1 {
		s.count++
	}
	return loop, s
}

func (m *matcher) saves(n *regexNode) bool { return n.referenced || n.captures && m.allCaptures }

func (m *matcher) save(n *regexNode, position int, s loopState) int {
	previous := m.captures[n.capture]
	m.captures[n.capture] = position
	end := m.runAfterSaving(n, position, s)
	if end == noMatch {
		m.captures[n.capture] = previous
	}
	return end
}

// runAfterSaving goes on from a node that has changed groups. If a back-reference reads one, what failed before may now match.
func (m *matcher) runAfterSaving(n *regexNode, position int, s loopState) int {
	if !n.referenced {
		return m.run(n.next, position, s)
	}
	outer := m.memo
	m.memo = memo{failures: make([]uint64, len(outer.failures))}
	m.stepsLeft -= len(m.failures)
	end := m.run(n.next, position, s)
	m.memo = outer
	return end
}

// matchBody matches a lookaround or an atomic group, and returns the position to go on from.
func (m *matcher) matchBody(n *regexNode, position int) int {
	const stepsWorthRemembering, mostRemembered = 64, 1 << 18
	end, known := m.bodyEnds[bodyAt{n, position}]
	if !known {
		steps := m.stepsLeft
		end = m.run(n.body, position, loopState{})
		if end != noMatch && !m.saves(n) && steps-m.stepsLeft > stepsWorthRemembering {
			if m.bodyEnds == nil || len(m.bodyEnds) == mostRemembered {
				m.bodyEnds = map[bodyAt]int{}
			}
			m.bodyEnds[bodyAt{n, position}] = end
		}
	}
	switch {
	case n.op == opAtomic:
		return end
	case n.negated == (end == noMatch):
		return position
	}
	return noMatch
}

// matchSavingBody is matchBody and what follows it, for a body whose groups must be taken back on a failure.
func (m *matcher) matchSavingBody(n *regexNode, position int, s loopState) int {
	previous := slices.Clone(m.captures)
	m.stepsLeft -= len(previous)
	m.depthLeft -= len(previous) / 16 // the copy takes as much memory as that many calls
	end := m.matchBody(n, position)
	if end != noMatch {
		end = m.runAfterSaving(n, end, s.movedOn(position, end))
	}
	m.depthLeft += len(previous) / 16
	if end == noMatch {
		copy(m.captures, previous)
	}
	return end
}
