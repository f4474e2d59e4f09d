package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/schema"
)

// Slot is a replication slot.
type Slot struct {
	Name string
	// Plugin and Database are empty for a physical slot.
	Plugin, Database string
	// Confirmed is zero while the slot is being created.
	Confirmed, Restart  uint64
	Temporary, Failover bool
	// Synced says that it is a standby's copy of a slot of the primary's.
	Synced bool
	// Invalid says why PostgreSQL has given the slot up, if it has.
	Invalid string
	// Holder is nil when no session uses the slot.
	Holder *Holder

	walEnd    uint64
	safeBytes *int64 // until max_slot_wal_keep_size is reached; nil without a limit
	unsafe    bool   // the next checkpoint invalidates it
}

// RetainedWAL returns the bytes of WAL that the server keeps for the slot.
func (s *Slot) RetainedWAL() int64 { return s.behind(s.Restart) }

// Lag returns the bytes of WAL that the slot's consumer has not confirmed.
func (s *Slot) Lag() int64 { return s.behind(s.Confirmed) }

func (s *Slot) behind(position uint64) int64 {
	if position == 0 {
		return 0
	}
	return max(0, int64(s.walEnd-position))
}

func (s *Slot) nearLimit() bool {
	return s.unsafe || s.safeBytes != nil && *s.safeBytes < s.RetainedWAL()
}

// Columns that newer versions added are read through JSON.
const slotsSQL = `SELECT slot_name, coalesce(plugin, ''), coalesce(database, ''), coalesce(confirmed_flush_lsn, '0/0')::text,
		coalesce(restart_lsn, '0/0')::text, (` + walEndSQL + `)::text, temporary,
		coalesce((j ->> 'failover')::bool, false), coalesce((j ->> 'synced')::bool, false),
		coalesce(j ->> 'invalidation_reason', CASE WHEN (j ->> 'conflicting')::bool THEN 'conflict' WHEN wal_status = 'lost' THEN 'wal_removed' ELSE '' END),
		safe_wal_size, wal_status IS NOT DISTINCT FROM 'unreserved', coalesce(active_pid, 0),
		coalesce(a.application_name, ''), coalesce(pg_get_userbyid(a.usesysid), ''), coalesce(host(a.client_addr), '')
	FROM pg_replication_slots s CROSS JOIN to_jsonb(s) j LEFT JOIN LATERAL pg_stat_get_activity(coalesce(active_pid, 0)) a ON true
	WHERE $1 IN ('', slot_name::text) ORDER BY slot_name`

// ListSlots returns all of a server's slots, by name.
func ListSlots(ctx context.Context, conn *pgx.Conn) ([]*Slot, error) { return readSlots(ctx, conn, "") }

func readSlots(ctx context.Context, conn *pgx.Conn, name string) (slots []*Slot, err error) {
	var (
		s                       Slot
		h                       Holder
		confirmed, restart, end pglogrepl.LSN
	)
	into := []any{&s.Name, &s.Plugin, &s.Database, &confirmed, &restart, &end, &s.Temporary, &s.Failover, &s.Synced,
		&s.Invalid, &s.safeBytes, &s.unsafe, &h.PID, &h.Application, &h.User, &h.Address}
	err = eachRow(ctx, conn, slotsSQL, []any{name}, into, func() {
		slot, holder := s, h
		slot.Confirmed, slot.Restart, slot.walEnd = uint64(confirmed), uint64(restart), uint64(end)
		if holder.PID != 0 {
			slot.Holder = &holder
		}
		slots = append(slots, &slot)
	})
	if err != nil {
		return nil, fmt.Errorf("reading replication slots: %w", err)
	}
	return slots, nil
}

// Slot returns the connector's slot, or nil if there is none. One that the connector cannot use is an error.
func (s *Source) Slot(ctx context.Context) (*Slot, error) {
	var slots []*Slot
	err := s.useBriefly(ctx, func(ctx context.Context) (err error) {
		slots, err = readSlots(ctx, s.conn, s.cfg.Capture.Slot)
		return err
	})
	if err != nil || len(slots) == 0 {
		return nil, err
	}
	if err := s.misfit(slots[0]); err != nil {
		if !s.cfg.Snapshot.Startup.Stream {
			return nil, nil
		}
		return nil, err
	}
	return slots[0], nil
}

// CatalogXmin returns the oldest transaction whose catalog rows the connector's slot keeps.
func (s *Source) CatalogXmin(ctx context.Context) (xmin uint64, err error) {
	err = s.queryRow(ctx, "SELECT coalesce(max(catalog_xmin::text::bigint), 0) FROM pg_replication_slots WHERE slot_name = $1", []any{s.cfg.Capture.Slot}, &xmin)
	return xmin, err
}

func (s *Source) misfit(slot *Slot) error {
	refuse := func(key, format string, args ...any) error { return &settingError{key, fmt.Errorf(format, args...)} }
	switch wanted := s.cfg.Capture.Plugin; {
	case slot.Plugin == "":
		return refuse("slot.name", "slot %s is a physical slot, as standbys use: choose another name", slot.Name)
	case slot.Database != s.cfg.Database.Name:
		return refuse("slot.name", "slot %s belongs to database %s, not %s, and a server's slots share one set of names: choose another", slot.Name, slot.Database, s.cfg.Database.Name)
	case slot.Plugin != config.Pgoutput && slot.Plugin != config.Decoderbufs:
		return refuse("slot.name", "slot %s uses plugin %s, which walfeed cannot read: choose another name", slot.Name, slot.Plugin)
	case wanted != "" && wanted != slot.Plugin:
		return refuse("plugin.name", "slot %s uses plugin %s, not %s: remove the key, or choose another slot.name", slot.Name, slot.Plugin, wanted)
	case slot.Synced && s.server.Standby:
		return transientError{refuse("database.hostname", "slot %s is this standby's copy of the primary's, and can be read only after a promotion", slot.Name)}
	}
	return nil
}

// NewSlot is a slot that was just created.
type NewSlot struct {
	Name            string
	ConsistentPoint uint64
	// Snapshot sees exactly the transactions before that point. It can be imported until the
	// connection that made the slot is used again.
	Snapshot string
}

// CreateSlot creates the connector's slot, or a temporary one with a name of its own. That waits for the
// transactions then open, which a notice names. After an error, repl must be closed.
func (s *Source) CreateSlot(ctx context.Context, repl *pgconn.PgConn, temporary bool) (NewSlot, error) {
	name, kind, options := s.cfg.Capture.Slot, "LOGICAL", "EXPORT_SNAPSHOT"
	if temporary {
		name, kind = fmt.Sprintf("%.48s_copy_%s", name, strings.ToLower(rand.Text()[:8])), "TEMPORARY LOGICAL"
	} else if s.cfg.Capture.Failover {
		options = "(SNAPSHOT 'export', FAILOVER)"
	}
	// With this, the server gives up if the worker is killed meanwhile. Not every version or system has it.
	// Only a later SQL statement starts its timer; a replication command does not.
	for _, statement := range []string{"SET client_connection_check_interval = '1s'", "SELECT"} {
		_ = repl.Exec(ctx, statement).Close()
	}

	done, pid := make(chan struct{}), repl.PID()
	defer close(done)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if err := panics.Catch(func() error { s.watchCreation(ctx, name, pid, done); return nil }); err != nil {
			fail(err)
		}
	}()
	// When ctx ends, pgconn cancels the command, so that no slot appears after a stop.
	sql := fmt.Sprintf("CREATE_REPLICATION_SLOT %s %s %s %s", schema.QuoteIdentifier(name), kind, s.plugin, options)
	created, err := pglogrepl.ParseCreateReplicationSlot(repl.Exec(ctx, sql))
	if err != nil {
		awaitCancel(repl)
		if fault, ok := errors.AsType[*panics.Error](context.Cause(ctx)); ok {
			return NewSlot{}, fault
		}
		return NewSlot{}, s.explainCreation(name, err)
	}
	point, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	return NewSlot{Name: name, ConsistentPoint: uint64(point), Snapshot: created.SnapshotName}, err
}

func awaitCancel(conn *pgconn.PgConn) {
	if conn.IsClosed() {
		select {
		case <-conn.CleanupDone():
		case <-time.After(2 * time.Second):
		}
	}
}

func (s *Source) explainCreation(name string, err error) error {
	switch {
	case hasCode(err, codeLimitExceeded):
		return permanentError{fmt.Errorf("creating slot %s: %w", name, ErrNoFreeSlot)}
	case hasCode(err, codeDuplicateObject):
		return transient("another session has just created slot %s: %w", name, err)
	case hasCode(err, "58P01"):
		return &settingError{"plugin.name", fmt.Errorf("the server lacks plugin %s; pgoutput is built in: %w", s.plugin, err)}
	}
	return fmt.Errorf("creating slot %s: %w", name, err)
}

// watchCreation says what a slot's creation waits for.
func (s *Source) watchCreation(ctx context.Context, name string, pid uint32, done <-chan struct{}) {
	defer s.notices.post(slotWaitNotices)
	// A query that is cut off would close the connection, which outlives this call.
	ctx = context.WithoutCancel(ctx)
	for {
		select {
		case <-done:
			return
		case <-time.After(patience):
		}
		var blockers []string
		err := s.queryRow(ctx, `SELECT ARRAY(SELECT CASE pid WHEN 0 THEN 'a prepared transaction (see pg_prepared_xacts)'
			ELSE 'the open transaction of pid ' || pid END FROM unnest(pg_blocking_pids($1)) pid)`, []any{pid}, &blockers)
		switch {
		case err != nil:
			return
		case len(blockers) > 0:
			s.notices.post(slotWaitNotices, Notice{Waiting: true, Message: fmt.Sprintf("creating slot %s waits for %s to end", name, strings.Join(blockers, ", "))})
		case s.server.Standby:
			s.notices.post(slotWaitNotices, Notice{Waiting: true, Message: fmt.Sprintf(
				"creating slot %s waits for the primary to log its running transactions: `SELECT pg_log_standby_snapshot();` there hastens that", name)})
		}
	}
}

// DropSlot drops the connector's slot, if it exists. It gives a stream that was just closed time to let go.
func (s *Source) DropSlot(ctx context.Context) error {
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		slot, err := s.Slot(ctx)
		if err != nil || slot == nil {
			return true, err
		}
		err = s.use(ctx, func(ctx context.Context) error { return DropSlot(ctx, s.conn, slot) })
		if Retriable(err) && slot.Holder != nil && time.Since(began) < 5*time.Second {
			return false, nil
		}
		return true, err
	})
}

// DropSlot drops a slot that no session uses.
func DropSlot(ctx context.Context, conn *pgx.Conn, slot *Slot) error {
	_, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", slot.Name)
	if err != nil && !hasCode(err, codeUndefinedObject) {
		return fmt.Errorf("dropping slot %s: %w", slot.Name, err)
	}
	return nil
}
