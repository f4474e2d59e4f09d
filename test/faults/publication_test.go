package faults

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestOtherTablesStreamWhileANewOneIsLocked(t *testing.T) {
	s := newScene(t, tableT+"CREATE TABLE locked (id int PRIMARY KEY); INSERT INTO locked VALUES (7)")
	pid, commit := s.begin("LOCK locked IN SHARE UPDATE EXCLUSIVE MODE")
	for id, want := range []string{"c0", "c1"} {
		s.start()
		s.connector.AwaitLog(t, fmt.Sprint("adding public.locked to the publication waits for a lock of pid ", pid))
		s.insert(id)
		if s.expect(want); id == 0 {
			s.stop()
		}
	}
	commit()
	s.reader = s.kafka.Read(t, s.db.Topic("locked"))
	s.expect("r7")
}

func TestColumnJoinsAColumnList(t *testing.T) {
	s := newScene(t, tableT)
	s.db.NeedMajor(t, 15)
	s.exec("CREATE PUBLICATION dbz_publication FOR TABLE t (id)")
	s.start()
	s.exec("INSERT INTO t VALUES (1, 'a')")
	s.exec("ALTER PUBLICATION dbz_publication SET TABLE t (id, v)")
	s.connector.AwaitLog(t, "new column list for public.t")
	s.exec("INSERT INTO t VALUES (2, 'b')")
	s.expectAfter(`{"id":1}`, `{"id":2,"v":"b"}`)
}

func TestKeyThatMergesRowsIsGivenUp(t *testing.T) {
	s := newScene(t, "CREATE TABLE t (id int UNIQUE); ALTER TABLE t REPLICA IDENTITY FULL", "defaults=debezium")
	s.start()
	s.connector.AwaitLog(t, "public.t keeps Debezium's key")
	s.insert(1)
	s.expect("c1")
	s.stop()
	s.insert(2)
	s.set("defaults=walfeed")
	s.wantCheck(0, "the key of the records of public.t was (id)")
	s.start()
	s.connector.AwaitLog(t, "the key of the records of public.t was (id)")
	s.equal("key", s.take(1)[0].Key == nil, true)
}

func TestCheckForeseesAMaskedKey(t *testing.T) {
	newScene(t, "CREATE TABLE t (mail text PRIMARY KEY)", "column.mask.with.8.chars=public.t.mail").wantCheck(3, "the records' key would show it")
}

// wantCheck runs walfeed check, and expects an exit code and all of parts.
func (s *scene) wantCheck(code int, parts ...string) {
	s.t.Helper()
	s.connector = rig.Walfeed(s.t, "check", "--bootstrap-servers", s.kafka.Addr, rig.ConnectorFile(s.t, s.db.Name, s.settings))
	s.equal("exit code", s.connector.Wait(s.t), code)
	for _, part := range parts {
		s.equal(part, strings.Contains(s.connector.Log(), part), true)
	}
}

func TestDeleteIsKeyedByTheIdentity(t *testing.T) {
	s := newScene(t, `CREATE TABLE t (n serial PRIMARY KEY, id int NOT NULL UNIQUE); ALTER TABLE t REPLICA IDENTITY USING INDEX t_id_key;
		INSERT INTO t (id) VALUES (5)`)
	s.start()
	s.exec("UPDATE t SET id = 6; DELETE FROM t")
	s.expect("r5 d5 - c6 d6 -")
}

const untidySchema = `DO $$ BEGIN FOR i IN 1..12 LOOP EXECUTE format('CREATE TABLE bare%s (v int)', i); END LOOP; END $$;
	CREATE TABLE "odd ""name"";
\q" (v int NOT NULL CONSTRAINT "by v" UNIQUE);
	CREATE TABLE nullable (v int UNIQUE); CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
	CREATE TABLE none (id int PRIMARY KEY); ALTER TABLE none REPLICA IDENTITY NOTHING;
	CREATE UNLOGGED TABLE refers (v int); CREATE UNLOGGED TABLE referred (id int PRIMARY KEY); ALTER TABLE refers ADD FOREIGN KEY (v) REFERENCES referred;
	CREATE TABLE parent (v int) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF parent DEFAULT;`

func TestScriptOfCheckMendsEveryTable(t *testing.T) {
	for _, owner := range []bool{true, false} {
		s := newScene(t, tableT+untidySchema)
		if role := rig.Unique("reader"); !owner {
			s.exec("CREATE ROLE %s LOGIN REPLICATION PASSWORD 'secret'", role)
			s.set("database.user="+role, "database.password=secret")
		}
		if owner {
			s.wantCheck(0, "1 of 20 captured", "17 tables are left out, because they have no replica identity")
			s.equal("lines about bare tables", strings.Count(s.connector.Log(), "public.bare1,"), 1)
		}

		var script bytes.Buffer
		command := exec.Command(rig.Binary(t), "check", "--sql", "--bootstrap-servers", s.kafka.Addr, rig.ConnectorFile(t, s.db.Name, s.settings))
		command.Stdout = &script
		rig.StartProcess(t, command).Wait(t)
		text := script.String()
		psql := s.db.Server.Command("psql", "-X", "-v", "ON_ERROR_STOP=1", s.db.URL())
		psql.Stdin = &script
		if output, err := psql.CombinedOutput(); err != nil || !strings.Contains(text, `USING INDEX "by v"`) {
			t.Fatalf("%v:\n%s\n%s", err, output, text)
		}
		s.wantCheck(0, "20 of 20 captured")
		s.start()
		s.connector.AwaitLog(t, "20 of 20 captured")
		for _, table := range rig.Column[string](t, s.db, "SELECT format('%I', tablename) FROM pg_tables WHERE schemaname = 'public'") {
			s.exec("DELETE FROM %s", table)
		}
		s.stop()
	}
}
