package java

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxExpressionBytes is the length of the longest regular expression.
const MaxExpressionBytes = 128 << 10

// ErrTooSlow reports a match that was given up. It never quotes the text, which may be a row's value.
var ErrTooSlow = errors.New("matching it against this text takes too much work: simplify it")

// Regexp is a regular expression in the syntax of java.util.regex. It is safe for concurrent use.
type Regexp struct {
	expr    string
	program regexProgram
	groups  int
	names   map[string]int
}

// Compile is Pattern.compile(expr). It refuses an expression whose matches on names could take too long.
func Compile(expr string) (*Regexp, error) { return compile(expr, regexFlags{}) }

// CompileFold is Compile with the flag CASE_INSENSITIVE.
func CompileFold(expr string) (*Regexp, error) { return compile(expr, regexFlags{fold: true}) }

func compile(expr string, flags regexFlags) (*Regexp, error) {
	if len(expr) > MaxExpressionBytes {
		return nil, fmt.Errorf("the regular expression %s has %d bytes, and the limit is %d: shorten it, or write a list of several", excerpt(expr), len(expr), MaxExpressionBytes)
	}
	parser := regexParser{regexFlags: flags, rest: expr}
	root, err := parser.parse()
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %s: %w", excerpt(expr), err)
	}
	program, err := link(root, parser.referenced)
	if err != nil {
		return nil, fmt.Errorf("the regular expression %s is past a limit: %w", excerpt(expr), err)
	}
	return &Regexp{expr: expr, program: program, groups: parser.groups, names: parser.names}, nil
}

// excerpt quotes as much of a user's text as a message has room for.
func excerpt(text string) string {
	const longest = 200
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return strconv.Quote(text)
}

// String returns the expression as it was written.
func (r *Regexp) String() string { return r.expr }

// Matches reports whether the whole of a name matches. It never gives up, so a text of any length needs Test.
func (r *Regexp) Matches(name string) bool {
	matched, _ := r.test(name, false)
	return matched
}

// Test reports whether the whole of s matches. Its only error is ErrTooSlow.
func (r *Regexp) Test(s string) (bool, error) { return r.test(s, true) }

func (r *Regexp) test(s string, limited bool) (bool, error) {
	if start := r.program.start; start.op == opText {
		// Most entries of a long list are told from a name by their first text.
		if end, _ := start.skipText(start.text, true, s, 0); end == noMatch || start.next == matchNode {
			return end == len(s), nil
		}
	}
	m := r.newMatcher(s, limited)
	defer m.release()
	m.whole = true
	return m.matchAt(0), r.failure(m)
}

// Find reports whether any part of s matches. Its only error is ErrTooSlow.
func (r *Regexp) Find(s string) (bool, error) {
	m := r.newMatcher(s, true)
	defer m.release()
	return m.find(0), r.failure(m)
}

func (r *Regexp) failure(m *matcher) error {
	if m.gaveUp {
		return fmt.Errorf("the regular expression %s: %w", excerpt(r.expr), ErrTooSlow)
	}
	return nil
}
