package script

import (
	"strings"
	"testing"

	"github.com/walfeed/walfeed/envelope"
)

func TestShortExpressionsThatExpandAreStopped(t *testing.T) {
	nested := strings.Repeat("(1 < ", 40) + "2" + strings.Repeat(" < 3)", 40)
	for source, want := range map[string]string{
		nested:                    "operands and operators",
		"topic[" + nested + ":2]": "a slice",
		"topic" + strings.Repeat(".replace('a', 'aaaaaaaaaaaaaaaa')", 40): "16 MiB",
		"topic.replaceAll('', topic)":                                     "16 MiB",
		"topic" + strings.Repeat(" + topic", 200):                         "128 MiB",
	} {
		program, err := Compile(source, Dialect{})
		if err == nil {
			_, err = program.Run(&envelope.Record{Shape: &envelope.Shape{}, Topic: strings.Repeat("a", 100_000)})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.200v, want %q", source, err, want)
		}
	}
}
