package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/schema/java"
	"github.com/walfeed/walfeed/test/rig"
)

func randomExpression(random *rand.Rand, depth int) (expr string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1 + random.IntN(3) {
		switch kind := random.IntN(10); {
		case kind < 5 || depth == 0:
			expr += pick("a", "b", "é", ".", "[ab]", "[^a]", `\w`) + pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "*+")
		case kind < 8:
			expr += pick("(?:", "(?:", "(?>") + randomExpression(random, depth-1) + pick("", "|"+randomExpression(random, depth-1)) + ")" +
				pick("", "", "*", "+", "*?", "?", "??", "{0,2}", "{1,3}?")
		case kind == 8:
			expr += pick("(?=", "(?!") + randomExpression(random, depth-1) + ")"
		default:
			expr += pick("^", "$", `\G`, `\1`, `(?:a|b.){2,}`, `(?<=a|b.)`, `(?<![ab]{1,2}é?)`)
		}
	}
	return expr
}

func TestRegularExpressionsMatchAsInJava(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var cases, got []string
	for range 5000 {
		const replacement = "<$0|$1|$2>"
		expr := "(" + randomExpression(random, 1) + ")(" + randomExpression(random, 2) + ")"
		compiled, err := java.Compile(expr)
		rig.Check(t, err)
		for range 8 {
			var text string
			for range random.IntN(7) {
				text += []string{"a", "a", "b", "é", " "}[random.IntN(5)]
			}
			replaced, err := compiled.ReplaceAll(text, replacement)
			rig.Check(t, err)
			cases, got = append(cases, expr+"\t"+text+"\t"+replacement), append(got, fmt.Sprint(replaced, " ", compiled.Matches(text)))
		}
	}
	output, err := rig.Java(t, nil, nil, "testdata/Replace.java", rig.WriteFile(t, "cases", strings.Join(cases, "\n"))).Output()
	rig.Check(t, err)
	want := strings.Split(string(output), "\n")
	for i := range cases {
		if got[i] != want[i] {
			t.Errorf("%q gives %q, and in Java %q", cases[i], got[i], want[i])
		}
	}
}
