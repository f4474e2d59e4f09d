package operations_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/verify"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/test/rig"
)

func TestVerifyAfterATruncateAndABackfill(t *testing.T) {
	for name, settings := range map[string]map[string]string{
		"one partition":    {"topic.creation.default.partitions": "1"},
		"compacted":        {"topic.creation.default.cleanup.policy": "compact"},
		"Debezium's shape": {"defaults": "debezium"},
	} {
		t.Run(name, func(t *testing.T) {
			db, worker, kafka := rig.SharedPostgres(t).NewDatabase(t, accounts), rig.SharedWalfeed(t), rig.SharedKafka(t)
			check := verifier(t, worker, db, rig.Merge(map[string]string{
				"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1", "skipped.operations": "none",
			}, settings))
			records := kafka.Read(t, db.Topic("accounts"))
			backfill := func(rows int) (last *kgo.Record) {
				worker.AwaitSlot(t, db, db.Name, db.Mark(t))
				records.Drain()
				worker.Call(t, "POST", "/connectors/"+db.Name+"/snapshots", map[string][]string{"tables": {"public.accounts"}}, nil)
				return records.Take(rows)[rows-1]
			}
			truncated := backfill(500)
			db.Exec(t, "TRUNCATE accounts; INSERT INTO accounts (id) SELECT generate_series(1001, 1020)")
			backfill(20)
			check(0, "--wait", "0")

			// A copied row has no LSN, and yet a consumer holds one that comes after the truncate.
			rig.Check(t, kafka.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(),
				&kgo.Record{Topic: truncated.Topic, Partition: truncated.Partition, Key: truncated.Key, Value: truncated.Value}).FirstErr())
			var report verify.Report
			check(3, "--wait", "0", "--json", "--tables", "public.accounts").decode(&report)
			if topic := report.Topics[0]; topic.Extra.Count != 1 || topic.Extra.Keys[0].Key != string(truncated.Key) || topic.Missing.Count != 0 {
				t.Errorf("want the extra key %s alone, got %+v", truncated.Key, topic)
			}
		})
	}
}

func TestVerifyObeysTheTruncateThatOpensACopy(t *testing.T) {
	db, worker := rig.SharedPostgres(t).NewDatabase(t, accounts), rig.SharedWalfeed(t)
	check := verifier(t, worker, db, map[string]string{"snapshot.mode": "when_needed"})
	records := rig.SharedKafka(t).Read(t, db.Topic("accounts"))
	worker.AwaitSlot(t, db, db.Name, db.Mark(t))
	records.Drain()
	worker.Call(t, "PUT", "/connectors/"+db.Name+"/stop", nil, nil)
	db.AwaitIdle(t, db.Name)
	db.Exec(t, "SELECT pg_drop_replication_slot($1)", db.Name)
	db.Exec(t, "DELETE FROM accounts WHERE id > 10")
	worker.Call(t, "PUT", "/connectors/"+db.Name+"/resume", nil, nil)
	records.Take(1 + 10)
	check(0, "--wait", "0", "--tables", "public.accounts")
}

func TestVerifyPassesOverWhatIsLeftOut(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t, accounts, "CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY); INSERT INTO scratch VALUES (1)")
	verifier(t, rig.SharedWalfeed(t), db, nil)(0).says("the connector leaves them out (walfeed check says why): public.scratch")
}

func TestVerifyReportsAnUnavailableValue(t *testing.T) {
	db, kafka := rig.SharedPostgres(t).NewDatabase(t, accounts), rig.SharedKafka(t)
	check := verifier(t, rig.SharedWalfeed(t), db, nil)
	records := kafka.Read(t, db.Topic("accounts"))
	records.Take(500)
	db.Exec(t, "UPDATE accounts SET balance = 1 WHERE id = 1")
	update, blob := records.Next(), rig.Scalar[string](t, db, "SELECT blob FROM accounts WHERE id = 1")
	rig.Check(t, kafka.Client(t).ProduceSync(t.Context(), &kgo.Record{
		Topic: update.Topic, Key: update.Key, Value: []byte(strings.Replace(string(update.Value), blob, "__debezium_unavailable_value", 1)),
		Headers: []kgo.RecordHeader{{Key: envelope.UnavailableHeader, Value: []byte(`["blob"]`)}},
	}).FirstErr())
	check(3, "--wait", "0").says(`unavailable {"id":1} blob`)
	db.Exec(t, "UPDATE accounts SET blob = 'short' WHERE id = 1")
	check(0)
}
