package postgres

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newDatabase(t *testing.T, scripts ...string) *rig.Database {
	t.Helper()
	return rig.SharedPostgres(t).NewDatabase(t, scripts...)
}

// configure takes settings as key=value.
func configure(t *testing.T, db *rig.Database, settings ...string) *config.Config {
	t.Helper()
	properties := db.Config(map[string]string{"name": "test", "publication.name": "dbz_publication"})
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if properties[key] = value; setting == unnamed {
			delete(properties, key)
		}
	}
	cfg, err := config.Parse(properties)
	rig.Check(t, err)
	return cfg
}

func openSource(t *testing.T, db *rig.Database, settings ...string) *Source {
	t.Helper()
	s, err := Open(t.Context(), configure(t, db, settings...), slog.New(slog.DiscardHandler))
	rig.Check(t, err)
	t.Cleanup(s.Close)
	return s
}

func publish(t *testing.T, s *Source) Publication {
	t.Helper()
	publication, err := s.Publish(t.Context())
	rig.Check(t, err)
	return publication
}

func resume(t *testing.T, db *rig.Database, mark string, settings ...string) *Source {
	t.Helper()
	s := openSource(t, db, settings...)
	rig.Check(t, s.Resume(mark, false))
	return s
}

func check(t *testing.T, s *Source) Report {
	t.Helper()
	report, err := s.Check(t.Context())
	rig.Check(t, err)
	return report
}

func createSlot(t *testing.T, s *Source) NewSlot {
	t.Helper()
	repl, err := DialReplication(t.Context(), s.cfg)
	rig.Check(t, err)
	defer repl.Close(t.Context())
	slot, err := s.CreateSlot(t.Context(), repl, false)
	rig.Check(t, err)
	return slot
}

// newRole returns the settings that connect as a new role with the given attributes.
func newRole(t *testing.T, db *rig.Database, attributes string) (name string, settings []string) {
	t.Helper()
	name = rig.Unique("role")
	db.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'secret' %s", name, attributes))
	return name, []string{"database.user=" + name, "database.password=secret"}
}

func tableNames(tables []Captured) (names []string) {
	for _, table := range tables {
		names = append(names, table.Table.ID.Name)
	}
	return names
}

func published(t *testing.T, db *rig.Database) []string {
	t.Helper()
	return rig.Column[string](t, db, "SELECT relname::text FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid ORDER BY 1")
}

// shape prints a table as "name(a int4!, b text) key a", where ! is NOT NULL.
func shape(table *schema.Table) string {
	var columns, key []string
	for _, c := range table.Columns {
		column := c.Name + " " + c.Type.Name
		if c.NotNull {
			column += "!"
		}
		columns = append(columns, column)
	}
	for _, at := range table.Key {
		key = append(key, table.Columns[at].Name)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s(%s) key %s", table.ID.Name, strings.Join(columns, ", "), strings.Join(key, ",")), " key ")
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func hasAll(text string, parts []string) bool {
	return every(parts, func(part string) bool { return strings.Contains(text, part) })
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || !hasAll(err.Error(), parts) {
		t.Fatalf("got error %v, want one with %q", err, parts)
	}
}

func hasNotice(notices []Notice, parts ...string) bool {
	return slices.ContainsFunc(notices, func(n Notice) bool { return hasAll(n.Message, parts) })
}

func wantNotice(t *testing.T, notices []Notice, parts ...string) {
	t.Helper()
	if !hasNotice(notices, parts...) {
		t.Fatalf("no notice with %q among %v", parts, notices)
	}
}

// runFixes runs the SQL that a message quotes.
func runFixes(t *testing.T, db *rig.Database, message string) {
	t.Helper()
	for i, part := range strings.Split(message, "`") {
		if i%2 == 1 {
			db.Exec(t, part)
		}
	}
}
