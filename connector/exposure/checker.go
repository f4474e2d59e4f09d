// Package exposure finds the settings that are meant to hide a column and do not: column rules, a Flink
// job's projections, and the transforms that mask or remove a field. It does no I/O.
package exposure

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/flink"
	"github.com/walfeed/walfeed/envelope/transform"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/flinksql"
	"github.com/walfeed/walfeed/schema/java"
)

// Checker holds one connector's rules, and remembers what they have matched, so that a rule whose
// column is dropped does not turn into a mistake. It is safe for concurrent use.
type Checker struct {
	records *envelope.Options
	job     []flink.Rule

	mu          sync.Mutex
	columns     []columnRule
	projections []*projection
	fields      *transform.FieldCheck // nil when no transform hides a field
	tables      tableSet
	// Every change of the catalog brings all tables again, and matching thousands of them would hold up the
	// stream for seconds. What a rule learns only ever clears it, so a name needs no second look.
	noted, cleared map[string]bool
}

type columnRule struct {
	*pattern
	key       string
	truncates bool
}

// A projection is a job's transform that leaves columns out.
type projection struct {
	position int
	patterns []*pattern
	applied  bool
}

// NewChecker returns nil for a connector that hides nothing.
func NewChecker(cfg *config.Config) *Checker {
	c := &Checker{records: &cfg.Records, fields: cfg.FieldCheck(), tables: tableSet{}, noted: map[string]bool{}, cleared: map[string]bool{}}
	for _, rule := range cfg.HidingRules() {
		for _, p := range newPatterns(rule.Columns) {
			c.columns = append(c.columns, columnRule{p, rule.Key, rule.Truncates})
		}
	}
	if job := cfg.Flink.Records; job != nil {
		c.job = job.Transforms
	}
	for position, rule := range c.job {
		if leavesColumnsOut(rule) {
			c.projections = append(c.projections, &projection{position: position, patterns: newPatterns(rule.Tables)})
		}
	}
	if c.columns == nil && c.projections == nil && c.fields == nil {
		return nil
	}
	return c
}

func newPatterns(list java.Patterns) (patterns []*pattern) {
	for _, written := range list {
		patterns = append(patterns, newPattern(written))
	}
	return patterns
}

func leavesColumnsOut(rule flink.Rule) bool {
	return rule.Projection != nil && !slices.ContainsFunc(rule.Projection, func(term flinksql.Term) bool { return term.Kind == flinksql.AllColumns })
}

// Catalog is what a Checker is shown of a database.
type Catalog struct {
	// Captured are the tables to check, with the columns that are published.
	Captured []*schema.Table
	// Columns are all the names, as schema.table.column, by which a rule may rightly mean a column of those.
	Columns []string
	// Tables are those that exist, captured or not.
	Tables []schema.TableID
}

// NearMisses returns the rules that were probably meant to hide a column, which goes out all the same.
// No connector may run with one.
func (c *Checker) NearMisses(catalog Catalog) (problems config.Problems) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.note(catalog)
	problems = c.columnMisses(catalog.Captured)
	for _, p := range c.projections {
		if missed := c.tableMissedBy(p, catalog.Captured); missed != nil {
			problems = append(problems, config.Problem{Key: p.key(), Message: fmt.Sprintf(
				"does not match the table %s, which would be published with all its columns: write %[1]s, or else remove the transform", missed)})
		}
	}
	if c.fields != nil {
		problems = append(problems, asProblems(c.fields.Exposed(c.records, catalog.Captured))...)
	}
	return problems
}

func (c *Checker) columnMisses(tables []*schema.Table) (problems config.Problems) {
	if !slices.ContainsFunc(c.columns, columnRule.inDoubt) {
		return nil
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(table *schema.Table) bool { return c.cleared[namesOf(table)] })
	for _, rule := range c.columns {
		if missed := c.columnMissedBy(rule, tables); missed != nil {
			problems = append(problems, config.Problem{Key: rule.key, Message: fmt.Sprintf(
				"%s does not match the column %s, which would be published in clear: write %s, or else remove the rule. "+
					"Rules are regular expressions for schema.table.column, without quotes", rule.written, missed, missed.asRule())})
		}
	}
	if problems == nil {
		for _, table := range tables {
			c.cleared[namesOf(table)] = true
		}
	}
	return problems
}

// namesOf returns all that column rules see of a table, as one text.
func namesOf(table *schema.Table) string {
	names := []string{table.ID.SQL()}
	for _, id := range table.Ancestors {
		names = append(names, id.SQL())
	}
	for i := range table.Columns {
		names = append(names, schema.QuoteIdentifier(table.Columns[i].Name))
	}
	return strings.Join(names, " ")
}

func (c *Checker) note(catalog Catalog) {
	for _, id := range catalog.Tables {
		c.tables.add(id)
	}
	fresh := slices.DeleteFunc(slices.Clone(catalog.Columns), func(column string) bool { return c.noted[column] })
	for _, rule := range c.columns {
		rule.note(fresh...)
	}
	if slices.ContainsFunc(c.columns, columnRule.inDoubt) {
		for _, column := range fresh {
			c.noted[column] = true
		}
	}
	for _, p := range c.projections {
		for _, table := range catalog.Captured {
			p.applied = p.applied || c.transformOf(table.ID) == p.position
			for _, pattern := range p.patterns {
				pattern.note(table.ID.String())
			}
		}
	}
}

func (c *Checker) columnMissedBy(rule columnRule, tables []*schema.Table) name {
	if !rule.inDoubt() {
		return nil
	}
	for _, table := range tables {
		for _, id := range append([]schema.TableID{table.ID}, table.Ancestors...) {
			for i := range table.Columns {
				if n := (name{id.Schema, id.Name, table.Columns[i].Name}); rule.nearlyMatches(n, c.tables) && !c.hiddenAnyway(table, n[2], rule) {
					return n
				}
			}
		}
	}
	return nil
}

// hiddenAnyway reports whether other rules hide as much of a column as the given one would.
func (c *Checker) hiddenAnyway(table *schema.Table, column string, missing columnRule) bool {
	others := *c.records
	if !missing.truncates {
		others.Columns.Truncations = nil
	}
	return others.Hides(table, column)
}

func (c *Checker) tableMissedBy(p *projection, tables []*schema.Table) name {
	for _, table := range tables {
		n := name{table.ID.Schema, table.ID.Name}
		if own := c.transformOf(table.ID); own >= 0 && leavesColumnsOut(c.job[own]) {
			continue
		}
		if slices.ContainsFunc(p.patterns, func(pattern *pattern) bool { return pattern.nearlyMatches(n, c.tables) }) {
			return n
		}
	}
	return nil
}

// transformOf returns the position of the job's transform that applies to a table, or -1.
func (c *Checker) transformOf(id schema.TableID) int {
	return slices.IndexFunc(c.job, func(rule flink.Rule) bool { return rule.Tables.Match(id.String()) })
}

func (p *projection) key() string { return fmt.Sprintf("transform.%d.source-table", p.position+1) }

// Unmatched returns the rules that hide nothing in the tables that NearMisses was shown. That is a mistake
// in a new connector, and may be the result of a migration in one that has run.
func (c *Checker) Unmatched() (problems config.Problems) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rule := range c.columns {
		if !rule.matched() {
			problems = append(problems, config.Problem{Key: rule.key, Message: fmt.Sprintf(
				"%s matches no captured column, so it hides nothing; columns are named schema.table.column", rule.written)})
		}
	}
	for _, p := range c.projections {
		if !p.applied {
			problems = append(problems, config.Problem{Key: p.key(), Message: "its projection applies to no captured table, so it leaves nothing out; " +
				"tables are named schema.table, and only the first transform that matches one applies"})
		}
	}
	if c.fields != nil {
		problems = append(problems, asProblems(c.fields.Ineffective())...)
	}
	return problems
}

func asProblems(found []transform.Problem) (problems config.Problems) {
	for _, problem := range found {
		problems = append(problems, config.Problem(problem))
	}
	return problems
}
