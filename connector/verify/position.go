package verify

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/envelope"
)

// position is the moment at which a table is compared: a snapshot of the database. Each event names its
// transaction, so the snapshot itself says which events come before it, and no slot is needed.
type position struct {
	time    time.Time // by the server's clock
	visible postgres.Snapshot
	// lsn is past the commit of every transaction that the snapshot sees.
	lsn string
}

// takePosition describes the snapshot of conn's transaction.
func takePosition(ctx context.Context, conn *pgx.Conn) (_ *position, err error) {
	p := new(position)
	if p.visible, err = postgres.CurrentSnapshot(ctx, conn); err != nil {
		return nil, err
	}
	// The insert position may lie just past a page header, where no slot ever stands. Not so the
	// write position, but that can trail a commit that was not synchronous.
	err = conn.QueryRow(ctx, `SELECT statement_timestamp(), (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
		WHEN pg_current_wal_insert_lsn() - pg_current_wal_lsn() IN (24, 40) THEN pg_current_wal_lsn()
		ELSE pg_current_wal_insert_lsn() END)::text`).Scan(&p.time, &p.lsn)
	return p, err
}

// precedes reports whether an event is of a change that the snapshot does not hold.
func (p *position) precedes(e *event) bool {
	op, committed := envelope.Op(e.Op[0]), time.UnixMilli(e.Source.Millis)
	switch {
	case op == envelope.Read || e.Source.TxID == 0:
		return false // a copied row names no transaction of its own
	case op == envelope.Truncate && e.Source.Millis < p.time.UnixMilli():
		// The truncate that opens a copy names a transaction that may not have begun. A real one that
		// was not yet visible has changed the table's file, which makes the read start again.
		return false
	}
	// Transaction ids wrap around, so those of old events say nothing.
	return committed.After(p.time.Add(-time.Hour)) && !p.visible.Sees(uint32(e.Source.TxID))
}

// confirmed reports whether the slot's connector has published all that the snapshot holds.
func (p *position) confirmed(ctx context.Context, conn *pgx.Conn, slot string) (confirmed bool, err error) {
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND confirmed_flush_lsn >= $2::pg_lsn)`,
		slot, p.lsn).Scan(&confirmed)
	return confirmed, err
}

// awaitConfirmed is confirmed, with patience.
func (p *position) awaitConfirmed(ctx context.Context, conn *pgx.Conn, slot string, patience time.Duration) (bool, error) {
	for deadline := time.Now().Add(patience); ; {
		if confirmed, err := p.confirmed(ctx, conn, slot); confirmed || err != nil || time.Now().After(deadline) {
			return confirmed, err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
