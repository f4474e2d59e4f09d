package snapshot_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/test/rig"
)

// oneLongRound keeps a first copy from giving up its snapshot by the clock.
var oneLongRound = settings{"snapshot.round.ms": "3600000"}

// begin leaves a transaction open after sql.
func (f *feed) begin(sql string) (pid uint32, finish func(sql string)) {
	f.Helper()
	conn := f.db.Connect(f.T)
	_, err := conn.Exec(f.Context(), "BEGIN; "+sql)
	rig.Check(f.T, err)
	return conn.PgConn().PID(), func(sql string) {
		f.Helper()
		_, err := conn.Exec(f.Context(), sql+"; COMMIT")
		rig.Check(f.T, err)
	}
}

// migrate runs statements one by one, each of which fails if it is kept waiting for a long time.
func (f *feed) migrate(statements ...string) {
	f.Helper()
	conn := f.db.Connect(f.T)
	for _, sql := range append([]string{"SET lock_timeout = '30s'"}, statements...) {
		if _, err := conn.Exec(context.Background(), sql); err != nil {
			f.Fatalf("%s: %v", sql, err)
		}
	}
}

// finishQuickly restarts a slow copy without its limit, and waits until the topics have caught up.
func (f *feed) finishQuickly(overrides ...settings) {
	f.Helper()
	f.process.Terminate(f.T)
	f.copyAll(overrides...)
	f.settle()
}

func TestConcurrentIndexBuildsDoNotWaitForACopy(t *testing.T) {
	t.Parallel()
	const keyless = "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; ANALYZE"
	for name, c := range map[string]struct {
		sql       string
		overrides settings
	}{
		"rounds":    {"SELECT", oneLongRound},
		"one round": {"SELECT", settings{"scan.incremental.snapshot.enabled": "false"}},
		// The round cannot end, so the next round's slot holds a snapshot too.
		"no key": {keyless, settings{"snapshot.round.ms": "10"}},
		"statement": {"SELECT", settings{
			"snapshot.select.statement.overrides": "public.t", "snapshot.fetch.size": "50",
			"snapshot.select.statement.overrides.public.t": "SELECT t.* FROM t, repeat('x', 1000)",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 30000), c.sql)
			f.run(slowly(300), c.overrides)
			f.awaitRows("t", 1)
			f.migrate("CREATE INDEX CONCURRENTLY by_v ON t (v)", "ALTER TABLE t ADD w int", "ALTER TABLE t DROP w",
				"REINDEX INDEX CONCURRENTLY by_v", "DROP INDEX CONCURRENTLY by_v", "UPDATE t SET v = 1 WHERE id % 100 = 0")
			f.finishQuickly()
			f.expectRows("replay", "(SELECT id, v FROM t) s", f.replay("t", only(f.events("t"), "id", "v"), false))
		})
	}
}

// only drops the other columns from events.
func only(events []rig.Event, columns ...string) []rig.Event {
	narrow := func(row map[string]any) map[string]any {
		if row == nil {
			return nil
		}
		kept := map[string]any{}
		for _, column := range columns {
			kept[column] = row[column]
		}
		return kept
	}
	for i := range events {
		events[i].Before, events[i].After = narrow(events[i].Before), narrow(events[i].After)
	}
	return events
}

func TestASlowChunkYieldsToAMigration(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]string{"that has sent rows": "id < 2000", "that has sent none": "false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 3000), "CREATE TABLE stuck (); INSERT INTO stuck DEFAULT VALUES")
			a := f.serve(settings{"table.include.list": "public.t,public.marker"})
			// A row past the first ones takes an hour, for as long as the snapshot shows a row in stuck.
			id := a.start(connector.Backfill{Tables: []string{"public.t"},
				Filter: "CASE WHEN " + rows + " THEN true ELSE pg_sleep(3600 * (SELECT count(*) FROM stuck) + id * 0) IS NOT NULL END"})
			rig.Eventually(t, "the chunk to be stuck", func() bool {
				return rig.Scalar[bool](t, f.db, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')")
			})
			f.migrate("DELETE FROM stuck", "ALTER TABLE t ALTER v SET DEFAULT 0")
			a.awaitState(id, connector.SnapshotCompleted)
			f.expectOps("t", "3000r")
		})
	}
}

func TestOtherTablesFlowWhileATableOfAFirstCopyIsLocked(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 30000), plain("u", 30000))
	worker := rig.SharedWalfeed(t)
	worker.Create(t, f.db.Name, f.config(slowly(300)))
	a := api{f, worker.REST, "/connectors/" + f.db.Name + "/snapshots"}
	id := f.awaitNotice("TABLE_SCAN_COMPLETED")[0].ID
	f.settle() // the round gives way to a finished table

	_, finishT := f.begin("ALTER TABLE t ALTER v TYPE bigint")
	f.settle() // while u could be copied, and no slot can be made
	finishT("SELECT")

	pid, finishBoth := f.begin("LOCK t, u")
	f.settle()
	a.await(id, "the lock to be named", func(s connector.Snapshot) bool {
		f.settle()
		return strings.Contains(s.Detail+worker.Status(t, f.db.Name).Tasks[0].Trace, fmt.Sprint("pid ", pid))
	})
	finishBoth("UPDATE t SET v = 1 WHERE id % 100 = 0")
	worker.Put(t, f.db.Name, f.config())
	f.awaitNotice("COMPLETED")
	f.settle()
	f.expectTable("t", true)
	f.expectTable("u", true)
}

func TestABackfillOfALockedTableNamesTheLock(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 100))
	a := f.serve()
	pid, finish := f.begin("LOCK t")
	id := a.start(connector.Backfill{Tables: []string{"public.t"}, Filter: "id > 10"})
	a.await(id, "the lock to be named", func(s connector.Snapshot) bool { return strings.Contains(s.Detail, fmt.Sprint("pid ", pid)) })
	f.settle()
	finish("SELECT")
	a.awaitState(id, connector.SnapshotCompleted)
	f.expectOps("t", "90r")
}

func TestABackfillDoesNotOvertakeTheBacklog(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 50), plain("busy", 0), "CREATE TABLE signals (id text PRIMARY KEY, type text NOT NULL, data text)")
	signals := settings{"signal.data.collection": "public.signals"}
	f.run(noData, signals)
	f.awaitNotice("SKIPPED")
	f.process.Terminate(t)
	f.exec(`INSERT INTO signals VALUES ('one', 'execute-snapshot', '{"data-collections": ["public.t"]}')`)
	for n := range 5 {
		f.exec("INSERT INTO busy SELECT n, 0 FROM generate_series($1::int, $1::int + 1999) n", 2000*n)
		f.exec("UPDATE t SET v = v + 1")
	}
	f.copyAll(noData, signals)
	f.settle()
	f.expectOps("t", "250u 50r")
}

func TestNoRowGoesBackInTimeDuringABackfill(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 1000))
	a := f.serve(slowly(400))
	id := a.start(connector.Backfill{Tables: []string{"public.t"}})
	writer := f.db.Connect(t)
	for !a.call("GET", "/"+id, nil).State.Ended() {
		for range 20 {
			_, err := writer.Exec(t.Context(), "UPDATE t SET v = v + 1 WHERE id % 50 = 0")
			rig.Check(t, err)
		}
	}
	f.settle()
	newest := map[string]int{}
	for _, event := range f.events("t") {
		var v int
		_, err := fmt.Sscan(fmt.Sprint(event.After["v"]), &v)
		rig.Check(t, err)
		key := fmt.Sprint(event.Key)
		if v < newest[key] {
			t.Fatalf("%s of %s has v=%d after v=%d", event.Op, key, v, newest[key])
		}
		newest[key] = v
	}
}
