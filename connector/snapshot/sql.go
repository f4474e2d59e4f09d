package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

var literalEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// literal quotes a value for COPY, which takes no parameters. The E form does
// not depend on standard_conforming_strings.
func literal(value string) string { return "E'" + literalEscaper.Replace(value) + "'" }

func joinWith(words []string, quote func(string) string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, ", ")
}

func columnList(names []string) string { return joinWith(names, schema.QuoteIdentifier) }

func keyNames(key []offsets.KeyColumn) []string {
	names := make([]string, len(key))
	for i := range key {
		names[i] = key[i].Name
	}
	return names
}

// compare returns the condition that the first columns stand in a relation to a bound.
func compare(columns []string, operator string, bound offsets.Bound) string {
	return fmt.Sprintf("(%s) %s (%s)", columnList(columns[:len(bound)]), operator, joinWith(bound, literal))
}

// within returns the condition that a key is in a range.
func within(columns []string, r offsets.Range) string {
	conditions := []string{"true"}
	// An index scan ends on the first column of a row comparison only, so shared
	// leading values become equalities.
	for len(r.Low) > 1 && len(r.High) > 1 && r.Low[0] == r.High[0] {
		conditions = append(conditions, compare(columns, "=", r.Low[:1]))
		columns, r.Low, r.High = columns[1:], r.Low[1:], r.High[1:]
	}
	if len(r.Low) > 0 {
		conditions = append(conditions, compare(columns, ">=", r.Low))
	}
	if len(r.High) > 0 {
		conditions = append(conditions, compare(columns, "<", r.High))
	}
	return strings.Join(conditions, " AND ")
}

// enclose puts a user's SQL in parentheses, clear of a closing comment.
func enclose(sql string) string { return "(" + sql + "\n)" }

func (s *Spec) statement() string { return strings.TrimRight(s.Select, "; \t\r\n") }

// CheckSQL has the server parse Filter and Select. Passing it shows that each is
// one expression or query, which cannot reach outside its parentheses.
func (s *Spec) CheckSQL(ctx context.Context, conn *pgx.Conn) error {
	var what string
	var probes []string
	switch {
	case s.Select != "":
		what, probes = "statement", []string{s.statement(), "SELECT FROM " + enclose(s.statement()) + " s"}
	case s.Filter != "":
		rows := "SELECT FROM " + s.from() + " WHERE "
		what, probes = "filter", []string{rows + enclose(s.Filter), rows + "(ARRAY[" + s.Filter + "\n]) IS NULL"}
	}
	for _, probe := range probes {
		described, err := conn.PgConn().Prepare(ctx, "", probe, nil)
		if err == nil && len(described.ParamOIDs) > 0 {
			err = errors.New("it may not have parameters")
		}
		if err != nil {
			return fmt.Errorf("the %s for table %s is not valid: %w", what, s.Shape.ID, err)
		}
	}
	return nil
}

// The SQLSTATEs that a reader tells apart.
const (
	dataException         = "22" // a class
	lockNotAvailable      = "55P03"
	deadlockDetected      = "40P01"
	undefinedTable        = "42P01"
	undefinedColumn       = "42703"
	undefinedSchema       = "3F000"
	insufficientPrivilege = "42501"
	outOfMemory           = "53200"
	// Each of these is some release's answer to importing a snapshot that is gone.
	invalidParameter       = "22023"
	undefinedObject        = "42704"
	notInPrerequisiteState = "55000"
)

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// isOutOfLocks tells a full lock table from other shortages of memory by the setting that the hint names.
func isOutOfLocks(err error) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return refused && refusal.Code == outOfMemory && strings.Contains(refusal.Hint, "max_locks_per_transaction")
}
