package operations_test

import (
	"fmt"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// guardedAccounts starts a connector, and returns the arguments that verify it as a role to which a policy applies.
func guardedAccounts(t *testing.T, policy string) (*rig.Database, []string) {
	t.Helper()
	db, role := rig.SharedPostgres(t).NewDatabase(t, accounts), rig.Unique("role")
	verifier(t, rig.SharedWalfeed(t), db, nil)
	db.Exec(t, fmt.Sprintf(`CREATE ROLE %s LOGIN REPLICATION PASSWORD 'secret'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s;
		ALTER TABLE accounts ENABLE ROW LEVEL SECURITY; CREATE POLICY shown ON accounts FOR SELECT USING (%s)`, role, policy))
	return db, []string{
		"verify", "--worker", rig.WriteFile(t, "worker.properties", rig.Properties(rig.SharedWalfeed(t).Settings)),
		rig.ConnectorFile(t, db.Name, db.Config(map[string]string{"database.user": role, "database.password": "secret"})),
	}
}

func TestVerifyReadsThroughAPolicyThatShowsEveryRow(t *testing.T) {
	db, arguments := guardedAccounts(t, "true")
	walfeed(t, 0, arguments...).says("The topics equal the tables")
	db.Exec(t, "ALTER POLICY shown ON accounts USING (id > 5)")
	walfeed(t, 1, arguments...).says("table public.accounts: row-level security")
}

func TestVerifyGivesWayToMigrations(t *testing.T) {
	db, arguments := guardedAccounts(t, "true")
	// The planner calls an immutable function, so this one keeps verify inside its read for as long as the test likes.
	db.Exec(t, `CREATE FUNCTION gate() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN true; END $$;
		ALTER POLICY shown ON accounts USING (gate())`)
	session := db.Connect(t)
	exec := func(sql string) {
		t.Helper()
		_, err := session.Exec(t.Context(), sql)
		rig.Check(t, err)
	}
	exec("SET lock_timeout = '30s'; SELECT pg_advisory_lock(1)")
	process := rig.Walfeed(t, arguments...)
	awaitRead := func() {
		process.Await(t, "verify to be inside its read", func() bool {
			return rig.Scalar[bool](t, db, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')")
		})
	}
	awaitRead()
	exec("CREATE INDEX CONCURRENTLY ON emptied (id)")
	awaitRead()
	exec("BEGIN; TRUNCATE accounts; INSERT INTO accounts (id) VALUES (7)")
	exec("SELECT pg_advisory_unlock(1); COMMIT")
	if code := process.Wait(t); code != 0 {
		t.Errorf("exit code %d:\n%s", code, process.Log())
	}
}

func TestVerifyDoesNotQueueForALock(t *testing.T) {
	db, arguments := guardedAccounts(t, "true")
	migration := db.Connect(t)
	_, err := migration.Exec(t.Context(), "BEGIN; DELETE FROM accounts WHERE id > 3; ALTER TABLE accounts DROP note")
	rig.Check(t, err)
	process := rig.Walfeed(t, arguments...)
	process.AwaitLog(t, fmt.Sprintf("table public.accounts is locked by pid %d", migration.PgConn().PID()))
	_, err = migration.Exec(t.Context(), "COMMIT")
	rig.Check(t, err)
	if code := process.Wait(t); code != 0 {
		t.Errorf("exit code %d:\n%s", code, process.Log())
	}
}
