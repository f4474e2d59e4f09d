package postgres

import (
	"fmt"
	"slices"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// holdOpen leaves a transaction open, and returns its pid as a notice names it, and the way to commit it.
func holdOpen(t *testing.T, db *rig.Database, sql string) (pid string, commit func()) {
	t.Helper()
	conn := db.Connect(t)
	run := func(sql string) {
		_, err := conn.Exec(t.Context(), sql)
		rig.Check(t, err)
	}
	run("BEGIN; " + sql)
	return fmt.Sprint("pid ", conn.PgConn().PID()), func() { run("COMMIT") }
}

func awaitAdded(t *testing.T, s *Source, name string) {
	t.Helper()
	rig.Eventually(t, "the addition of "+name, func() bool {
		changed := check(t, s).Publication
		return changed != nil && slices.Contains(tableNames(changed.Added), name)
	})
}

func TestLockedTableWaitsAlone(t *testing.T) {
	for _, mode := range []string{"SHARE UPDATE EXCLUSIVE", "SHARE", "ACCESS EXCLUSIVE"} {
		db := newDatabase(t, twoTables, "CREATE TABLE c (id int PRIMARY KEY)")
		mark := publish(t, openSource(t, db, "table.include.list=public.a")).Mark
		pid, commit := holdOpen(t, db, "LOCK b IN "+mode+" MODE")
		s := resume(t, db, mark)
		started := publish(t, s)
		equal(t, mode, tableNames(started.Tables), []string{"a", "c"})
		equal(t, "added", tableNames(started.Added), []string{"c"})
		equal(t, "notices", started.Notices, []Notice{{Table: started.Notices[0].Table, Waiting: true, Message: "adding public.b to the publication waits for a lock of " + pid}})
		db.Exec(t, "CREATE TABLE d (id int PRIMARY KEY); INSERT INTO d VALUES (1)")
		awaitAdded(t, s, "d")
		equal(t, "requests that queue", rig.Scalar[int](t, db, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'b'::regclass"), 0)
		commit()
		awaitAdded(t, s, "b")
		equal(t, "notices", s.Notices(), nil)
	}
}

func TestFirstStartWaitsForALockedTableThatNoLaterCopyWouldRead(t *testing.T) {
	db := newDatabase(t, twoTables)
	pid, commit := holdOpen(t, db, "LOCK b IN SHARE UPDATE EXCLUSIVE MODE")
	s := openSource(t, db, "scan.newly-added-table.enabled=false")
	var started Publication
	failed := make(chan error)
	go func() {
		var err error
		started, err = s.Publish(t.Context())
		failed <- err
	}()
	rig.Eventually(t, "the notice", func() bool { return hasNotice(s.Notices(), "public.b", pid) })
	commit()
	rig.Check(t, <-failed)
	equal(t, "tables", tableNames(started.Tables), []string{"a", "b"})
}

func TestAutovacuumGivesWay(t *testing.T) {
	server := rig.StartPostgres(t, rig.PostgresOptions{Settings: map[string]string{"autovacuum_naptime": "1", "deadlock_timeout": "2s"}})
	db := server.NewDatabase(t, twoTables)
	owner, role := newRole(t, db, "REPLICATION")
	db.Exec(t, fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s; ALTER TABLE a OWNER TO %[2]s; ALTER TABLE b OWNER TO %[2]s", db.Name, owner))
	mark := publish(t, openSource(t, db, append(role, "table.include.list=public.b")...)).Mark
	db.Exec(t, `ALTER TABLE a SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1, fillfactor = 10);
		INSERT INTO a SELECT generate_series(1, 50000); DELETE FROM a`)
	rig.Eventually(t, "autovacuum", func() bool {
		return rig.Scalar[bool](t, db, "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'a'::regclass AND mode = 'ShareUpdateExclusiveLock')")
	})
	s := resume(t, db, mark, role...)
	wantNotice(t, publish(t, s).Notices, "public.a", "(autovacuum)")
	awaitAdded(t, s, "a")
}

func TestOwnerThatMayNotLockItsTableStillPublishesIt(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE a (id int PRIMARY KEY)")
	owner, role := newRole(t, db, "REPLICATION")
	db.Exec(t, fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s; ALTER TABLE a OWNER TO %[2]s; REVOKE ALL ON a FROM %[2]s", db.Name, owner))
	equal(t, "tables", tableNames(publish(t, openSource(t, db, role...)).Tables), []string{"a"})
}

func TestRowFilterOfALockedTableStopsNoOther(t *testing.T) {
	db := newDatabase(t, twoTables)
	db.NeedMajor(t, 15)
	db.Exec(t, "CREATE PUBLICATION dbz_publication FOR TABLE a WHERE (id > 1), b WHERE (id > 2)")
	running := openSource(t, db)
	first := publish(t, running)
	_, commit := holdOpen(t, db, "LOCK a")
	db.Exec(t, "CREATE TABLE c (id int PRIMARY KEY)")
	equal(t, "the filter while running", check(t, running).Publication.Tables[0].RowFilter, "(id > 1)")

	s := resume(t, db, first.Mark)
	equal(t, "the other table's filter", publish(t, s).Tables[1].RowFilter, "(id > 2)")
	locked := []uint32{first.Tables[0].Table.OID}
	if _, err := s.Current(t.Context(), locked); !hasCode(err, codeLockNotAvailable) {
		t.Fatalf("a copy is told %v, and not to try again", err)
	}
	commit()
	current, err := s.Current(t.Context(), locked)
	rig.Check(t, err)
	equal(t, "the filter for a copy", current[0].RowFilter, "(id > 1)")
	equal(t, "the filter after the lock", check(t, s).Publication.Tables[0].RowFilter, "(id > 1)")
}

func TestInspectionChangesNothing(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE SEQUENCE n; CREATE FUNCTION write() RETURNS void LANGUAGE sql AS 'INSERT INTO a VALUES (1)'")
	name, _ := newRole(t, db, "")
	wantError(t, preflight(t, db, "database.initial.statements=COMMIT; SET default_transaction_read_only = off; SELECT write(); "+
		"SET work_mem = '8MB';; SELECT nextval('n'); SELECT pg_create_physical_replication_slot('"+name+"'); SET ROLE "+name), "may not read public.a")
	equal(t, "changes", rig.Scalar[bool](t, db, `SELECT EXISTS (SELECT FROM a) OR (SELECT is_called FROM n)
		OR EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)`, name), false)
}
