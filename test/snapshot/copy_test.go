package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/test/rig"
)

// copyAll runs a connector until its first copy is complete.
func (f *feed) copyAll(overrides ...settings) []notice {
	f.Helper()
	f.run(overrides...)
	return f.awaitNotice("COMPLETED")
}

// expectFailure runs a connector that must stop with a message.
func (f *feed) expectFailure(message string, overrides ...settings) {
	f.Helper()
	if code := f.run(overrides...).Wait(f.T); code == 0 || !strings.Contains(f.process.Log(), message) {
		f.Fatalf("got exit code %d, want a failure that says %q", code, message)
	}
}

func (f *feed) marks(table string) (marks []string) {
	for _, event := range f.events(table) {
		marks = append(marks, fmt.Sprint(event.Source["snapshot"]))
	}
	return slices.Compact(marks)
}

func TestRowsAreMarkedAndReported(t *testing.T) {
	t.Parallel()
	for _, readers := range []string{"1", "4"} {
		f := newFeed(t, plain("a", 300), plain("b", 300), plain("c", 1), plain("d", 3000), plain("e", 0))
		notices := f.copyAll(settings{
			"snapshot.max.threads": readers, "scan.incremental.snapshot.chunk.size": "70",
			"table.include.list": "public.a,public.b,public.c,public.d,public.e",
		})
		const first, last = "first_in_data_collection", "last_in_data_collection"
		var got []string
		for _, table := range []string{"a", "b", "c", "d"} {
			got = append(got, strings.Join(f.marks(table), " "))
			f.expectTable(table, true)
		}
		want := []string{"first true " + last, first + " true " + last, last, first + " true last"}
		if readers != "1" { // whichever table ends last has the mark
			all := strings.Join(got, " ") + " "
			if strings.Count(all, "last ") != 1 {
				t.Errorf("marks %q do not hold one last", got)
			}
			for i := range got {
				got[i], want[i] = strings.TrimSuffix(got[i], "_in_data_collection"), strings.TrimSuffix(want[i], "_in_data_collection")
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s readers: got marks %q, want %q", readers, got, want)
		}
		scanned := map[string]string{}
		for _, n := range notices {
			scanned[n.Data["scanned_collection"]] = n.Data["total_rows_scanned"]
		}
		if notices[0].Type != "STARTED" || notices[0].Aggregate != "Initial Snapshot" || scanned["public.d"] != "3000" || scanned["public.e"] != "0" {
			t.Errorf("notifications: %v", notices)
		}
	}
}

func TestUnusualTablesAreCopiedWhole(t *testing.T) {
	t.Parallel()
	f := newFeed(t, `
		CREATE TABLE extremes (id bigint PRIMARY KEY, v int);
		INSERT INTO extremes SELECT n FROM generate_series(-9223372036854775808, -9223372036854775600) n
			UNION SELECT n FROM generate_series(9223372036854775600, 9223372036854775807) n;
		CREATE TABLE top (id bigint PRIMARY KEY, v int); INSERT INTO top SELECT * FROM extremes WHERE id > 0;
		CREATE TABLE "we'ird ""name" ("i d" text PRIMARY KEY, v text);
		INSERT INTO "we'ird ""name" SELECT n || E'''\\N\t\n', (ARRAY[NULL, '', E'\\N', E'\b\f\r\x0b\\'])[n % 4 + 1] FROM generate_series(1, 200) n;
		CREATE TABLE wide (id int PRIMARY KEY, v text); INSERT INTO wide SELECT n, repeat(E'a\\', 100000 * n) FROM generate_series(1, 3) n;
		CREATE TABLE by_group (id int PRIMARY KEY, g int NOT NULL, v int); ALTER TABLE by_group REPLICA IDENTITY FULL;
		INSERT INTO by_group SELECT n, n % 3 * 100000, 0 FROM generate_series(1, 400) n;
		CREATE TABLE parent (id int PRIMARY KEY, v int); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
		INSERT INTO parent VALUES (1, 1); INSERT INTO child VALUES (2, 2);
		CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside;
		CREATE TABLE folded (id aside.citext PRIMARY KEY, v int);
		INSERT INTO folded SELECT CASE n % 2 WHEN 0 THEN upper(md5(n::text)) ELSE md5(n::text) END, 0 FROM generate_series(1, 400) n;
		ANALYZE`, plain("narrowed", 100), plain("skipped", 10))
	f.copyAll(settings{
		"scan.incremental.snapshot.chunk.size": "17", "scan.incremental.snapshot.chunk.key-column": "public.by_group:g",
		"snapshot.select.statement.overrides":                 "public.narrowed",
		"snapshot.select.statement.overrides.public.narrowed": "SELECT v, id FROM narrowed WHERE id > 90 ORDER BY id DESC;",
		"snapshot.include.collection.list":                    "public.(?!skipped).*",
	})
	for _, table := range []string{"extremes", "top", "wide", "by_group", "child", "folded"} {
		f.expectTable(table, true)
	}
	for topic, from := range map[string]string{"we_ird__name": `"we'ird ""name"`, "parent": "ONLY parent", "narrowed": "narrowed WHERE id > 90"} {
		f.expectRows("replay", from, f.replay(topic, f.events(topic), true))
	}
	f.exec("INSERT INTO skipped VALUES (11, 0)")
	f.settle()
	f.expectOps("skipped", "c")
}

func TestCopyHoldsWhatTheStreamWould(t *testing.T) {
	t.Parallel()
	partitioned := func(name, key string) string {
		return fmt.Sprintf(`CREATE TABLE %s (id int %s, v int) PARTITION BY RANGE (id);
			CREATE TABLE %[1]s_low PARTITION OF %[1]s FOR VALUES FROM (0) TO (1000); ALTER TABLE %[1]s_low REPLICA IDENTITY FULL;
			CREATE TABLE %[1]s_high PARTITION OF %[1]s DEFAULT; ALTER TABLE %[1]s_high REPLICA IDENTITY FULL;
			INSERT INTO %[1]s SELECT n, 0 FROM generate_series(1, 3000) n`, name, key)
	}
	f := newFeed(t, partitioned("split", "PRIMARY KEY"), partitioned("keyless", ""), plain("some_rows", 500))
	someRows := "some_rows"
	if f.db.Major(t) >= 15 {
		f.exec("CREATE PUBLICATION dbz_publication FOR TABLE some_rows (id) WHERE (id % 7 = 0)")
		someRows = "(SELECT id FROM some_rows WHERE id % 7 = 0) s"
	}
	f.copyAll(settings{"table.include.list": "public.(split|split_low|keyless|some_rows)", "scan.incremental.snapshot.chunk.size": "100"})
	for topic, from := range map[string]string{
		"split": "split_high", "split_low": "split_low", "keyless": "keyless", "some_rows": someRows,
	} {
		f.expectRows("replay", from, f.replay(topic, f.events(topic), true))
	}
}

func TestIncompleteCopyIsAnError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sql, message string
		overrides    settings
	}{
		"row security":     {"ALTER TABLE t ENABLE ROW LEVEL SECURITY", "BYPASSRLS", nil},
		"missing grant":    {"REVOKE SELECT ON t FROM PUBLIC", "GRANT SELECT", nil},
		"outside identity": {"ALTER TABLE t ALTER v SET NOT NULL", "outside the replica identity", settings{"scan.incremental.snapshot.chunk.key-column": "v"}},
		"nullable key":     {"ALTER TABLE t REPLICA IDENTITY FULL", "can be NULL", settings{"scan.incremental.snapshot.chunk.key-column": "v"}},
		"failing table": {"SELECT", "division by zero", settings{
			"snapshot.select.statement.overrides": "public.t", "snapshot.select.statement.overrides.public.t": "SELECT id, 1 / (id - 7) AS v FROM t",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 10))
			role := f.plainRole()
			f.exec(c.sql)
			f.expectFailure(c.message, role, c.overrides)
			f.expectOps("t", "")
		})
	}
}

// plainRole returns the settings for a role that may only read and replicate.
func (f *feed) plainRole() settings {
	f.exec(fmt.Sprintf(`CREATE ROLE %s LOGIN REPLICATION PASSWORD 'secret';
		GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC; CREATE PUBLICATION given FOR ALL TABLES`, f.db.Name))
	return settings{"database.user": f.db.Name, "database.password": "secret", "publication.name": "given"}
}

func TestCopyOutlivesTimeoutsAndLostSessions(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 2000))
	role := f.plainRole()
	for _, timeout := range rig.Column[string](t, f.db, "SELECT name FROM pg_settings WHERE name ~ '^(statement|transaction|idle_.*session)_timeout$'") {
		f.exec(fmt.Sprintf("ALTER ROLE %s SET %s = 300", f.db.Name, timeout))
	}
	f.run(role, slowly(500))
	f.awaitRows("t", 600)
	if strings.Contains(f.process.Log(), "reconnecting") {
		t.Error("the role's timeouts ended a session")
	}
	f.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1 AND state = 'idle in transaction'", f.db.Name)
	f.awaitNotice("COMPLETED")
	f.settle()
	f.expectTable("t", true)
}

func TestSlotAdvancesBetweenRounds(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 100000))
	f.run(slowly(500), settings{"snapshot.round.ms": "100"})
	f.awaitRows("t", 1)
	for range 2 {
		f.settle()
		lsn := rig.Scalar[string](t, f.db, "SELECT pg_current_wal_lsn()::text")
		f.process.Await(t, "the slot to advance", func() bool {
			return rig.Scalar[bool](t, f.db, "SELECT restart_lsn > $2::pg_lsn FROM pg_replication_slots WHERE slot_name = $1", f.db.Name, lsn)
		})
	}
	if rows := len(f.events("t")); rows == 100000 {
		t.Error("the copy was over before the slot advanced")
	}
}

func TestOneRoundIsOnePointInTime(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 1000))
	f.run(slowly(500), settings{"scan.incremental.snapshot.enabled": "false", "snapshot.round.ms": "10"})
	f.awaitRows("t", 1)
	f.exec("UPDATE t SET v = 1")
	f.settle()
	f.expectOps("t", "1000r 1000u")
}

func TestDDLDuringAFirstCopy(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"truncate":   "TRUNCATE t; INSERT INTO t SELECT n, 1 FROM generate_series(1, 1500, 3) n",
		"rewrite":    "ALTER TABLE t ALTER v TYPE bigint",
		"key type":   "ALTER TABLE t ALTER id TYPE bigint; DELETE FROM t WHERE id % 5 = 0",
		"new key":    "UPDATE t SET v = -id; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v, id); DELETE FROM t WHERE id % 5 = 0",
		"swap names": "ALTER TABLE t RENAME v TO old; ALTER TABLE t ADD v int; ALTER TABLE t DROP old; UPDATE t SET v = id",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 1500))
			f.run(slowly(600), settings{"snapshot.round.ms": "500", "message.key.columns": "public.t:id"})
			f.awaitRows("t", 1)
			f.exec(sql)
			f.awaitNotice("COMPLETED")
			f.settle()
			f.expectTable("t", false)
		})
	}
}

func TestKeylessTableStartsOverAfterATruncateEvent(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 5000), "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; ANALYZE")
	f.run(slowly(1000))
	f.awaitRows("t", 1)
	f.process.Kill()
	f.copyAll()
	f.expectTable("t", true)
	if events := f.events("t"); events[len(events)-5001].Op != "t" {
		t.Error("no truncate event precedes the second attempt")
	}
}

func TestAbortedRowsAreDeletedForThoseWhoSawThem(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 20000))
	// A kill can fall between two Kafka transactions.
	for seen, committed := 0, 0; seen == committed; {
		reader := f.kafka.ReadUncommitted(t, f.db.Topic("t")).From(f.run(slowly(1000)))
		reader.Take(seen + 1)
		f.process.Kill()
		seen, committed = len(f.uncommittedEvents("t")), len(f.events("t"))
	}
	f.exec("DELETE FROM t WHERE id % 2 = 0 AND id < 5000; UPDATE t SET id = -id WHERE id % 4 = 1 AND id < 5000")
	f.copyAll()
	f.settle()
	f.expectTable("t", true)
	f.expectRows("uncommitted replay", "t", f.replay("t", f.uncommittedEvents("t"), false))
}

func TestHiddenKeyStaysOutOfTheOffset(t *testing.T) {
	t.Parallel()
	f := newFeed(t, "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT 'secret' || n FROM generate_series(1, 1500) n")
	f.copyAll(slowly(1000), settings{"column.mask.hash.v2.SHA-256.with.salt.pepper": "public.t.id"})
	f.expectOps("t", "1500r")
	for _, offset := range f.offsets() {
		if strings.Contains(offset, "secret") {
			t.Fatalf("offset %s", offset)
		}
	}
}

// offsets returns every offset that the connector has stored.
func (f *feed) offsets() (values []string) {
	for _, record := range f.kafka.Read(f.T, f.db.Name+".offsets").Drain() {
		values = append(values, string(record.Value))
	}
	if len(values) == 0 {
		f.Fatal("found no offset")
	}
	return values
}

func TestNoSlotToSpare(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, rig.PostgresOptions{Settings: settings{"max_replication_slots": "1"}})
	f := newFeedOn(t, server, plain("t", 3000))
	rounds := settings{"snapshot.round.ms": "10"}
	f.run(slowly(500), rounds)
	f.process.AwaitLog(t, "so this one goes on")
	f.awaitRows("t", 300)
	f.process.Kill()
	f.exec("UPDATE t SET id = id + 5000 WHERE id % 3 = 0")
	f.copyAll(rounds)
	f.settle()
	f.expectTable("t", false)
}

func TestRowsOfAnInterruptedWholeReadAreMended(t *testing.T) {
	whole := settings{"snapshot.select.statement.overrides": "public.t", "snapshot.select.statement.overrides.public.t": "SELECT * FROM t", "snapshot.fetch.size": "100"}
	for name, c := range map[string]struct{ first, second settings }{
		"without truncate events": {rig.Merge(whole, settings{"skipped.operations": "t"}), rig.Merge(whole, settings{"skipped.operations": "t"})},
		"and then split by key":   {whole, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 20000))
			f.run(slowly(2000), c.first)
			f.awaitRows("t", 10)
			f.process.Kill()
			f.exec("DELETE FROM t WHERE id <= 5")
			f.copyAll(c.second)
			f.settle()
			f.expectTable("t", c.second == nil)
		})
	}
}

func TestBackfillOfRecordsWithoutAKeyRepeatsNoRow(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 300), "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; ANALYZE")
	a := f.serve(settings{"scan.incremental.snapshot.chunk.key-column": "id"})
	for range 2 {
		a.awaitState(a.start(connector.Backfill{Tables: []string{"public.t"}}), connector.SnapshotCompleted)
	}
	f.settle()
	f.expectTable("t", true)
}

func TestOnlyTablesWithRowsGetTopics(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("a", 3), plain("b", 3), plain("empty", 0), plain("filtered", 3), "ANALYZE")
	f.run(settings{
		"snapshot.select.statement.overrides":                 "public.filtered",
		"snapshot.select.statement.overrides.public.filtered": "SELECT * FROM filtered WHERE id < 0",
	})
	f.awaitNotice("COMPLETED")
	topics, err := f.kafka.Admin(t).ListTopics(t.Context())
	rig.Check(t, err)
	for table, want := range map[string]bool{"a": true, "b": true, "empty": false, "filtered": false} {
		if topics.Has(f.db.Topic(table)) != want {
			t.Errorf("%s has a topic: %v", table, !want)
		}
	}
}
