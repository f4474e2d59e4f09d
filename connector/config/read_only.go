package config

import (
	"regexp"
	"strings"
)

const (
	sqlComments = `(?:\s|--[^\n\r;]*[\n\r]|/\*[^*;]*\*/)*`
	sqlString   = `'(?:[^'\\;]|'')*'`
)

// These forms hold no semicolon, so the server reads each as one statement, however it reads quotes and comments.
var (
	setForm       = regexp.MustCompile(`(?i)^` + sqlComments + `((?:RE)?SET\s[^;]+)$`)
	setConfigForm = regexp.MustCompile(`(?i)^` + sqlComments + `SELECT\s+(?:pg_catalog\.)?set_config\s*\(\s*(` + sqlString + `)\s*,\s*(` + sqlString + `)\s*,\s*false\s*\)$`)
	// firstStatement ends at a semicolon outside quotes. It does not match past a dollar quote, which may hold a function's body.
	firstStatement = regexp.MustCompile(`^((?:[^;'"$]|'[^']*'|"[^"]*")*);`)
)

const readOnlySession = "SET default_transaction_read_only = on"

// ReadOnly returns a copy of c for a caller that must change nothing in the database. Of database.initial.statements
// it keeps those that only change a setting of the session, such as the role. A read-only transaction would not
// do for the others, since they can end it or call a function that writes by another way.
func (c *Config) ReadOnly() *Config {
	inspecting := *c
	if len(c.Database.InitialStatements) > 0 {
		settings, _ := c.Database.SessionStatements()
		inspecting.Database.InitialStatements = append(settings, readOnlySession)
	}
	return &inspecting
}

// SessionStatements returns the initial statements that only change a setting of the session, and counts the others.
func (d *Database) SessionStatements() (settings []string, others int) {
	for _, script := range d.InitialStatements {
		for script != "" {
			statement := script
			if found := firstStatement.FindStringSubmatch(script); found != nil {
				statement, script = found[1], script[len(found[0]):]
			} else {
				script = ""
			}
			statement = strings.TrimSpace(statement)
			if found := setForm.FindStringSubmatch(statement); found != nil {
				settings = append(settings, found[1])
			} else if found := setConfigForm.FindStringSubmatch(statement); found != nil {
				settings = append(settings, "SELECT pg_catalog.set_config("+found[1]+", "+found[2]+", false)")
			} else if statement != "" {
				others++
			}
		}
	}
	return settings, others
}
