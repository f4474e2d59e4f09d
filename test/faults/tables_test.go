package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestUnchangedToastKeepsItsValue(t *testing.T) {
	s := newScene(t, tableT+"ALTER TABLE t ADD n int, ALTER v SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, repeat('x', 10000))")
	row := func(id int, n string) string {
		return fmt.Sprintf(`{"id":%d,"n":%s,"v":"%s"}`, id, n, strings.Repeat("x", 10000))
	}
	s.start()
	s.exec("UPDATE t SET n = 1")
	s.expectAfter(row(1, "null"), row(1, "1"))
	s.exec("UPDATE t SET id = 2")
	s.expect("d1 -")
	s.expectAfter(row(2, "1"))
}

func TestPartitionedTableHasOneTopic(t *testing.T) {
	for _, viaRoot := range []string{"false", "true"} {
		s := newScene(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
			CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a')`,
			"table.include.list=public.t", "publish.via.partition.root="+viaRoot)
		s.start()
		s.expect("r1")
		s.exec("CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (10) TO (20); UPDATE t SET id = 11")
		s.expect("d1 - c11")
		s.exec("CREATE TABLE t3 (v text, id int NOT NULL); INSERT INTO t3 VALUES ('b', 21)")
		s.exec("ALTER TABLE t ATTACH PARTITION t3 FOR VALUES FROM (20) TO (30)")
		if s.db.Major(t) < 15 {
			s.connector.AwaitLog(t, "until the stream is restarted")
		}
		s.exec("UPDATE t SET v = 'c' WHERE id = 21")
		s.expectAfter(`{"id":21,"v":"c"}`)
		s.connector.AwaitLog(t, "partition public.t3 was attached")
		s.exec("ALTER TABLE t DETACH PARTITION t2")
		s.exec("INSERT INTO t2 VALUES (12); INSERT INTO t VALUES (2)")
		s.expect("c2")
		s.connector.AwaitLog(t, "partition public.t2 was detached")
		if viaRoot == "false" {
			s.stop()
			s.exec("TRUNCATE t")
			s.exec("CREATE TABLE t4 PARTITION OF t FOR VALUES FROM (30) TO (40); INSERT INTO t VALUES (31)")
			s.launch()
			s.expect("t<nil> c31")
			s.exec("TRUNCATE t1")
			s.wantFailure("skipped.operations=t")
		}
	}
}

func TestEventsKeepTheirShapeWhileTheConnectorIsBehind(t *testing.T) {
	s := newScene(t, tableT)
	s.start()
	s.caughtUp()
	s.stop()
	s.exec(`INSERT INTO t VALUES (1); ALTER TABLE t ADD c int NOT NULL DEFAULT 7; INSERT INTO t VALUES (2, 'b');
		ALTER TABLE t RENAME v TO w; INSERT INTO t VALUES (3, 'c'); ALTER TABLE t ALTER c TYPE text; INSERT INTO t VALUES (4, 'd')`)
	s.exec("UPDATE t SET w = 'a' WHERE id = 1; ALTER TABLE t ALTER w SET NOT NULL")
	s.launch()
	s.expectAfter(`{"id":1,"v":null}`, `{"c":7,"id":2,"v":"b"}`, `{"c":7,"id":3,"w":"c"}`, `{"c":"7","id":4,"w":"d"}`, `{"c":"7","id":1,"w":"a"}`)
	s.connector.AwaitLog(t, "new column public.t.c has a default")
	s.stop()
	s.exec("INSERT INTO t VALUES (5, 'e'); DROP TABLE t")
	s.launch()
	s.expect("c5")
}

func TestDeleteOfARowWithRequiredColumns(t *testing.T) {
	s := newScene(t, "CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL); INSERT INTO t VALUES (1, 'a')", "value.converter.schemas.enable=true")
	s.start()
	s.exec("DELETE FROM t")
	s.expect("r1 d1 -")

	// Its deletes would not carry this key.
	s = newScene(t, tableT+"INSERT INTO t VALUES (1, 'a')", "message.key.columns=public.t:v")
	s.launch()
	s.connector.AwaitLog(t, "REPLICA IDENTITY FULL")
}

func TestGeneratedColumnIsNeverAFalseNull(t *testing.T) {
	s := newScene(t, "CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO t VALUES (1)")
	s.start()
	s.insert(2)
	if s.db.Major(t) >= 18 {
		s.expectAfter(`{"g":2,"id":1}`, `{"g":4,"id":2}`)
		return
	}
	s.expectAfter(`{"id":1}`, `{"id":2}`)
	s.connector.AwaitLog(t, "generated column public.t.g")
}

func TestOddNames(t *testing.T) {
	names := map[string]string{`"a.1#2"`: "a.1_2", `"Order"`: "Order", `"q""t"`: "q_t", `"a b"`: "a_b", `"订单"`: "__"}
	var setup string
	for name := range names {
		setup += fmt.Sprintf(`CREATE TABLE %s ("select" int PRIMARY KEY); INSERT INTO %[1]s VALUES (1);`, name)
	}
	s := newScene(t, setup)
	s.start()
	for name, topic := range names {
		s.exec("INSERT INTO %s VALUES (2)", name)
		s.reader = s.kafka.Read(t, s.db.Topic(topic))
		s.expectAfter(`{"select":1}`, `{"select":2}`)
	}
	s.exec("CREATE TABLE a_b (id int PRIMARY KEY); INSERT INTO a_b VALUES (1)")
	s.wantFailure(`"public"."a b"`, `"public"."a_b"`)
}

func TestEveryColumnArrives(t *testing.T) {
	s := newScene(t, `CREATE TYPE unused AS ENUM (); CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN small AS int; CREATE DOMAIN smaller AS small;
		CREATE DOMAIN matrix AS int[][]; CREATE DOMAIN square AS matrix;
		CREATE TABLE t (id int PRIMARY KEY, c int DEFAULT 5, d smaller, grid int[][], moods mood[], never timestamptz, spans interval[], z square);
		INSERT INTO t VALUES (1, NULL, 3, '{{1},{2}}', '{sad}', 'infinity', '{1 second}', '{{7}}')`)
	s.start()
	s.exec("UPDATE t SET d = 3")
	const row = `{"c":null,"d":3,"grid":[[1],[2]],"id":1,"moods":["sad"],"never":"infinity","spans":[1000000],"z":[[7]]}`
	s.expectAfter(row, row)
}

func TestApplicationIsNotBrokenByThePublication(t *testing.T) {
	s := newScene(t, tableT+"CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1)")
	s.start()
	s.exec("UPDATE keyless SET v = 2; DELETE FROM keyless")
	s.connector.AwaitLog(t, "public.keyless is left out")
}

func TestTableAddedAcrossAnOpenTransaction(t *testing.T) {
	s := newScene(t, tableT+"CREATE TABLE other (id int PRIMARY KEY); INSERT INTO t VALUES (1)", "table.include.list=public.other")
	s.start()
	s.caughtUp()
	s.stop()
	pid, commit := s.begin("INSERT INTO t VALUES (2)")
	s.set("table.include.list=public.other,public.t")
	s.start()
	s.connector.AwaitLog(t, fmt.Sprint("waits for the transaction of pid ", pid))
	s.exec("INSERT INTO other VALUES (1)")
	s.kafka.Read(t, s.db.Topic("other")).From(s.connector).Next()
	commit()
	s.expect("r1 r2")
	s.insert(3)
	s.expect("c3")
}

func TestRoleWithOnlyReplicationAndSelect(t *testing.T) {
	role := rig.Unique("reader")
	s := newScene(t, tableT+fmt.Sprintf(`INSERT INTO t VALUES (1); CREATE PUBLICATION dbz_publication FOR TABLE t;
		CREATE ROLE %s LOGIN REPLICATION PASSWORD 'secret'; ALTER ROLE %[1]s SET default_transaction_read_only = on;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY`, role), "database.user="+role, "database.password=secret")
	s.connector = rig.Walfeed(t, "check", "--bootstrap-servers", s.kafka.Addr, rig.ConnectorFile(t, "orders", s.settings))
	s.wantFailure("GRANT SELECT ON", "BYPASSRLS")
	s.exec("GRANT SELECT ON t TO %s", role)
	s.launch()
	s.wantFailure("BYPASSRLS")

	s.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
	s.start()
	s.insert(2)
	s.expect("r1 c2")
}

func TestTableFilledWhileUnloggedIsBackfilled(t *testing.T) {
	s := newScene(t, tableT+"CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	s.start()
	s.exec("CREATE UNLOGGED TABLE loaded (id int PRIMARY KEY); INSERT INTO loaded VALUES (1); ALTER TABLE loaded SET LOGGED")
	s.reader = s.kafka.Read(t, s.db.Topic("loaded"))
	s.expect("r1")
}

func TestCheckNamesPatternsThatMatchNothing(t *testing.T) {
	s := newScene(t, tableT, "column.mask.with.8.chars=t.v", "column.exclude.list=public.t.v", "hiding.rules.allow.unmatched=true",
		"message.key.columns=public.t:id,idd",
		"topic.creation.state.cleanup.policy=compact")
	check := rig.Walfeed(t, "check", "--bootstrap-servers", s.kafka.Addr, rig.ConnectorFile(t, "orders", s.settings))
	if code, log := check.Wait(t), check.Log(); code != 0 || strings.Count(log, "matches no captured column") != 2 ||
		!strings.Contains(log, "column.mask.with.8.chars: t.v") || !strings.Contains(log, "idd") || !strings.Contains(log, "topic.creation.groups") {
		t.Errorf("code %d:\n%s", code, log)
	}
}
