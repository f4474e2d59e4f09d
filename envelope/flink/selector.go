package flink

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/walfeed/walfeed/schema/java"
)

// Selection is a list of tables in Flink CDC's grammar, in which a dot separates the parts of a
// name and `\.` is the wildcard.
type Selection struct {
	Database string   // only of ParseTables
	Patterns []string // Java expressions for schema.table
	Idle     []string // rules without a dot, which never match
}

// doubled finds the backslashes that were doubled for a quoted string and then written without quotes.
var doubled = regexp.MustCompile(`\\\\([.dw])`)

var databaseName = regexp.MustCompile(`^[\pL_$][\pL0-9_$-]{0,62}$`)

// ParseTables reads the option tables, whose rules all name one database.
func ParseTables(text string) (Selection, error) { return parseSelection(text, true) }

// ParseSelection reads rules of the form schema.table. A database before them is passed over.
func ParseSelection(text string) (Selection, error) { return parseSelection(text, false) }

func parseSelection(text string, withDatabase bool) (Selection, error) {
	var s Selection
	bytes := 0
	for _, rule := range splitUnescaped(doubled.ReplaceAllString(text, `\$1`), ',') {
		parts := splitUnescaped(rule, '.')
		if len(parts) == 1 && !strings.Contains(rule, ".") {
			s.Idle = append(s.Idle, rule)
			continue
		}
		if len(parts) != 3 && (withDatabase || len(parts) != 2) {
			return s, fmt.Errorf(`%s has %d parts instead of database.schema.table: a dot separates parts, and \.* stands for any name`, rule, len(parts))
		}
		if withDatabase {
			if err := s.setDatabase(parts[0]); err != nil {
				return s, err
			}
		}
		patterns, err := TablePatterns(alternatives(parts[len(parts)-2]), alternatives(parts[len(parts)-1]))
		if err != nil {
			return s, fmt.Errorf(`%s: %w (\.* stands for any name, and every comma starts another name)`, rule, err)
		}
		if bytes += len(strings.Join(patterns, ",")); bytes > java.MaxListBytes {
			return s, fmt.Errorf("makes more than %d bytes of patterns: match several tables with one rule", java.MaxListBytes)
		}
		s.Patterns = append(s.Patterns, patterns...)
	}
	if len(s.Patterns) == 0 {
		return s, errors.New(`names no table: write database.schema.table, with \.* for any name`)
	}
	return s, nil
}

func (s *Selection) setDatabase(name string) error {
	switch {
	case !databaseName.MatchString(name):
		return fmt.Errorf("%s is not the name of a database: that part cannot be a pattern", name)
	case s.Database != "" && s.Database != name:
		return fmt.Errorf("names the databases %s and %s, but a slot belongs to one: run a job for each", s.Database, name)
	}
	s.Database = name
	return nil
}

var unescapes = strings.NewReplacer(`\\`, `\\`, `\.`, `.`, `\,`, `,`)

func alternatives(part string) []string { return splitUnescaped(unescapes.Replace(part), ',') }

const maxTablePatterns = 10_000

// TablePatterns joins each expression for a schema with each one for a table.
func TablePatterns(schemas, tables []string) ([]string, error) {
	if len(schemas)*len(tables) > maxTablePatterns {
		return nil, fmt.Errorf("it makes more than %d patterns", maxTablePatterns)
	}
	if len(tables)*len(strings.Join(schemas, ","))+len(schemas)*len(strings.Join(tables, ",")) > java.MaxListBytes {
		return nil, fmt.Errorf("it makes more than %d bytes of patterns", java.MaxListBytes)
	}
	var patterns []string
	for _, schema := range schemas {
		for _, table := range tables {
			parts := []string{schema, table}
			for i, part := range parts {
				if _, err := java.Compile(part); err != nil {
					return nil, err
				}
				// Each part is matched as a whole, which leaves anchors nothing to do.
				if parts[i] = strings.TrimPrefix(part, "^"); !strings.HasSuffix(part, `\$`) {
					parts[i] = strings.TrimSuffix(parts[i], "$")
				}
				if strings.Contains(part, "|") {
					parts[i] = "(?:" + parts[i] + ")"
				}
			}
			patterns = append(patterns, strings.Join(parts, `\.`))
		}
	}
	return patterns, nil
}

// Compile returns the selection as a matcher of schema.table. It refuses a rule that never matches.
func (s Selection) Compile() (java.Patterns, error) {
	if len(s.Idle) > 0 {
		return nil, fmt.Errorf("%s never matches: write it as schema.table", s.Idle[0])
	}
	return java.CompilePatterns(strings.Join(s.Patterns, ","))
}

// ParseRoutePattern reads a route's source-table: one case-sensitive expression for a whole table id.
func ParseRoutePattern(text string) (*java.Regexp, error) {
	dots := strings.NewReplacer(`\\`, `\\`, `\.`, `.`, `.`, `\.`)
	return java.Compile(strings.Join(java.SplitPatterns(dots.Replace(doubled.ReplaceAllString(text, `\$1`))), "|"))
}

// splitUnescaped cuts text at each separator without a backslash, and drops blanks and surrounding spaces.
func splitUnescaped(text string, separator byte) []string {
	var pieces []string
	for start, i := 0, 0; i <= len(text); i++ {
		switch {
		case i+1 < len(text) && text[i] == '\\':
			i++
		case i == len(text) || text[i] == separator:
			if piece := strings.TrimSpace(text[start:i]); piece != "" {
				pieces = append(pieces, piece)
			}
			start = i + 1
		}
	}
	return pieces
}
