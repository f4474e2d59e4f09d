package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// An obstacle keeps all re-reads of a table from succeeding for now.
type obstacle struct {
	reason string
	// passes says that it may be gone in a moment.
	passes bool
	// locked lists the tables on which a lock may be in the way.
	locked []uint32
	// invisible is the transaction that no snapshot sees yet.
	invisible uint32
}

func (o *obstacle) Error() string { return o.reason }

var (
	errTooSlow      = &obstacle{reason: "reading a row takes too long, as when its key has no index"}
	errBeingAltered = &obstacle{reason: "it is being altered", passes: true}
)

// obstacleOf explains an error of the server, or returns any other as it is. The server's own message may quote a hidden value.
func obstacleOf(err error, table *liveTable, user string) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused || refusal.SeverityUnlocalized != "ERROR" {
		return err
	}
	switch refusal.Code {
	case codeLockNotAvailable, codeDeadlock:
		return &obstacle{reason: "another session holds or awaits an exclusive lock on it", passes: true, locked: []uint32{table.oid, table.toastOID}}
	case codeUndefinedTable, codeUndefinedColumn, codeInvalidSchema, codeSerializationFailure:
		return errBeingAltered
	case codeQueryCanceled:
		return errTooSlow
	case codeNoPrivilege:
		return &obstacle{reason: fmt.Sprintf("the role may not read it (%s): %s", refusal.Message, table.grantAdvice(user))}
	}
	return &obstacle{reason: fmt.Sprintf("PostgreSQL refuses the query with SQLSTATE %s: see its log", refusal.Code)}
}

// holders names the sessions behind an obstacle, if it has any.
func (o *obstacle) holders(ctx context.Context, conn *pgx.Conn) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	switch {
	case o.locked != nil:
		return LockHolders(ctx, conn, o.locked, AccessShare)
	case o.invisible != 0:
		return committer(ctx, conn, o.invisible)
	}
	return "", nil
}
