package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
)

const (
	// tablesPerStatement keeps a statement's locks far below the size of the server's lock table.
	tablesPerStatement = 250
	// publicationLockWait is how long to wait for another session that alters the same publication.
	publicationLockWait = 100 * time.Millisecond
	// leastLockWait stands in for NOWAIT where a statement has no such option.
	leastLockWait = time.Millisecond
)

// An edit is a statement that needs locks on some tables.
type edit struct {
	tables []*relation
	sql    string
	// exclusive says that its lock conflicts with reads and writes too.
	exclusive bool
}

func additionOf(p *publication, tables ...*relation) edit {
	return edit{tables: tables, sql: addSQL(p, tables)}
}

// An editor changes the catalog, on a connection of its own so that the stream's look-ups do not wait.
type editor struct {
	cfg  *config.Config
	conn *pgx.Conn
}

func (e *editor) connect(ctx context.Context) (err error) {
	if e.conn == nil {
		e.conn, err = Dial(ctx, e.cfg)
	}
	return err
}

// exec runs sql as one transaction.
func (e *editor) exec(ctx context.Context, sql string) error {
	if err := e.connect(ctx); err != nil {
		return err
	}
	return e.conn.PgConn().Exec(ctx, sql).Close()
}

func (e *editor) close() {
	if e.conn != nil {
		hangUp(e.conn)
	}
}

func lockTimeoutSQL(wait time.Duration) string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d; ", wait.Milliseconds())
}

// try makes an edit if its locks are free, and reports whether they were. With a wait, which is for an edit of one
// table, it first queues that long for the lock that autovacuum holds. Reads and writes pass that request.
func (e *editor) try(ctx context.Context, change edit, wait time.Duration) (done bool, err error) {
	lock := "LOCK TABLE " + tableList(change.tables)
	locks := lock + " IN SHARE UPDATE EXCLUSIVE MODE NOWAIT; "
	if wait > 0 {
		// ALTER PUBLICATION would hold the publication's lock and a snapshot while it waits.
		locks = lockTimeoutSQL(wait) + lock + " IN SHARE UPDATE EXCLUSIVE MODE; "
	}
	if change.exclusive {
		// Every statement on the table would queue behind a request that waits.
		locks += lock + " NOWAIT; "
	}
	err = e.exec(ctx, locks+lockTimeoutSQL(publicationLockWait)+change.sql)
	if hasCode(err, codeNoPrivilege) {
		// An owner that has given up its rights to write may alter the table, but not LOCK it.
		if change.exclusive || wait == 0 {
			wait = leastLockWait
		}
		err = e.exec(ctx, lockTimeoutSQL(wait)+change.sql)
	}
	if hasCode(err, codeLockNotAvailable) {
		return false, nil
	}
	return err == nil, err
}

func (e *editor) create(ctx context.Context, p *plan) error {
	pub := p.publication
	if err := e.exec(ctx, createSQL(pub, nil)); hasCode(err, codeNoPrivilege) {
		return config.Problems{{Key: "publication.name", Message: fmt.Sprintf("the role may not create the publication: as a superuser run `%s;`", createSQL(pub, p.add))}}
	} else if err != nil {
		return fmt.Errorf("creating publication %s: %w", pub.sql(), err)
	}
	return nil
}

// add adds the tables that are free to the publication, and returns the others.
func (e *editor) add(ctx context.Context, pub *publication, tables []*relation) (locked []*relation, err error) {
	for rest := range slices.Chunk(tables, tablesPerStatement) {
		for len(rest) > 0 {
			if done, err := e.try(ctx, additionOf(pub, rest...), 0); err != nil {
				return nil, fmt.Errorf("adding tables to publication %s: %w", pub.sql(), err)
			} else if done {
				break
			}
			locks, err := readTableLocks(ctx, e.conn, rest)
			if err != nil {
				return nil, err
			}
			isLocked := func(r *relation) bool { return len(locks.against(r, false)) > 0 }
			if !slices.ContainsFunc(rest, isLocked) {
				// The lock has just gone, or it is the publication's own.
				isLocked = func(*relation) bool { return true }
			}
			locked = append(locked, slices.DeleteFunc(slices.Clone(rest), func(r *relation) bool { return !isLocked(r) })...)
			rest = slices.DeleteFunc(slices.Clone(rest), isLocked)
		}
	}
	return locked, nil
}

// raced reports whether a statement failed because the catalog changed after it was read.
func raced(err error) bool {
	return hasCode(err, codeDuplicateObject, codeUniqueViolation, codeUndefinedTable)
}
