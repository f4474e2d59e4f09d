package delivery_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/test/rig"
)

type settings = map[string]string

// noise(n) is a text of n bytes that compresses to no less than half of that.
const notesTable = `CREATE TABLE notes (id int PRIMARY KEY, body text, tag text);
	CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql AS $$ SELECT string_agg(md5(random()::text), '') FROM generate_series(1, n / 32) $$`

// follow creates a connector on the shared worker, and waits until it streams.
func follow(t *testing.T, db *rig.Database, config ...settings) {
	t.Helper()
	rig.SharedWalfeed(t).Create(t, db.Name, db.Config(config...))
	db.AwaitStreaming(t, db.Name)
}

func takeStory(t *testing.T, reader *rig.Reader, want ...string) []*kgo.Record {
	t.Helper()
	records := reader.Take(len(want))
	if diff := cmp.Diff(want, story(t, records)); diff != "" {
		t.Fatal(diff)
	}
	return records
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in: %s", word, text)
		}
	}
}

func header(record *kgo.Record, name string) string {
	for _, header := range record.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

func setTopicLimit(t *testing.T, topic string, limit int) {
	t.Helper()
	admin, value := rig.SharedKafka(t).Admin(t), fmt.Sprint(limit)
	_, err := admin.AlterTopicConfigs(context.Background(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &value}}, topic)
	rig.Check(t, err)
	rig.Eventually(t, "the new limit", func() bool {
		described, err := admin.DescribeTopicConfigs(context.Background(), topic)
		rig.Check(t, err)
		for _, config := range described[0].Configs {
			if config.Key == "max.message.bytes" {
				return config.MaybeValue() == value
			}
		}
		return false
	})
}

func addPartitions(t *testing.T, topic string, total int) {
	t.Helper()
	admin := rig.SharedKafka(t).Admin(t)
	_, err := admin.UpdatePartitions(context.Background(), total, topic)
	rig.Check(t, err)
	rig.Eventually(t, "the new partitions", func() bool {
		ends, err := admin.ListEndOffsets(context.Background(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == total
	})
}

func TestBatchesStayWithinTheTopicsLimit(t *testing.T) {
	large := settings{"producer.override.max.request.size": "10485760", "producer.override.batch.size": "10485760"}
	for name, c := range map[string]struct {
		topic, producer settings
		rows, bytes     int
	}{
		"a large max.request.size":   {nil, large, 3000, 2000},
		"a low limit":                {settings{"max.message.bytes": "5000"}, large, 500, 2000},
		"a small segment":            {settings{"max.message.bytes": "20000000", "segment.bytes": "1048576"}, nil, 3000, 2000},
		"rows that need compression": {settings{"max.message.bytes": "1800"}, settings{"value.converter": jsonConverter, "value.converter.schemas.enable": "true"}, 50, 32},
	} {
		t.Run(name, func(t *testing.T) {
			k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable)
			k.CreateTopic(t, db.Topic("notes"), 1, c.topic)
			db.Exec(t, "INSERT INTO notes SELECT i, noise($2) FROM generate_series(1, $1) i", c.rows, c.bytes)
			follow(t, db, c.producer)
			if last := rig.Decode(t, k.Read(t, db.Topic("notes")).Take(c.rows)[c.rows-1]); len(fmt.Sprint(last.After["body"])) != c.bytes/32*32 {
				t.Errorf("the last row is %v", last.After)
			}
		})
	}
}

func TestARowThatFitsOnceCompressedIsSent(t *testing.T) {
	for name, c := range map[string]struct{ topic, producer settings }{
		"by default":           {},
		"with gzip":            {nil, settings{"producer.override.compression.type": "gzip", "producer.override.max.request.size": "10485760"}},
		"with lz4":             {nil, settings{"producer.override.compression.type": "lz4"}},
		"by the topic's codec": {settings{"compression.type": "zstd"}, settings{"producer.override.compression.type": "none"}},
	} {
		t.Run(name, func(t *testing.T) {
			k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable)
			k.CreateTopic(t, db.Topic("notes"), 1, c.topic)
			const insert = "INSERT INTO notes SELECT i, repeat('ab', CASE WHEN i % 4 < 2 THEN 1 ELSE 1000000 END) FROM generate_series($1::int, $2) i"
			db.Exec(t, insert, 1, 4)
			follow(t, db, c.producer)
			reader := k.Read(t, db.Topic("notes"))
			takeStory(t, reader, "r 1", "r 2", "r 3", "r 4")
			db.Exec(t, insert, 5, 8)
			large := takeStory(t, reader, "c 5", "c 6", "c 7", "c 8")[1]
			if rig.Decode(t, large).After["body"] != strings.Repeat("ab", 1000000) || header(large, "__debezium.context.taskId") != "0" {
				t.Errorf("the record has %d bytes and the headers %v", len(large.Value), large.Headers)
			}
		})
	}
}

func TestChangesToATopicAreNoticed(t *testing.T) {
	k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable, "INSERT INTO notes VALUES (1)")
	topic := db.Topic("notes")
	k.CreateTopic(t, topic, 1, nil)
	follow(t, db)
	reader := k.Read(t, topic)
	takeStory(t, reader, "r 1")

	setTopicLimit(t, topic, 5<<20)
	db.Exec(t, "INSERT INTO notes VALUES (2, noise(3000000))")
	takeStory(t, reader, "c 2")

	setTopicLimit(t, topic, 20000)
	db.Exec(t, "INSERT INTO notes SELECT i, noise(10000) FROM generate_series(3, 8) i")
	takeStory(t, reader, "c 3", "c 4", "c 5", "c 6", "c 7", "c 8")

	addPartitions(t, topic, 3)
	db.Exec(t, "TRUNCATE notes")
	told := map[int32]bool{}
	for _, record := range takeStory(t, reader, "t <nil>", "t <nil>", "t <nil>") {
		told[record.Partition] = true
	}
	if len(told) != 3 {
		t.Errorf("the truncate went to the partitions %v", told)
	}
}

func TestARereadValueThatIsTooLargeGoesOutAsUnavailable(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t, notesTable, "INSERT INTO notes VALUES (1, noise(3000000), noise(10000))")
	follow(t, db, settings{"snapshot.mode": "no_data", "errors.tolerance": "all"})
	db.Exec(t, "UPDATE notes SET id = 2; INSERT INTO notes VALUES (3)")
	created := takeStory(t, rig.SharedKafka(t).Read(t, db.Topic("notes")), "d 1", "tombstone 1", "c 2", "c 3")[2]
	if header(created, "__walfeed.unavailable") != `["body"]` || header(created, "__walfeed.reread") != `["tag"]` {
		t.Errorf("the headers are %s", created.Headers)
	}
}

func TestAHugeValueIsHeldOnlyOnce(t *testing.T) {
	const size = 260 << 20
	k := rig.SharedKafka(t)
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE files (id int PRIMARY KEY, body text, cut bytea)")
	process := rig.RunConnector(t, k, db.Name, db.Config(withoutSchemas, tolerant, settings{
		"column.truncate.to.3.chars": "public.files.cut", "skipped.operations": "t",
		"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
	}))
	db.AwaitStreaming(t, db.Name)
	db.Exec(t, "INSERT INTO files VALUES (1, repeat(repeat('x', 1024), $1::int / 1024))", size)
	expectWords(t, string(k.Read(t, db.Name+".dead-letter").From(process).Next().Value), "public.files", "before compression")
	db.Exec(t, "INSERT INTO files VALUES (2, '', repeat(repeat('x', 1024), $1::int / 2048)::bytea)", size)
	expectWords(t, string(k.Read(t, db.Topic("files")).From(process).Next().Value), `"cut":"eHh4"`)
	proc, err := procfs.NewProc(process.PID())
	rig.Check(t, err)
	status, err := proc.NewStatus()
	rig.Check(t, err)
	if t.Logf("the peak is %d MiB", status.VmHWM>>20); status.VmHWM > size+120<<20 {
		t.Error("that is more than one copy of the value")
	}
}

func TestATransactionCommitsUnderAQuota(t *testing.T) {
	const rows = 100
	k, db := rig.SharedKafka(t), rig.SharedPostgres(t).NewDatabase(t, notesTable)
	altered, err := k.Admin(t).AlterClientQuotas(context.Background(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &db.Name}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 450 << 10}},
	}})
	rig.Check(t, err)
	rig.Check(t, altered[0].Err)
	follow(t, db, settings{"producer.override.client.id": db.Name, "producer.override.transaction.timeout.ms": "10000"})
	db.Exec(t, "INSERT INTO notes SELECT i, body FROM generate_series(1, $1) i, noise(100000) body", rows)
	for i, line := range story(t, k.Read(t, db.Topic("notes")).Take(rows)) {
		if line != fmt.Sprint("c ", i+1) {
			t.Fatalf("record %d is %s", i+1, line)
		}
	}
}
