//go:build linux

package types

import (
	"bytes"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/walfeed/walfeed/test/rig"
)

func TestOutboxOfUnlikePayloadsStaysSmall(t *testing.T) {
	t.Parallel()
	const events = 32_000
	db := rig.SharedPostgres(t).NewDatabase(t, `
		CREATE TABLE t (id int PRIMARY KEY, aggregatetype text DEFAULT 'order', aggregateid text DEFAULT '1', payload jsonb)`)
	kafka := rig.SharedKafka(t)
	connector := rig.RunConnector(t, kafka, db.Name, db.Config(map[string]string{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter", "skipped.operations": "t",
		"transforms.outbox.table.expand.json.payload": "true", "transforms.outbox.route.topic.replacement": db.Name + ".events",
	}))
	db.AwaitStreaming(t, db.Name)
	db.Exec(t, `
		INSERT INTO t (id, payload) SELECT i, (SELECT jsonb_object_agg('id-' || i || '-' || j, j) FROM generate_series(1, 55) j) FROM generate_series(1, $1::int) i`, events)
	db.Exec(t, `INSERT INTO t (id, payload) SELECT 0, jsonb_build_object('a', jsonb_agg(jsonb_build_object('k' || j, 1))) FROM generate_series(1, 3000) j`)
	reader := kafka.Read(t, db.Name+".events").From(connector)
	for i := range events {
		if value := reader.Next().Value; !bytes.Contains(value, []byte(`"payload":{"id-`)) {
			t.Fatalf("event %d is not expanded: %.200s", i, value)
		}
	}
	if value := reader.Next().Value; !bytes.Contains(value, []byte(`"payload":"{\"a\": [{\"k1\": 1}`)) {
		t.Errorf("an array of unlike objects did not stay a string: %.200s", value)
	}
	process, err := procfs.NewProc(connector.PID())
	rig.Check(t, err)
	status, err := process.NewStatus()
	rig.Check(t, err)
	t.Logf("the peak is %d MiB", status.VmHWM>>20)
	if status.VmHWM > 300<<20 {
		t.Error("that is over 300 MiB")
	}
}
