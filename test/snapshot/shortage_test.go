package snapshot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

var manyReaders = settings{"snapshot.max.threads": "6", "scan.incremental.snapshot.chunk.size": "100", "snapshot.round.ms": "50"}

func TestACopyMakesDoWithFewConnections(t *testing.T) {
	t.Parallel()
	// The catalog's connection, the stream and the snapshot's make three.
	for _, limit := range []int{3, 4, 5} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, plain("t", 3000), plain("u", 10))
			role := f.plainRole()
			f.exec(fmt.Sprintf("ALTER ROLE %s CONNECTION LIMIT %d", f.db.Name, limit))
			f.copyAll(role, manyReaders, settings{"snapshot.max.rows.per.second": "2000"})
			f.settle()
			f.expectOps("t", "3000r")
			f.expectOps("u", "10r")
		})
	}
}

func TestACopyMakesDoWithOneWALSender(t *testing.T) {
	t.Parallel()
	f := newFeedOn(t, rig.StartPostgres(t, rig.PostgresOptions{Settings: settings{"max_wal_senders": "1"}}), plain("t", 3000))
	f.run(slowly(500), settings{"snapshot.round.ms": "10"})
	f.awaitRows("t", 300)
	f.process.Kill()
	f.exec("UPDATE t SET id = id + 5000 WHERE id % 3 = 0")
	f.copyAll()
	f.exec(plain("later", 10))
	f.awaitNotice("COMPLETED")
	f.settle()
	f.expectTable("t", false)
	f.expectTable("later", false)
}

func TestACopyMakesDoWithLittleLockMemory(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, rig.PostgresOptions{Settings: settings{
		"max_locks_per_transaction": "10", "max_connections": "30", "max_wal_senders": "4", "max_prepared_transactions": "0",
	}})
	// With their indexes, the first has room for one reader, and the second for none.
	for _, partitions := range []int{100, 1200} {
		f := newFeedOn(t, server, "CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id); CREATE PUBLICATION given FOR ALL TABLES",
			fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP
				EXECUTE format('CREATE TABLE part%%s PARTITION OF t FOR VALUES FROM (%%s) TO (%%s)', n, 1000 * n, 1000 * n + 1000);
				EXECUTE format('INSERT INTO part%%s SELECT generate_series(%%s, %%s)', n, 1000 * n, 1000 * n + CASE n WHEN 7 THEN 999 ELSE 1 END);
				COMMIT; END LOOP; END $$`, partitions))
		f.copyAll(manyReaders, settings{"table.include.list": "public.t,public.marker", "publication.name": "given"})
		f.expectOps("t", fmt.Sprint(2*partitions+998, "r"))
		f.replay("t", f.events("t"), true)
		if f.process.Terminate(t); strings.Contains(server.Log(), "out of shared memory") {
			t.Errorf("the lock table ran full with %d partitions", partitions)
		}
	}
}

func TestACopyReadsThroughPoliciesThatShowEveryRow(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 3000), "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (v = 1); CREATE INDEX ON t (id) WHERE v = 1")
	role := f.plainRole()
	f.exec("CREATE POLICY cdc ON t FOR SELECT TO " + f.db.Name + " USING (true)")
	f.run(role, slowly(300), oneLongRound)
	f.awaitRows("t", 1)
	f.exec("DROP POLICY cdc ON t")
	if code := f.process.Wait(t); code == 0 || !strings.Contains(f.process.Log(), "BYPASSRLS") {
		t.Fatalf("got exit code %d once the policy hides rows", code)
	}
	f.exec("CREATE POLICY cdc ON t FOR SELECT TO " + f.db.Name + " USING (true)")
	f.copyAll(role)
	f.expectOps("t", "3000r")
}

func TestACopyNeedsOnlyThePublishedColumns(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 300), "ALTER TABLE t ADD secret text")
	role := f.plainRole()
	f.exec("REVOKE SELECT ON t FROM PUBLIC; GRANT SELECT (id, v) ON t TO PUBLIC")
	f.copyAll(role, settings{"column.exclude.list": "public.t.secret"})
	f.expectOps("t", "300r")
}
