package java

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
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
		`(a+)+b`, `(a|aa)*b`, `(.*)*b`, `(.*){1,20}b`, `(?!x)(a*)*b`, `(?=(a+)+b).*`, `((a*?)*?)*?b`, `.*(?<=(a|a)*b)`,
		`(a)(?:\1+)+b`, `(?:(?=(?:(?=(?:(?=(?:(?=a*).)*).)*).)*)a+)+b`,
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

func TestWorkIsLinearInALongValue(t *testing.T) {
	text := strings.Repeat("a", 200_000)
	for _, expr := range []string{`.*a.*a.*b`, `a*?a*?b`, `(a+)+b`, `\w+@\w+`} {
		m := mustCompile(t, expr).newMatcher(text, true)
		if m.find(0) || m.gaveUp || maxSteps-m.stepsLeft > 30*len(text) {
			t.Errorf("%s took %d steps, and gave up: %v", expr, maxSteps-m.stepsLeft, m.gaveUp)
		}
	}
}

func TestTooMuchWorkIsAnErrorThatNamesTheExpression(t *testing.T) {
	r, text := mustCompile(t, `(?:secret|x)*`), strings.Repeat("secretx", maxDepth)
	_, tested := r.Test(text)
	_, replaced := r.ReplaceAll(text, "")
	_, included := Filter{Include: Patterns{r}}.Test(text)
	_, excluded := Filter{Exclude: Patterns{r}}.Test(text)
	for _, err := range []error{tested, replaced, included, excluded} {
		if !errors.Is(err, ErrTooSlow) || !strings.Contains(err.Error(), r.String()) || strings.Contains(err.Error(), "secretx") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := mustCompile(t, ``).ReplaceAll(text[:10_000], text[:10_000]); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v", err)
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
		`((a{1000}){1000}){1000}`:                               "100000 parts",
		`(ab){2000000000}`:                                      "100000 parts",
		strings.Repeat("(", 50_000) + strings.Repeat(")", 5000): "100 deep",
		"(?:" + strings.Repeat("x?", 2000) + ")*":               "1000 parts",
		`(a+)+\1b`:        "group that is repeated",
		`(a)(b)(c)\1\2\3`: "more than 2 groups",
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
		if bytes := allocatedBy(func() { patterns, err = CompilePatterns(list) }); err != nil || bytes > 50*uint64(len(list)) {
			t.Fatalf("%d bytes of names took %d: %v", len(list), bytes, err)
		}
		if !patterns.Match("PUBLIC.orders_04999") || patterns.Match("public.orders_30000") || patterns.Match("public.orders_0499") {
			t.Error("wrong verdict")
		}
	}
}

func TestSyntax(t *testing.T) {
	for _, c := range []struct{ expr, matches, misses string }{
		{`\W\D\S`, "-kk", "kkk"},
		{`é[à-ü]\p{Lu}`, "ÉÜa", "eua"},
		{`a(?-i)b(?i:c)d`, "AbCd", "AbCD"},
		{`(?x) a \  b # comment`, "a b", "ab"},
		{`\x41\x{1F600}\uD83D\uDE00\0101\cJ\t`, "a😀😀a\n\t", ""},
		{`[\w-.]+`, "a-.", "a,"},
		{`[a-]\Q*.\E+`, "-*..", "-*.a"},
		{`[^\P{Alpha}]\p{sc=Greek}\pL\p{IsAlphabetic}`, "aλéß", "1λéß"},
		{`(?<x>\w+)_\k<x>`, "ab_AB", "ab_ba"},
		{`(?s).(?-s).`, "\na", "\n\n"},
		{`(?m)a$\R^b\b`, "a\nb", "a b"},
		{`.*(?<!_old|é.)`, "a_new", "aéé"},
		{`(?U)\w(?-U)\w`, "éa", "éé"},
		{`a{2000}`, strings.Repeat("a", 2000), "a"},
	} {
		if r := mustCompile(t, c.expr); !r.Matches(c.matches) || r.Matches(c.misses) {
			t.Errorf("%s gives %v for %q and %v for %q", c.expr, r.Matches(c.matches), c.matches, r.Matches(c.misses), c.misses)
		}
	}
	for _, expr := range []string{`a**`, `a{2,1}`, `a{`, `{`, `[b-a]`, `\1`, `\k<x>`, `(?<x>a)(?<x>b)`, `(?(1)a|b)`, `\p{Nothing}`, `\xZ`, `\x{110000}`, `[]`} {
		if _, err := Compile(expr); err == nil {
			t.Errorf("Compile(%q) succeeded", expr)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`(?i)(a|b.)*?\1?(?<=[^\W]é)(?:x{2,3}|\Q.\E)++\G`, "abéxx\xe2\x82")
	f.Add(`(a*)(?=(b))\1\2(?<!\1.{0,3})`, "aabaa")
	f.Fuzz(func(t *testing.T, expr, text string) {
		r, err := Compile(expr)
		if err != nil || len(text) > 40 {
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
