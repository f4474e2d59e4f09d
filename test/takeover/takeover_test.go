// Package takeover hands connectors from Debezium to walfeed and back, under write load.
package takeover

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type settings = map[string]string

// A site is one deployment, which either kind of worker may be running.
type site struct {
	t      *testing.T
	kafka  *rig.Kafka
	db     *rig.Database
	java   *rig.Worker
	reader *rig.Reader
	// stopWrites ends the load on the ledger.
	stopWrites func()
}

// startSite has Debezium copy the ledger and then stream the rows that keep coming.
func startSite(t *testing.T, options rig.WorkerOptions) *site {
	k := rig.SharedKafka(t)
	options.Settings = rig.Merge(settings{
		"key.converter.schemas.enable": "true", "value.converter.schemas.enable": "true",
		"session.timeout.ms": "6000", "heartbeat.interval.ms": "1000",
		// A Java worker does not start while a killed one has a transaction open on the offsets topic.
		"producer.transaction.timeout.ms": "15000",
	}, options.Settings)
	s := &site{t: t, kafka: k, java: rig.StartDebezium(t, k, options)}
	s.db = rig.SharedPostgres(t).NewDatabase(t, rig.LedgerTable, "INSERT INTO ledger (note) SELECT 'old' FROM generate_series(1, 100)")
	s.java.Create(t, "ledger", s.db.Config(settings{"poll.interval.ms": "50"}))
	s.java.AwaitTask(t, "ledger", "RUNNING")
	s.reader = k.Read(t, s.db.Topic("ledger"))
	s.reader.Take(100)
	s.stopWrites = s.db.StartInserts(t)
	s.awaitOffset(s.java, "ledger", "lsn_commit")
	return s
}

func (s *site) startWalfeed() *rig.Worker {
	return rig.StartWalfeed(s.t, s.kafka, rig.WorkerOptions{Settings: s.java.Settings})
}

// handBack starts Kafka Connect after a kill of walfeed. It would exit if it found walfeed still in the group.
func (s *site) handBack() {
	s.t.Helper()
	s.kafka.AwaitEmptyGroup(s.t, s.java.Settings["group.id"])
	s.java.Start(s.t)
}

func (s *site) awaitOffset(w *rig.Worker, name, text string) {
	s.t.Helper()
	w.Await(s.t, "an offset of "+name+" with "+text, func() bool {
		_, reply := w.Do(s.t, "GET", "/connectors/"+name+"/offsets", nil)
		return bytes.Contains(reply, []byte(text))
	})
}

// awaitFlow returns the record of a row that is written now, and then lets a few more pass.
func (s *site) awaitFlow(w *rig.Worker) *kgo.Record {
	s.t.Helper()
	w.AwaitTask(s.t, "ledger", "RUNNING")
	id := rig.Scalar[string](s.t, s.db, "INSERT INTO ledger (note) VALUES ('probe') RETURNING id::text")
	records := s.reader.Until(func(record *kgo.Record) bool { return fmt.Sprint(rig.Decode(s.t, record).Key["id"]) == id })
	s.reader.Take(50)
	return records[len(records)-1]
}

// audit fails on a lost row or a second snapshot, and returns how many records are repeats.
func (s *site) audit() int {
	s.t.Helper()
	s.stopWrites()
	records, repeats := s.db.ReadLedger(s.t, s.kafka)
	for i, record := range records[100:] {
		if op := rig.Decode(s.t, record).Op; op != "c" {
			s.t.Fatalf("record %d after the first snapshot has op %q", i, op)
		}
	}
	s.t.Logf("%d records, %d repeats", len(records), repeats)
	return repeats
}

// shape is what a consumer relies on: the schemas, the envelope's fields and the headers' names.
func shape(t *testing.T, record *kgo.Record) string {
	var key, value struct {
		Schema  json.RawMessage
		Payload map[string]json.RawMessage
	}
	rig.Check(t, json.Unmarshal(record.Key, &key))
	rig.Check(t, json.Unmarshal(record.Value, &value))
	var headers []string
	for _, header := range record.Headers {
		headers = append(headers, header.Key)
	}
	return fmt.Sprintf("%s\n%s\n%v %v", key.Schema, value.Schema, slices.Sorted(maps.Keys(value.Payload)), headers)
}

func mustHold(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

// otherPlugin builds a connector of another class, and returns its directory.
func otherPlugin(t *testing.T) string {
	dir := rig.TempDir(t, "other")
	javac := exec.Command("javac", "-proc:none", "-J-XX:TieredStopAtLevel=1", "-cp", rig.KafkaJars(t)+"/*", "-d", dir, "testdata/GreetingConnector.java")
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	rig.Check(t, os.CopyFS(dir, fstest.MapFS{"META-INF/services/org.apache.kafka.connect.source.SourceConnector": {Data: []byte("GreetingConnector")}}))
	return dir
}

func TestAfterCleanStops(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.WorkerOptions{Plugins: []string{rig.DebeziumJars(t, rig.DebeziumVersion), otherPlugin(t)}})
	s.java.Create(t, "other", settings{"connector.class": "GreetingConnector", "topic": s.db.Name + "-other"})
	greetings := s.kafka.Read(t, s.db.Name+"-other")
	greetings.Next()
	before := s.awaitFlow(s.java)

	t.Run("check", func(t *testing.T) { checkLiveCluster(t, s) })
	t.Run("refusal beside Java", func(t *testing.T) {
		intruder := rig.Walfeed(t, "worker", "-Xlisteners=http://127.0.0.1:0", rig.WriteFile(t, "worker.properties", rig.Properties(s.java.Settings)))
		if intruder.Wait(t) != 1 {
			t.Error("walfeed did not fail")
		}
		mustHold(t, intruder.Log(), "stop Kafka Connect first")
	})

	s.java.Terminate(t)
	w := s.startWalfeed()
	if after := s.awaitFlow(w); shape(t, after) != shape(t, before) {
		t.Errorf("the shape of records changed from\n%s\nto\n%s", shape(t, before), shape(t, after))
	}
	mustHold(t, w.Status(t, "other").Connector.Trace, "GreetingConnector", "left untouched")
	mustHold(t, w.Log(), "connector=other", "keep Debezium's shape")

	// What is done through walfeed's API must hold under Java.
	added := rig.SharedPostgres(t).NewDatabase(t, rig.LedgerTable, "INSERT INTO ledger (note) VALUES ('old')")
	w.Create(t, "added", added.Config())
	w.Call(t, "POST", "/connectors", map[string]any{"name": "idle", "config": added.Config(settings{"slot.name": "idle"}), "initial_state": "STOPPED"}, nil)
	w.AwaitTask(t, "added", "RUNNING")
	added.ReadLedger(t, s.kafka)
	if code, members := w.Terminate(t), s.kafka.GroupSize(t, s.java.Settings["group.id"]); code != 0 || members != 0 {
		t.Fatalf("after SIGTERM the exit code is %d, and the group has %d members:\n%s", code, members, w.Log())
	}

	s.java.Start(t)
	s.awaitFlow(s.java)
	if repeats := s.audit(); repeats != 0 {
		t.Errorf("%d repeats after clean stops", repeats)
	}
	if _, repeats := added.ReadLedger(t, s.kafka); repeats != 0 {
		t.Errorf("%d repeats from a connector that began on walfeed", repeats)
	}
	s.java.AwaitTask(t, "other", "RUNNING")
	rig.Eventually(t, "the stopped connector", func() bool { return s.java.Status(t, "idle").Connector.State == "STOPPED" })
	if again := greetings.Drain(); len(again) > 0 {
		t.Errorf("the other connector lost its offset, and wrote %s again", again[0].Value)
	}
}

func checkLiveCluster(t *testing.T, s *site) {
	const state = "SELECT count(*) FROM (SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() UNION ALL SELECT pubname::text FROM pg_publication) s"
	objects, configs := rig.Scalar[int](t, s.db, state), s.kafka.Read(t, s.java.Settings["config.storage.topic"])
	configs.Drain()

	check := rig.Walfeed(t, "check", "--connect", s.java.URL, "--worker", rig.WriteFile(t, "worker.properties", rig.Properties(s.java.Settings)))
	if code := check.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	mustHold(t, check.Log(), "ledger: would run", "carries on from", "public.ledger", "poll.interval.ms", "NULL", "other: would be left untouched")
	if strings.Contains(check.Log(), s.db.Server.Password) {
		t.Error("the report holds the password")
	}
	if rig.Scalar[int](t, s.db, state) != objects || len(configs.Drain()) > 0 {
		t.Error("the check changed something")
	}

	custom := s.db.Config(settings{"slot.name": "unused", "converters": "mine", "mine.type": "com.example.Converter"})
	s.java.Call(t, "POST", "/connectors", map[string]any{"name": "custom", "config": custom, "initial_state": "STOPPED"}, nil)
	check = rig.Walfeed(t, "check", "--connect", s.java.URL)
	if code := check.Wait(t); code != 3 {
		t.Errorf("exit code %d with a connector that would not run", code)
	}
	mustHold(t, check.Log(), "ledger: would run", "custom: would not run", "converters")
}

// Kafka Connect's default is at least once, so only its own kill can cause repeats.
func TestAfterKills(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.WorkerOptions{Settings: settings{"isolation.level": "read_committed"}})
	theirs := s.startCopy(s.java, "theirs")
	s.awaitFlow(s.java)
	s.java.Kill()
	theirs.release()

	w := s.startWalfeed()
	s.awaitFlow(w)
	theirs.verify(w)
	ours := s.startCopy(w, "ours")
	w.Kill()
	ours.release()

	s.handBack()
	s.awaitFlow(s.java)
	ours.verify(s.java)
	s.audit()
}

func TestAfterKillsWithExactlyOnce(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.WorkerOptions{Settings: settings{"exactly.once.source.support": "enabled"}})
	s.awaitFlow(s.java)
	s.java.Kill()
	w := s.startWalfeed()
	s.awaitFlow(w)
	w.Kill()
	s.handBack()
	s.awaitFlow(s.java)
	if repeats := s.audit(); repeats != 0 {
		t.Errorf("%d repeats", repeats)
	}
}

func TestFromDebezium2(t *testing.T) {
	t.Parallel()
	// Debezium 2 uses a class that Kafka 4 no longer has.
	oldClient := rig.Jars(t, "kafka-clients", rig.Dependency("org.apache.kafka:kafka-clients:3.9.1", "*"))
	s := startSite(t, rig.WorkerOptions{Plugins: []string{rig.DebeziumJars(t, "2.7.4.Final")}, ClassPath: []string{oldClient}})
	theirs := s.startCopy(s.java, "theirs")
	before := s.awaitFlow(s.java)
	s.java.Terminate(t)
	theirs.release()

	w := s.startWalfeed()
	// These are what Debezium itself has added since.
	additions := strings.NewReplacer(
		"true,first,first_in_data_collection,last_in_data_collection,last", "true,last",
		`,{"type":"string","optional":true,"field":"origin"},{"type":"int64","optional":true,"field":"origin_lsn"}`, "",
		`postgresql.Source","version":1`, `postgresql.Source"`)
	after := s.awaitFlow(w)
	after.Headers = slices.DeleteFunc(after.Headers, func(h kgo.RecordHeader) bool { return strings.HasPrefix(h.Key, "__debezium.context.") })
	if got := additions.Replace(shape(t, after)); got != shape(t, before) {
		t.Errorf("the shape of records changed from\n%s\nto\n%s", shape(t, before), got)
	}
	theirs.verify(w)
	if repeats := s.audit(); repeats != 0 {
		t.Errorf("%d repeats after a clean stop", repeats)
	}
}

func TestVerifyHoldsEachEventToItsWritersDefaults(t *testing.T) {
	k := rig.SharedKafka(t)
	java := rig.StartDebezium(t, k, rig.WorkerOptions{})
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 5, unknown tsquery); INSERT INTO t VALUES (1, NULL, 'a')")
	java.Create(t, "mixed", db.Config())
	reader := k.Read(t, db.Topic("t"))
	reader.Next()
	db.AwaitStreaming(t, db.Name)
	java.Terminate(t)
	rig.StartWalfeed(t, k, rig.WorkerOptions{Settings: java.Settings})
	db.Exec(t, "INSERT INTO t VALUES (2, NULL, 'a')")
	reader.Next()
	verify := rig.Walfeed(t, "verify", "--wait", "0s", "--worker", rig.WriteFile(t, "worker.properties", rig.Properties(java.Settings)), rig.ConnectorFile(t, "mixed", db.Config()))
	if verify.Wait(t) != 0 {
		t.Error(verify.Log())
	}
}
