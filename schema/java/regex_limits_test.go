package java

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/walfeed/walfeed/internal/panics"
)

func mustCompile(t *testing.T, expr string) *Regexp {
	t.Helper()
	r, err := CompileFold(expr)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestExpressionsThatBacktrackExponentiallyGetTheRightAnswer(t *testing.T) {
	name := strings.Repeat("a", 127)
	for _, expr := range []string{
		`(a+)+b`, `(a|aa)*b`, `(.*)*b`, `(.*){1,20}b`, `((a*?)*?)*?b`,
	} {
		r := mustCompile(t, expr)
		for text, want := range map[string]bool{name: false, name + "b": true} {
			if got, err := r.Test(text); got != want || err != nil || r.Matches(text) != want {
				t.Errorf("%s on %d characters = %v, %v", expr, len(text), got, err)
			}
		}
		if !(Filter{Exclude: Patterns{r}}).Allows(name) {
			t.Errorf("%s excludes a name that it does not match", expr)
		}
	}
	// The first branch fails only after many tries.
	if !mustCompile(t, `(a+)+b|a*`).Matches(name) {
		t.Error("the second branch was not reached")
	}
}

func TestAMatchThatIsGivenUpDecidesNothing(t *testing.T) {
	r, name := mustCompile(t, `(a|aa|a?a)*(?=b)b`), strings.Repeat("a", 60)
	engines, _ := r.backtracking()
	engines.part.MatchTimeout, engines.whole.MatchTimeout = time.Millisecond, time.Millisecond
	_, tested := r.Test(name)
	_, replaced := r.ReplaceAll(name+"xb", "")
	decide := func(f Filter) error {
		return panics.Catch(func() error { return fmt.Errorf("allowed: %v", f.Allows(name)) })
	}
	for _, err := range []error{tested, replaced, decide(Filter{Include: Patterns{r}}), decide(Filter{Exclude: Patterns{r}})} {
		if !errors.Is(err, ErrTooSlow) || !strings.Contains(err.Error(), r.String()) {
			t.Errorf("got %v", err)
		}
	}
	if strings.Contains(tested.Error()+replaced.Error(), name) {
		t.Error("an error quotes the value")
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestPatternsPastALimitAreRefusedCheaply(t *testing.T) {
	for list, want := range map[string]string{
		strings.Repeat("a", 400_000):                            "the limit is 131072",
		strings.Repeat("a,", MaxListBytes):                      "the limit is 1048576",
		strings.Repeat("(a),", 100_000):                         "200000 parts",
		strings.Repeat("(?:ab){999},", 1000):                    "200000 parts",
		strings.Repeat("(?:ab){999}", 1000):                     "200000 parts",
		strings.Repeat("(?!a)b", 2000):                          "at most 8192 bytes",
		strings.Repeat(strings.Repeat("(?!a)b", 1000)+",", 100): "200000 parts",
		strings.Repeat("(", 50_000) + strings.Repeat(")", 5000): "is invalid",
	} {
		var err error
		if bytes := allocatedBy(func() { _, err = CompilePatterns(list) }); bytes > 64<<20 {
			t.Errorf("%.30s took %d bytes", list, bytes)
		}
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 {
			t.Errorf("%.30s: got %.600v, want %q", list, err, want)
		}
	}
	if _, err := CompileDateFormat(strings.Repeat("y-", 200_000)); err == nil || len(err.Error()) > 500 {
		t.Errorf("a long date pattern gave %.600v", err)
	}
}

func TestLongListsOfNamesAreCheap(t *testing.T) {
	names := make([]string, 30_000)
	for i := range names {
		names[i] = fmt.Sprintf("public.orders_%05d", i)
	}
	for _, list := range []string{strings.Join(names, ","), strings.Join(names[:5000], "|")} {
		var patterns Patterns
		var err error
		if bytes := allocatedBy(func() { patterns, err = CompilePatterns(list) }); err != nil || bytes > 100*uint64(len(list)) {
			t.Fatalf("%d bytes of names took %d: %v", len(list), bytes, err)
		}
		if !patterns.Match("PUBLIC.orders_04999") || patterns.Match("public.orders_30000") || patterns.Match("public.orders_0499") {
			t.Error("wrong verdict")
		}
	}
}

func TestTheEnginesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(count int, choices ...string) (text string) {
		for range random.IntN(count + 1) {
			text += choices[random.IntN(len(choices))]
		}
		return text
	}
	for range 3000 {
		expr := pick(4, "a", "B", ".", `\.`, "a", ".", "é", "[^a]", `\w+`, "(a|ab)", "b*?", "(?:a|){2}", "$", "^", `\Q.\E`, "|")
		r, err := compile(expr, random.IntN(2) == 0)
		if err != nil {
			t.Fatal(err)
		}
		engines, _ := r.backtracking()
		for range 10 {
			text := pick(4, "a", "A", "b", ".", "É", "\n")
			if want, _ := engines.whole.MatchString(text); r.Matches(text) != want {
				t.Fatalf("%q on %q, ignoring case: %v; want %v", expr, text, r.fold, want)
			}
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`(?i)(a|b.)*?\1?(?<=[^\W]é)(?:x{2,3}|\Q.\E)++\G`, "abéxx\xe2\x82")
	f.Add(`(a*)(?=(b))\1\2(?<!\1.{0,3})`, "aabaa")
	f.Fuzz(func(t *testing.T, expr, text string) {
		r, err := Compile(expr)
		if err != nil || len(text) > 16 || !utf8.ValidString(text) {
			return
		}
		matches, err := r.Test(text)
		if replaced, other := r.ReplaceWhole(text, "x$0"); err == nil && other == nil && matches != (replaced == "x"+text) {
			t.Errorf("Test gives %v, but ReplaceWhole %q", matches, replaced)
		}
		if same, err := r.ReplaceAll(text, "$0"); err == nil && same != text {
			t.Errorf("replacing each match by itself gives %q", same)
		}
	})
}
