package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// IsRowSecurity reports whether the server refused a query because policies apply to it and row_security is off.
// It goes by the server's routine, because the message may be translated.
func IsRowSecurity(err error) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return refused && refusal.Routine == "check_enable_rls"
}

// CheckPolicies fails unless a table's policies show the role every row. conn is in a transaction that has locked
// the table, with row_security on. It asks the planner, which applies today's policies, whereas pg_policy would show
// those of the transaction's snapshot. Policies that are always true leave no condition in a plan, and without index
// scans none can hide in a partial index.
func CheckPolicies(ctx context.Context, conn *pgx.Conn, from string) error {
	results, err := conn.PgConn().Exec(ctx, `SAVEPOINT planning; SET LOCAL enable_seqscan = on; SET LOCAL enable_indexscan = off;
		SET LOCAL enable_indexonlyscan = off; SET LOCAL enable_bitmapscan = off;
		EXPLAIN (COSTS OFF, FORMAT JSON) SELECT FROM `+from+"; ROLLBACK TO planning; RELEASE planning").ReadAll()
	if err != nil {
		return err
	}
	for _, result := range results {
		for _, row := range result.Rows {
			if plan := string(row[0]); strings.Contains(plan, `Filter":`) || strings.Contains(plan, `Cond":`) {
				return errors.New("row-level security may hide some of its rows: give the role BYPASSRLS, or a policy FOR SELECT USING (true)")
			}
		}
	}
	return nil
}
