package java

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// MaxExpressionBytes is the length of the longest regular expression.
	MaxExpressionBytes = 128 << 10
	// maxBacktrackingBytes is lower, because that engine takes about a kilobyte for each byte of an expression.
	maxBacktrackingBytes = 8 << 10
	// A part stands for about 100 bytes of a compiled expression.
	maxParts                 = 200_000
	partsPerExpression       = 10
	partsPerBacktrackingByte = 10
	// matchTimeout bounds one match of the backtracking engine, which can take exponential time.
	matchTimeout = 5 * time.Second
)

// ErrTooSlow reports a match that was given up. It never quotes the text, which may be a row's value.
var ErrTooSlow = errors.New("it backtracks too much: simplify it, or write it without lookarounds and back-references")

// Regexp is a regular expression in the syntax of java.util.regex. It is safe for concurrent use.
// Go's engine, which takes linear time, decides a match wherever it can run the expression.
// A backtracking engine decides the others, and makes all replacements.
type Regexp struct {
	expr        string
	fold, plain bool
	parts       int
	// The engines compile when they are first needed. linear is nil where Go's cannot run the expression.
	linear       func() *regexp.Regexp
	backtracking func() (backtracker, error)
}

// A backtracker holds an expression compiled for a part of a text, and for the whole of it.
type backtracker struct{ part, whole *regexp2.Regexp }

// Compile is Pattern.compile(expr).
func Compile(expr string) (*Regexp, error) { return compile(expr, false) }

// CompileFold is Pattern.compile(expr, CASE_INSENSITIVE).
func CompileFold(expr string) (*Regexp, error) { return compile(expr, true) }

func compile(expr string, fold bool) (*Regexp, error) {
	if len(expr) > MaxExpressionBytes {
		return nil, fmt.Errorf("the regular expression %s has %d bytes, and the limit is %d: shorten it, or write a list of several", excerpt(expr), len(expr), MaxExpressionBytes)
	}
	translated, err := translate(expr)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %s: %w", excerpt(expr), err)
	}
	if fold {
		translated = "(?i)" + translated
	}
	r := &Regexp{expr: expr, fold: fold, plain: plainName.MatchString(expr), parts: 1}
	r.backtracking = sync.OnceValues(func() (backtracker, error) { return compileBacktracker(expr, translated) })
	if r.plain {
		return r, nil
	}
	parts, linear := linearParts(translated)
	if !linear {
		r.parts = partsPerBacktrackingByte * len(expr)
		if _, err := r.backtracking(); err != nil {
			return nil, err
		}
		return r, nil
	}
	if r.parts = partsPerExpression + parts; r.parts > maxParts {
		return nil, fmt.Errorf("the regular expression %s has more than %d parts with its repetitions written out: use smaller counts", excerpt(expr), maxParts)
	}
	r.linear = sync.OnceValue(func() *regexp.Regexp {
		// The longest match from the first place that has one is the whole text, if that matches at all.
		compiled := regexp.MustCompile(translated) // linearParts has parsed it
		compiled.Longest()
		return compiled
	})
	return r, nil
}

func compileBacktracker(expr, translated string) (b backtracker, err error) {
	if len(expr) > maxBacktrackingBytes {
		return b, fmt.Errorf("the regular expression %s is invalid, or is too long: one with a lookaround, a back-reference or a replacement has at most %d bytes",
			excerpt(expr), maxBacktrackingBytes)
	}
	// RE2 mode keeps \w, \d and \s to ASCII, as Java does.
	options := []regexp2.CompileOption{regexp2.RE2, regexp2.OptionMaintainCaptureOrder()}
	if b.part, err = regexp2.Compile(translated, options...); err == nil {
		b.whole, err = regexp2.Compile(`\A(?:`+translated+`)\z`, options...)
	}
	if err != nil {
		// The engine's message ends in the whole expression.
		cause, _, _ := strings.Cut(err.Error(), " in `")
		return b, fmt.Errorf("invalid regular expression %s: %s", excerpt(expr), cause)
	}
	b.part.MatchTimeout, b.whole.MatchTimeout = matchTimeout, matchTimeout
	return b, nil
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

// Test reports whether the whole of s matches. Its only error is ErrTooSlow.
func (r *Regexp) Test(s string) (bool, error) {
	switch {
	case r.plain:
		return matchesPlainName(r.expr, s, r.fold), nil
	case r.linear != nil:
		match := r.linear().FindStringIndex(s)
		return match != nil && match[1]-match[0] == len(s), nil
	}
	engine, _ := r.backtracking() // compiled with r
	matched, err := engine.whole.MatchString(s)
	return matched, r.explain(err)
}

// Find reports whether any part of s matches.
func (r *Regexp) Find(s string) (bool, error) {
	if r.linear != nil {
		return r.linear().MatchString(s), nil
	}
	engine, err := r.backtracking()
	if err != nil {
		return false, err
	}
	found, err := engine.part.MatchString(s)
	return found, r.explain(err)
}

// Matches is Test for the name of a table, a column or a topic. Either answer would be a guess if the
// match is given up, and no caller could go on, so that fails the whole task or command through panics.Raise.
func (r *Regexp) Matches(name string) bool {
	matched, err := r.Test(name)
	if err != nil {
		panics.Raise(fmt.Errorf("matching %s: %w", excerpt(name), err))
	}
	return matched
}

// explain replaces the engine's error for a timeout, which quotes the text.
func (r *Regexp) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the regular expression %s: %w", excerpt(r.expr), ErrTooSlow)
}
