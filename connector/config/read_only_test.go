package config

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestSessionStatements(t *testing.T) {
	for script, want := range map[string][]string{
		`set role "a b"`: {`set role "a b"`},
		`/* why */ SET search_path = "$user", app`:  {`SET search_path = "$user", app`},
		"SET ROLE a; DELETE FROM t; RESET ROLE":     {"SET ROLE a", "RESET ROLE"},
		"select set_config('role', 'a', false)":     {"SELECT pg_catalog.set_config('role', 'a', false)"},
		"SELECT set_config('role', f(), false)":     nil,
		"SELECT set_config('a.b', 'c', false), f()": nil,
		"INSERT INTO t VALUES ('; SET ROLE a; ')":   nil,
		"DO $$ BEGIN NULL; SET ROLE a; END $$":      nil,
		"COMMIT; SETTLE":                            nil,
	} {
		if got, _ := (&Database{InitialStatements: []string{script}}).SessionStatements(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func FuzzSessionStatements(f *testing.F) {
	f.Add(`SET a = 'b;c'; /* d */ SELECT set_config('e', 'f''g', false); DROP TABLE "h;"`)
	harmless := regexp.MustCompile(`(?i)^((RE)?SET\s|SELECT pg_catalog\.set_config\('([^']|'')*', '([^']|'')*', false\)$)`)
	f.Fuzz(func(t *testing.T, script string) {
		kept, _ := (&Database{InitialStatements: []string{script}}).SessionStatements()
		for _, statement := range kept {
			if strings.Contains(statement, ";") || !harmless.MatchString(statement) {
				t.Fatalf("%q was kept of %q", statement, script)
			}
		}
	})
}
