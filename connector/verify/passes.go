package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// passInterval lets the migration that ended a pass go first.
	passInterval = 500 * time.Millisecond
	// leastPatience is how long a table may stay locked, however short Options.Wait is.
	leastPatience = 10 * time.Second
)

// readTables spills every chosen table. One pass reads them all under one snapshot, unless it meets
// a migration. The tables that it leaves are described again, and read under the next pass's snapshot.
func (v *verifier) readTables(ctx context.Context) error {
	source, err := postgres.Open(ctx, v.Config, v.Logger)
	if err != nil {
		return err
	}
	defer source.Close()
	done, patience := map[uint32]bool{}, max(v.Wait, leastPatience)
	isDone := func(table postgres.Captured) bool { return done[table.Table.OID] }
	var stalledSince time.Time
	for {
		tables, err := v.chooseTables(ctx, source)
		if err != nil {
			return err
		}
		doneBefore := len(done)
		ready := slices.DeleteFunc(slices.Clone(tables), func(table postgres.Captured) bool { return isDone(table) || table.FilterUnread() })
		if err := v.readPass(ctx, ready, done); err != nil {
			return err
		}
		unread := slices.DeleteFunc(tables, isDone)
		if len(unread) == 0 {
			break
		}
		if len(done) > doneBefore || stalledSince.IsZero() {
			stalledSince = time.Now()
			v.Logger.Info("waiting to read a table", "cause", v.explainUnread(ctx, unread[0]), "at_most", patience)
		} else if time.Since(stalledSince) > patience {
			return fmt.Errorf("%s: try again later, raise --wait, or choose other tables with --tables", v.explainUnread(ctx, unread[0]))
		}
		select {
		case <-time.After(passInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if len(v.topics) == 0 {
		return fmt.Errorf("there is nothing to compare: of the chosen tables, the connector leaves %d out, and %d have no key", len(v.leftOut), len(v.keyless))
	}
	return nil
}

// chooseTables returns the captured tables that Options.Tables allows, and notes those that are left out.
func (v *verifier) chooseTables(ctx context.Context, source *postgres.Source) ([]postgres.Captured, error) {
	tables, leftOut, err := source.Published(ctx)
	chosen := func(name string) bool { return len(v.Tables) == 0 || v.Tables.Match(name) }
	v.leftOut = nil
	for _, id := range leftOut {
		if chosen(id.String()) {
			v.leftOut = append(v.leftOut, id.String())
		}
	}
	return slices.DeleteFunc(tables, func(table postgres.Captured) bool { return !chosen(table.Table.ID.String()) }), err
}

func (v *verifier) explainUnread(ctx context.Context, table postgres.Captured) string {
	if holders, err := postgres.LockHolders(ctx, v.conn, []uint32{table.Table.OID}, postgres.AccessShare); err == nil && holders != "" {
		return fmt.Sprintf("table %s is locked by %s", table.Table.ID, holders)
	}
	return fmt.Sprintf("the read of table %s gave way to a migration", table.Table.ID)
}

// readPass reads what it can of some tables under one snapshot, and adds those to done.
func (v *verifier) readPass(ctx context.Context, tables []postgres.Captured, done map[uint32]bool) error {
	conn, err := postgres.Dial(ctx, v.Config)
	if err != nil {
		return err
	}
	defer snapshot.Disconnect(conn)
	// A query that is cut off closes its connection, which gives up the lock and the snapshot.
	reading, giveUp := context.WithCancel(ctx)
	defer giveUp()
	finished, watched, pid := make(chan struct{}), make(chan error, 1), conn.PgConn().PID()
	go func() {
		defer giveUp()
		watched <- panics.Catch(func() error { return watchForWaiters(ctx, v.conn, pid, finished) })
	}()
	r, err := newReader(reading, conn)
	for i := 0; i < len(tables) && err == nil; i++ {
		switch readErr := v.readTable(reading, r, tables[i]); {
		case readErr == nil:
			done[tables[i].Table.OID] = true
		case !errors.Is(readErr, errBusy):
			err = fmt.Errorf("table %s: %w", tables[i].Table.ID, readErr)
		}
	}
	close(finished)
	if watchErr := <-watched; !errors.Is(watchErr, errInTheWay) {
		return cmp.Or(watchErr, err)
	}
	return nil
}
