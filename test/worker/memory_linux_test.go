package worker

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const memoryCap = 512 << 20

// A test cannot count on the right to make a cgroup. So the worker gets the soft limit that it would derive
// from one, and its peak of resident memory stands for what the kernel would hold against the cap.
func TestLargeInputsStayUnderTheMemoryCap(t *testing.T) {
	k, healthy := rig.SharedKafka(t), newDatabase(t)
	w := rig.StartWalfeed(t, k, rig.WorkerOptions{Env: []string{fmt.Sprint("GOMEMLIMIT=", memoryCap*9/10)}})
	w.Create(t, "healthy", healthy.Config())
	healthy.AwaitStreaming(t, healthy.Name)
	reader := k.Read(t, healthy.Topic("items"))

	for i, input := range []struct {
		name string
		feed func(*testing.T, *rig.Worker)
	}{
		{"ids as keys", feedIDsAsKeys},
		{"explosive JSON", feedExplosiveJSON},
		{"huge value", feedHugeValue},
		{"re-reads", feedRereads},
		{"long patterns", feedLongPatterns},
	} {
		t.Run(input.name, func(t *testing.T) {
			input.feed(t, w)
			peak := takePeak(t, w)
			t.Logf("peak of resident memory: %d MiB", peak>>20)
			if peak > memoryCap {
				t.Errorf("that is over the cap of %d MiB", memoryCap>>20)
			}
		})
		insertAndRead(t, healthy, reader, i)
	}
	if bystander := activityOf(t, w, "healthy"); bystander.Phase != "streaming" || bystander.Retries != 0 {
		t.Errorf("the healthy connector is %+v", bystander)
	}
}

// takePeak returns the worker's peak of resident memory in bytes, and starts a new one.
func takePeak(t *testing.T, w *rig.Worker) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
	rig.Check(t, err)
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("no peak in:\n%s", status)
	}
	peak, err := strconv.Atoi(string(match[1]))
	rig.Check(t, err)
	// Where this is refused, the peak only goes on counting from the worker's start.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", w.PID()), []byte("5"), 0)
	return peak << 10
}

type activity struct {
	Phase                  string
	Retries, Events, Bytes int
}

func activityOf(t *testing.T, w *rig.Worker, name string) (a activity) {
	w.Call(t, "GET", "/connectors/"+name+"/activity", nil, &a)
	return a
}

// startFeed returns a database whose connector streams.
func startFeed(t *testing.T, w *rig.Worker, script string, overrides settings) *rig.Database {
	db := rig.SharedPostgres(t).NewDatabase(t, script)
	w.Create(t, db.Name, db.Config(settings{"snapshot.mode": "no_data"}, overrides))
	db.AwaitStreaming(t, db.Name)
	return db
}

func awaitEvents(t *testing.T, w *rig.Worker, db *rig.Database, count int) (a activity) {
	rig.Eventually(t, fmt.Sprint(count, " events"), func() bool {
		w.AwaitTask(t, db.Name, "RUNNING")
		a = activityOf(t, w, db.Name)
		return a.Events >= count
	})
	return a
}

func startOutbox(t *testing.T, w *rig.Worker) *rig.Database {
	return startFeed(t, w, "CREATE TABLE outbox (id serial PRIMARY KEY, aggregatetype text DEFAULT 'order', aggregateid text DEFAULT '1', payload text)", settings{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.table.expand.json.payload": "true", "transforms.outbox.route.topic.replacement": rig.Unique("outbox"),
	})
}

func feedIDsAsKeys(t *testing.T, w *rig.Worker) {
	const events = 32000
	db := startOutbox(t, w)
	db.Exec(t, `INSERT INTO outbox (payload) SELECT (SELECT json_object_agg(md5(e || '-' || n), json_build_object('n', n)) FROM generate_series(1, 21) n)
		FROM generate_series(1, $1) e`, events)
	awaitEvents(t, w, db, events)
}

func feedExplosiveJSON(t *testing.T, w *rig.Worker) {
	// Each element of an array gets the fields of all the others.
	var elements []string
	for i := range 2900 {
		elements = append(elements, fmt.Sprintf(`{"k%d":1}`, i))
	}
	nested := func(open, inner, shut string, depth int) string {
		return strings.Repeat(open, depth) + inner + strings.Repeat(shut, depth)
	}
	payloads := []string{
		`{"a":[` + strings.Join(elements, ",") + `]}`,
		nested(`{"`+strings.Repeat("k", 112)+`":`, "1", "}", 299),
		nested(`{"a":[`, strings.Join(elements, ","), "]}", 140),
		nested(`{"a":`, "1", "}", 5800),
		`{"a":` + nested("[", "1", "]", 17000) + "}",
	}
	db := startOutbox(t, w)
	db.Exec(t, "INSERT INTO outbox (payload) SELECT unnest($1::text[])", payloads)
	awaitEvents(t, w, db, len(payloads))
}

// feedHugeValue has the value refused from the stream, and then from a copy.
func feedHugeValue(t *testing.T, w *rig.Worker) {
	db := startFeed(t, w, itemsTable, nil)
	db.Exec(t, "INSERT INTO items VALUES (1, repeat('x', 260 << 20))")
	mustHold(t, w.AwaitTask(t, db.Name, "FAILED").Trace, "items")
	name := db.Name + "_copy"
	w.Create(t, name, db.Config(settings{"slot.name": name, "topic.prefix": name}))
	mustHold(t, w.AwaitTask(t, name, "FAILED").Trace, "items")
}

func feedRereads(t *testing.T, w *rig.Worker) {
	const rows, size = 120, 5 << 20
	db := startFeed(t, w, fmt.Sprintf(`CREATE TABLE documents (id int PRIMARY KEY, version int, body text);
		INSERT INTO documents VALUES (1, 1, repeat('x', %d));
		INSERT INTO documents SELECT n, 1, body FROM documents, generate_series(2, %d) n`, size, rows), settings{
		"producer.override.max.request.size": "10485760", "producer.override.compression.type": "lz4", "topic.creation.default.max.message.bytes": "10485760",
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "1",
	})
	db.Exec(t, "UPDATE documents SET version = 2")
	sent := awaitEvents(t, w, db, rows)
	t.Logf("%d of %d values were read again", sent.Bytes/size, rows)
	if sent.Bytes < size {
		t.Error("so the input was not tried")
	}
}

func feedLongPatterns(t *testing.T, w *rig.Worker) {
	db := newDatabase(t)
	for _, part := range []string{"a", ".", `\w*`, "(a|b)", `[\p{L}]`, "a{999}", "t1|"} {
		pattern := strings.Repeat(part, 400_000/(len(part)+strings.Count(part, `\`)))
		expect(t, w.REST, "PUT", "/connectors/"+db.Name+"/config", db.Config(settings{"table.include.list": pattern}), 400, "table.include.list")
	}
}
