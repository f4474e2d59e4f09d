package records

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/walfeed/walfeed/test/rig"
)

// hold runs statements in a transaction that stays open until release is called. pid is the session's name in a notice.
func (f *feed) hold(sql string) (pid string, release func()) {
	conn := f.db.Connect(f.t)
	exec := func(sql string) {
		_, err := conn.Exec(f.t.Context(), sql)
		rig.Check(f.t, err)
	}
	exec("BEGIN; " + sql)
	return fmt.Sprintf("pid %d", conn.PgConn().PID()), func() { exec("COMMIT") }
}

// awaitStatus waits until the connector's status holds a text, or until it no longer does.
func (f *feed) awaitStatus(text string, present bool) {
	f.t.Helper()
	f.worker.Await(f.t, fmt.Sprintf("%q to be in the status: %t", text, present), func() bool {
		_, status := f.worker.Do(f.t, http.MethodGet, "/connectors/"+f.db.Name+"/status", nil)
		return strings.Contains(string(status), text) == present
	})
}

func TestLockedTablesDoNotHoldUpTheOthers(t *testing.T) {
	rig.SharedPostgres(t).NewDatabase(t).NeedMajor(t, 14) // before that, the WAL sender itself waits for a locked index
	f := start(t, documents+`
		CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT * FROM t; CREATE TABLE bystander (id int PRIMARY KEY)`)
	f.drain("t")
	f.worker.Call(t, http.MethodPut, "/connectors/"+f.db.Name+"/stop", nil, nil)
	f.worker.AwaitSlot(t, f.db, f.db.Name, "NOT active")
	f.db.Exec(t, `UPDATE t SET n = 1; UPDATE u SET n = 1`)
	pid, release := f.hold(`ALTER TABLE t ALTER n TYPE bigint; LOCK u`)
	f.worker.Call(t, http.MethodPut, "/connectors/"+f.db.Name+"/resume", nil, nil)
	f.run(`INSERT INTO bystander VALUES (1)`)
	f.expect("bystander", "{id:1} c {id:1}")
	wantAll(t, f.lines("t")[0], "n:1,body:__debezium_unavailable_value} unavailable=[body]")
	for _, text := range []string{"re-reads of public.t", "re-reads of public.u", pid} {
		f.awaitStatus(text, true)
	}

	release()
	f.awaitStatus("re-reads of public.", false)
	f.run(`UPDATE t SET n = 2`)
	f.expect("t", "{id:1} u {id:1,n:2,body:a+} reread=[body]")
}

func TestACreateThatEntersARowFilterIsReread(t *testing.T) {
	rig.SharedPostgres(t).NewDatabase(t).NeedMajor(t, 15)
	f := start(t, documents+`CREATE PUBLICATION dbz_publication FOR TABLE t WHERE (id > 1)`)
	f.run(`UPDATE t SET id = 2`)
	f.expect("t", "{id:2} c {id:2,n:0,body:a+} reread=[body]")
}

// The changes take little room on the wire, so all of them are held at once, and the commit with them.
func TestATransactionIsSplitAmongItsRereads(t *testing.T) {
	const rows = 600
	f := prepare(t, documents+fmt.Sprintf(`DELETE FROM t; INSERT INTO t SELECT id, 0, repeat('x', 100000) FROM generate_series(1, %d) id`, rows))
	_, err := f.kafka.Admin(t).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &f.db.Name}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 2 << 20}},
	}})
	rig.Check(t, err)
	f.create(settings{
		"snapshot.mode": "no_data", "producer.override.client.id": f.db.Name,
		"producer.override.compression.type": "none", "producer.override.transaction.timeout.ms": "24000",
	}).run()
	f.db.Exec(t, `UPDATE t SET n = 1`)
	records := f.kafka.Read(t, f.db.Topic("t")).Take(rows)
	for i, record := range records {
		if event := rig.Decode(t, record); fmt.Sprint(event.Key["id"]) != fmt.Sprint(i+1) || event.After["body"] != strings.Repeat("x", 100000) {
			t.Fatalf("record %d has key %v and a body of %.40q", i+1, event.Key, event.After["body"])
		}
	}
	// The end of a Kafka transaction takes an offset.
	if records[rows-1].Offset == rows-1 {
		t.Error("all records are in one Kafka transaction")
	}
}
