package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// committer names the session of a transaction that has not ended, as in "pid 812". It is empty if there is none.
func committer(ctx context.Context, conn *pgx.Conn, xid uint32) (name string, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce(min('pid ' || pid), '') FROM pg_locks
		WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted AND transactionid = $1::text::xid`, oidText(xid)).Scan(&name)
	if err != nil {
		return "", fmt.Errorf("looking for the session of a transaction: %w", err)
	}
	return name, nil
}
