package java

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The limits of an expression. Within them, a match on a name needs little time and memory.
const (
	maxNesting = 100
	// maxParts counts each run of text, class, group and alternative, as often as a counted group repeats it.
	maxParts = 100_000
	// maxCostlyParts is for the parts that are tried again and again: those in a group
	// that repeats without a bound, and all in an expression with a back-reference.
	maxCostlyParts = 1000
	// maxReferenced is low because each such group multiplies the work by the square of the text's length.
	maxReferenced = 2
)

const unbounded = math.MaxInt32

// dotInText stands for a dot in a node's text. No UTF-8 holds this byte.
const dotInText = 0xFF

type regexOp uint8

const (
	opText       regexOp = iota
	opRun                // from least to most characters of a class
	opChoice             // one of the branches
	opRepeat             // enters the repetition of body
	opLoop               // decides whether to match body once more
	opIterated           // follows body; its own body is the opLoop
	opSave               // notes where a group starts or ends
	opReference          // matches a group's text again
	opAtomic             // the first match of body only
	opLookAhead          // body matches here
	opLookBehind         // body matches backward from here
	opAccept             // ends the body of one of the last three
	opMatch              // ends the expression
	opStart
	opEnd
	opLineStart
	opLineEnd
	opBoundary
	opPreviousEnd
)

// A regexNode is a part of an expression. The parser makes a tree of them, and a linker turns that into a graph.
type regexNode struct {
	op                            regexOp
	fold, lazy, negated, backward bool
	// captures is set where the node or its body saves a group, and referenced if a back-reference reads that group.
	captures, referenced bool

	text        string
	class       *charClass
	least, most int
	capture     int // a position in the matcher's captures
	// state is the first of the node's numbers among the states whose failures the matcher remembers.
	// It has one for each count and each number of idle loops; see loopState.
	state, idleStates int

	branches [][]*regexNode // once linked, each holds only its first node
	body     *regexNode
	next     *regexNode
}

func choiceOf(branches ...[]*regexNode) *regexNode {
	return &regexNode{op: opChoice, branches: branches}
}

func oneOf(class *charClass) *regexNode {
	return &regexNode{op: opRun, class: class, least: 1, most: 1}
}

// counts is how many numbers of iterations a loop tells apart.
func (n *regexNode) counts() int {
	if n.most == unbounded {
		return n.least + 1
	}
	return n.most + 1
}

var (
	acceptNode = &regexNode{op: opAccept}
	matchNode  = &regexNode{op: opMatch}
)

// A regexProgram is a linked expression.
type regexProgram struct {
	start           *regexNode
	states, parts   int
	usesPreviousEnd bool
}

// A linker gives each node its successor and its states.
type linker struct {
	regexProgram
	referenced           map[int]bool
	costlyParts          int
	saves, referredSaves int
	err                  error
}

// A scope is what encloses a node.
type scope struct {
	counts            int // the product of the loops' counts
	loops             int
	backward          bool
	repeated, endless bool
}

func link(root *regexNode, referenced map[int]bool) (regexProgram, error) {
	l := linker{referenced: referenced}
	l.start = l.link(root, matchNode, scope{counts: 1})
	switch {
	case l.parts > maxParts:
		l.err = fmt.Errorf("it has more than %d parts once its counted groups are written out: lower the counts, or write * or +", maxParts)
	case len(referenced) > maxReferenced:
		l.err = fmt.Errorf("its back-references name more than %d groups, so a match could take too long", maxReferenced)
	case len(referenced) > 0 && l.parts > maxCostlyParts:
		l.err = fmt.Errorf("it has a back-reference and more than %d parts, so a match could take too long: split it", maxCostlyParts)
	case l.costlyParts > maxCostlyParts:
		l.err = fmt.Errorf("it has more than %d parts in groups that repeat without a bound, so a match could take too long: split it", maxCostlyParts)
	}
	return l.regexProgram, l.err
}

// link returns the node at which a match of n starts, and from which it goes on to next.
func (l *linker) link(n, next *regexNode, s scope) *regexNode {
	if l.parts += s.counts; l.parts > maxParts {
		return next
	}
	if s.endless {
		l.costlyParts += s.counts
	}
	n.next, n.backward = next, s.backward
	switch n.op {
	case opChoice:
		return l.linkChoice(n, s)
	case opRepeat:
		l.linkRepeat(n, s)
	case opRun:
		if n.most > n.least {
			l.number(n, s)
		}
	case opSave:
		l.linkSave(n, s)
	case opAtomic, opLookAhead, opLookBehind:
		saves, referredSaves := l.saves, l.referredSaves
		backward := n.op == opLookBehind || n.op == opAtomic && s.backward
		n.body = l.link(n.body, acceptNode, scope{counts: 1, backward: backward, repeated: s.repeated})
		n.captures, n.referenced = l.saves > saves, l.referredSaves > referredSaves
	case opPreviousEnd:
		l.usesPreviousEnd = true
	default:
	}
	return n
}

func (l *linker) number(n *regexNode, s scope) {
	n.state, n.idleStates = l.states, s.loops+1
	l.states += s.counts * n.idleStates
}

func (l *linker) linkChoice(n *regexNode, s scope) *regexNode {
	const manyBranches = 8
	if len(n.branches) > manyBranches {
		// A choice of one remembers a failure of what follows, which each branch would otherwise find again.
		n.next = choiceOf([]*regexNode{n.next})
		l.number(n.next, s)
	}
	for i, branch := range n.branches {
		if !s.backward {
			slices.Reverse(branch)
		}
		first := n.next
		for _, node := range branch {
			first = l.link(node, first, s)
		}
		if len(n.branches) == 1 {
			return first
		}
		n.branches[i] = []*regexNode{first}
	}
	l.number(n, s)
	return n
}

func (l *linker) linkRepeat(n *regexNode, s scope) {
	s.counts, s.repeated, s.endless = s.counts*min(n.counts(), maxParts+1), true, s.endless || n.most == unbounded
	loop := *n
	loop.op = opLoop
	l.number(&loop, s)
	s.loops++
	loop.body = l.link(n.body, &regexNode{op: opIterated, body: &loop}, s)
	n.next, n.body = &loop, nil
}

func (l *linker) linkSave(n *regexNode, s scope) {
	l.saves++
	if n.captures, n.referenced = true, l.referenced[n.capture/2]; !n.referenced {
		return
	}
	if l.referredSaves++; s.repeated {
		l.err = errors.New("a back-reference names a group that is repeated, so a match could take too long: move the repetition into the group")
	}
}
