package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// insertUntilPublished inserts rows into a table, from id 1 on, until its topic has an event, and then a hundred more.
func (f *feed) insertUntilPublished(table string) {
	f.Helper()
	conn, reader := f.db.Connect(f.T), f.kafka.Read(f.T, f.db.Topic(table))
	insert := func(rows int) {
		for range rows {
			_, err := conn.Exec(f.Context(), fmt.Sprintf(`INSERT INTO %s SELECT count(*) + 1, 0 FROM %[1]s;
				UPDATE %[1]s SET v = v + 1 WHERE id = 1; SELECT pg_sleep(0.003)`, table))
			rig.Check(f.T, err)
		}
	}
	rig.Eventually(f.T, "an event of "+table, func() bool { insert(50); return len(reader.Drain()) > 0 })
	insert(100)
}

func TestACreatedTableGetsEachRowOnce(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (0, 0)"
	const keyless = "CREATE TABLE t (id int, v int); INSERT INTO t VALUES (0, 0)"
	given := settings{"publication.name": "given"}
	for name, c := range map[string]struct {
		publication string
		steps       []string
		overrides   settings
	}{
		"initial":    {"", []string{create}, nil},
		"no_data":    {"", []string{create}, noData},
		"latest":     {"", []string{create}, settings{"scan.startup.mode": "latest-offset"}},
		"debezium":   {"", []string{create}, settings{"defaults": "debezium", "snapshot.mode": "no_data"}},
		"no key":     {"", []string{keyless + "; ALTER TABLE t REPLICA IDENTITY FULL"}, noData},
		"key later":  {"", []string{keyless, "ALTER TABLE t ADD PRIMARY KEY (id)"}, noData},
		"all tables": {"FOR ALL TABLES", []string{create}, given},
		"unlogged":   {"FOR ALL TABLES", []string{strings.Replace(create, "TABLE", "UNLOGGED TABLE", 1) + "; ALTER TABLE t SET LOGGED"}, given},
		"by hand":    {"FOR TABLE marker", []string{create + "; ALTER PUBLICATION given ADD TABLE t"}, rig.Merge(given, noData)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, "CREATE PUBLICATION given "+c.publication)
			f.run(c.overrides)
			f.notices.Next()
			f.settle()
			for i, sql := range c.steps {
				if i > 0 {
					f.process.AwaitLog(t, "replica identity")
					f.process.Terminate(t)
					f.run(c.overrides)
				}
				f.exec(sql)
			}
			f.insertUntilPublished("t")
			f.settle()
			f.expectTable("t", true)
		})
	}
}

func TestACreatedTableThatTheRoleCannotReadIsStreamedWhereNothingIsCopied(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	role := f.plainRole()
	f.exec("DROP PUBLICATION given; CREATE PUBLICATION given FOR TABLE marker")
	f.run(role, noData)
	f.awaitNotice("SKIPPED")
	f.exec(plain("t", 5) + ";" + plain("u", 5) + `; GRANT SELECT ON u TO PUBLIC; ALTER TABLE u ENABLE ROW LEVEL SECURITY;
		ALTER PUBLICATION given ADD TABLE t, u`)
	f.exec("INSERT INTO t VALUES (6, 0)")
	f.process.AwaitLog(t, "streamed without its existing rows")
	f.exec("INSERT INTO u VALUES (6, 0)")
	f.settle()
	f.expectOps("t", "c")
	f.expectOps("u", "c")
}

func TestACreatedTableWaitsForALongTransactionWithoutHoldingOthersUp(t *testing.T) {
	t.Parallel()
	testCreatedBesideALongTransaction(t, "pgoutput", plain("t", 100))
}

func TestDecoderbufsStreamsWhileACreatedTableWaits(t *testing.T) {
	t.Parallel()
	// It has all rows of a new table, unless that may have had partitions attached.
	testCreatedBesideALongTransaction(t, "decoderbufs", `CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
		CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n`)
}

func testCreatedBesideALongTransaction(t *testing.T, plugin, create string) {
	f := newFeed(t, plain("busy", 1))
	overrides := settings{"plugin.name": plugin, "table.include.list": "public.t,public.busy,public.marker"}
	f.copyAll(overrides)
	_, finish := f.begin("UPDATE busy SET v = 1")
	f.exec(create)
	f.awaitNotice("STARTED")
	f.exec("UPDATE t SET v = 1; DELETE FROM t WHERE id > 90")
	f.settle()
	f.process.Kill()
	f.run(overrides)
	f.settle()
	finish("SELECT")
	f.awaitNotice("COMPLETED")
	f.expectOps("t", "90r")
	f.expectTable("t", true)
}

const outboxColumns = "(id int PRIMARY KEY, aggregatetype text DEFAULT 'x', aggregateid text DEFAULT 'key', payload text)"

// outbox returns the settings that route every table whose name begins with outbox to one topic.
func (f *feed) outbox(tables string) settings {
	return settings{
		"table.include.list": "public.marker," + tables,
		"transforms":         "box", "transforms.box.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.box.route.topic.replacement": f.db.Name + ".events", "transforms.box.predicate": "box",
		"predicates": "box", "predicates.box.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
		"predicates.box.pattern": ".*outbox.*",
	}
}

func addEvents(first, last int) string {
	return fmt.Sprintf("INSERT INTO outbox (id, payload) SELECT n, n FROM generate_series(%d, %d) n", first, last)
}

// expectEvents fails unless the events' topic has each number from first to last once.
func (f *feed) expectEvents(first, last int) {
	f.Helper()
	var got, want []string
	for _, record := range f.kafka.Read(f.T, f.db.Name+".events").Drain() {
		got = append(got, strings.Trim(string(record.Value), `"`))
	}
	for n := first; n <= last; n++ {
		want = append(want, fmt.Sprint(n))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.Errorf("got %d events, want %d to %d: %.300s", len(got), first, last, fmt.Sprint(got))
	}
}

func TestAnOutboxsOldRowsAreNotSentUnasked(t *testing.T) {
	t.Parallel()
	for _, defaults := range []string{"walfeed", "debezium"} {
		t.Run(defaults, func(t *testing.T) {
			t.Parallel()
			f := newFeed(t, "CREATE TABLE outbox "+outboxColumns, addEvents(1, 50))
			mode := settings{"defaults": defaults, "snapshot.mode": "when_needed"}
			f.copyAll(f.outbox("public.marker"), mode)
			f.process.Terminate(t)
			f.run(f.outbox("public.outbox"), mode).AwaitLog(t, "before it was captured")
			f.exec(addEvents(51, 60))
			f.settle()
			f.expectEvents(51, 60)

			f.process.Terminate(t)
			f.dropSlot()
			f.copyAll(f.outbox("public.outbox"), mode, settings{"skipped.operations": "t"})
			f.process.AwaitLog(t, "before the position was lost")
			f.exec(addEvents(61, 70))
			f.settle()
			f.expectEvents(51, 70)
		})
	}
}

func TestARenamedOutboxKeepsItsOldRowsWhileAnotherTableAwaitsItsKey(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	outbox := f.outbox("public.outbox,public.log.*")
	f.copyAll(outbox)
	f.exec("CREATE TABLE log (v int); CREATE TABLE outbox " + outboxColumns + "; " + addEvents(1, 10) +
		"; ALTER TABLE outbox RENAME TO next; " + plain("log_keyed", 1))
	f.awaitNotice("COMPLETED")
	f.process.Terminate(t)
	f.exec("ALTER TABLE next RENAME TO outbox")
	f.run(outbox).AwaitLog(t, "before it was captured")
	f.exec(addEvents(11, 20))
	f.settle()
	f.expectEvents(11, 20)
}

func TestEventsInNewPartitionsOfAnOutboxAreSentOnce(t *testing.T) {
	t.Parallel()
	f := newFeed(t, "CREATE TABLE outbox "+outboxColumns+" PARTITION BY RANGE (id); CREATE TABLE outbox_0 PARTITION OF outbox FOR VALUES FROM (0) TO (300)")
	f.copyAll(f.outbox("public.outbox_.*"))
	conn := f.db.Connect(t)
	for n := range 900 {
		sql := addEvents(n, n) + "; SELECT pg_sleep(0.01)"
		if n > 0 && n%300 == 0 {
			sql = fmt.Sprintf("CREATE TABLE outbox_%d PARTITION OF outbox FOR VALUES FROM (%[1]d) TO (%d); %s", n, n+300, sql)
		}
		_, err := conn.Exec(t.Context(), sql)
		rig.Check(t, err)
	}
	f.kafka.Read(t, f.db.Name+".events").From(f.process).Take(900)
	f.settle()
	f.expectEvents(0, 899)
}

func TestEventsThatAreDeletedBeforeAnOutboxIsCopiedAreSent(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("busy", 1))
	f.copyAll(f.outbox("public.outbox"))
	_, finish := f.begin("UPDATE busy SET v = 1")
	f.exec("CREATE TABLE outbox " + outboxColumns + "; " + addEvents(1, 10))
	f.awaitNotice("STARTED")
	f.exec(addEvents(11, 30) + "; DELETE FROM outbox WHERE id > 20")
	f.settle()
	f.exec("DELETE FROM outbox WHERE id > 15")
	finish("SELECT")
	f.awaitNotice("COMPLETED")
	f.settle()
	f.expectEvents(1, 30)
}
