package snapshot

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const beginReadOnly = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// View is an exported snapshot of the database. It lasts while its connection
// stays in the transaction, which holds no lock on any table.
type View struct {
	Time time.Time // by the server's clock
	// Horizon is the first transaction id that had not ended.
	Horizon uint64

	name string
	// connLock is held by whoever uses conn, since the watcher shares it with the view's owner.
	connLock *sync.Mutex
	conn     *pgx.Conn
	watcher  watcher
}

// OpenView exports a snapshot from conn: the one named imported, so that it
// outlives the slot that made it, or a new one if imported is empty.
func OpenView(ctx context.Context, conn *pgx.Conn, imported string) (*View, error) {
	begin := beginReadOnly
	if imported != "" {
		begin = importing(imported)
	}
	v := &View{conn: conn, connLock: new(sync.Mutex)}
	v.watcher.released = make(chan struct{})
	_, err := conn.Exec(ctx, begin)
	if err == nil {
		err = conn.QueryRow(ctx, "SELECT pg_export_snapshot(), now(), txid_snapshot_xmax(txid_current_snapshot())", pgx.QueryExecModeExec).
			Scan(&v.name, &v.Time, &v.Horizon)
	}
	if err != nil {
		return nil, fmt.Errorf("export a snapshot: %w", err)
	}
	return v, nil
}

func importing(name string) string {
	return beginReadOnly + "; SET TRANSACTION SNAPSHOT " + literal(name)
}

// Close gives up the snapshot, and leaves the connection ready for another.
func (v *View) Close(ctx context.Context) error {
	if v.watcher.stop != nil {
		if err := v.watcher.stop(); err != nil {
			return err
		}
	}
	if v.Released() {
		return nil
	}
	return v.rollBack(ctx)
}

func (v *View) rollBack(ctx context.Context) error {
	if _, err := v.conn.Exec(ctx, "ROLLBACK"); err != nil {
		return fmt.Errorf("release a snapshot: %w", err)
	}
	return nil
}
