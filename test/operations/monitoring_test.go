package operations_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// metric returns a connector's value of a metric, and whether there is one.
func metric(t *testing.T, api rig.REST, name, connector string) (float64, bool) {
	t.Helper()
	_, scraped := api.Do(t, http.MethodGet, "/metrics", nil)
	match := regexp.MustCompile(`(?m)^walfeed_` + name + `\{connector="` + connector + `"\} (\S+)$`).FindSubmatch(scraped)
	if match == nil {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	rig.Check(t, err)
	return value, true
}

func awaitMetric(t *testing.T, api rig.REST, name, connector string, accept func(float64) bool) (value float64) {
	t.Helper()
	rig.Eventually(t, "walfeed_"+name+" of "+connector, func() (present bool) {
		value, present = metric(t, api, name, connector)
		return present && accept(value)
	})
	return value
}

func above(least float64) func(float64) bool {
	return func(value float64) bool { return value > least }
}

// awaitGrowth writes a megabyte of WAL, and waits until all three figures show that the connectors fall behind.
func awaitGrowth(t *testing.T, api rig.REST, db *rig.Database, connectors ...string) {
	t.Helper()
	before := map[string]float64{}
	for _, name := range connectors {
		before[name] = awaitMetric(t, api, "lag_bytes", name, above(-1))
	}
	db.Exec(t, "INSERT INTO items (id, name) SELECT id + n, repeat('x', 1100) FROM (SELECT max(id) id FROM items) last, generate_series(1, 1000) n")
	for _, name := range connectors {
		awaitMetric(t, api, "lag_bytes", name, above(before[name]+1e6))
		awaitMetric(t, api, "retained_wal_bytes", name, above(1e6))
		awaitMetric(t, api, "lag_seconds", name, above(awaitMetric(t, api, "lag_seconds", name, above(0))))
	}
}

// hold runs a statement in a transaction that stays open until release, and names its session.
func hold(t *testing.T, db *rig.Database, statement string) (pid string, release func()) {
	t.Helper()
	conn := db.Connect(t)
	_, err := conn.Exec(t.Context(), "BEGIN; "+statement)
	rig.Check(t, err)
	return fmt.Sprint("pid ", conn.PgConn().PID()), func() { conn.Close(t.Context()) }
}

// awaitWaiting waits until the readiness check, the metrics and the trace all say that a connector waits for a session.
func awaitWaiting(t *testing.T, api rig.REST, name, pid string) {
	t.Helper()
	namesPID := regexp.MustCompile(`"health":"waiting","reason":"[^"]*` + pid + `\b`)
	rig.Eventually(t, "/ready to name "+pid, func() bool {
		code, reply := api.Do(t, http.MethodGet, "/ready", nil)
		return code == http.StatusOK && namesPID.Match(reply)
	})
	awaitReply(t, api, "/metrics", 200, `walfeed_connector_health{connector="`+name+`",health="waiting"} 1`)
	awaitReply(t, api, "/connectors/"+name+"/status", 200, "Waiting: ")
	awaitReply(t, api, "/connectors/"+name+"/status", 200, pid)
}

func isZero(value float64) bool { return value == 0 }

func TestHeartbeatBehindALockShowsEverywhere(t *testing.T) {
	t.Parallel()
	db := rig.SharedPostgres(t).NewDatabase(t, itemsTable, "CREATE TABLE beats (n int)")
	worker := rig.StartWalfeed(t, rig.SharedKafka(t), rig.WorkerOptions{})
	worker.Create(t, "shop", db.Config(map[string]string{
		"table.include.list": "public.items", "heartbeat.interval.ms": "200", "heartbeat.action.query": "INSERT INTO beats VALUES (1)",
	}))
	db.AwaitStreaming(t, db.Name)
	db.Exec(t, "INSERT INTO items (id) VALUES (2)")
	rig.SharedKafka(t).Read(t, db.Topic("items")).Take(2)
	pid, release := hold(t, db, "LOCK beats")

	awaitWaiting(t, worker.REST, "shop", pid)
	b := startBrowser(t)
	b.open(worker.URL + "/ui")
	b.await("#state", "waiting")
	b.await(".banner", pid)

	release()
	rig.Eventually(t, "the trace to clear", func() bool { return worker.AwaitTask(t, "shop", "RUNNING").Trace == "" })
	// Heartbeats alone are no lag.
	awaitMetric(t, worker.REST, "lag_seconds", "shop", isZero)
}

func TestLagGrowsWhileTheStreamStandsStill(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t, rig.PostgresOptions{}).NewDatabase(t, itemsTable)
	worker := rig.StartWalfeed(t, rig.SharedKafka(t), rig.WorkerOptions{})
	worker.Create(t, "shop", db.Config(map[string]string{"status.update.interval.ms": "200"}))
	reader := rig.SharedKafka(t).Read(t, db.Topic("items"))
	reader.Next()
	awaitReply(t, worker.REST, "/connectors/shop/activity", 200, `"phase":"streaming"`)

	// This holds up both the catalog check and the server's decoding.
	pid, release := hold(t, db, "LOCK pg_publication_rel")
	awaitGrowth(t, worker.REST, db, "shop")
	awaitWaiting(t, worker.REST, "shop", pid)
	release()
	reader.Take(1000)
	awaitMetric(t, worker.REST, "lag_seconds", "shop", isZero)
	awaitMetric(t, worker.REST, "lag_bytes", "shop", isZero)

	// Nothing tells of this cause.
	db.AwaitStreaming(t, db.Name)
	sender := rig.Scalar[int](t, db, "SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	rig.Check(t, syscall.Kill(sender, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(sender, syscall.SIGCONT) }()
	awaitGrowth(t, worker.REST, db, "shop")
}

func TestLagGrowsDuringACopy(t *testing.T) {
	t.Parallel()
	db, worker := rig.SharedPostgres(t).NewDatabase(t, itemsTable, "INSERT INTO items (id) SELECT generate_series(2, 10000)"), rig.SharedWalfeed(t)
	worker.Create(t, db.Name, db.Config(map[string]string{"snapshot.max.rows.per.second": "10", "snapshot.round.ms": "600000"}))
	awaitReply(t, worker.REST, "/connectors/"+db.Name+"/activity", 200, `"phase":"snapshot"`)
	awaitGrowth(t, worker.REST, db, db.Name)
}

func TestSlotsAreMeasuredWithoutAStream(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, rig.PostgresOptions{})
	db := server.NewDatabase(t, itemsTable, "CREATE SCHEMA log; CREATE TABLE log.sessions (name text)")
	worker := rig.StartWalfeed(t, rig.SharedKafka(t), rig.WorkerOptions{})
	names := []string{"paused", "stopped", "failed", "retrying"}
	for _, name := range names {
		worker.Create(t, name, db.Config(map[string]string{
			"slot.name": name, "publication.name": name, "topic.prefix": db.Name + name, "table.include.list": "public.items",
			"database.initial.statements": "INSERT INTO log.sessions VALUES ('" + name + "')",
		}))
		awaitReply(t, worker.REST, "/connectors/"+name+"/activity", 200, `"phase":"streaming"`)
	}
	worker.Call(t, http.MethodPut, "/connectors/paused/pause", nil, nil)
	worker.Call(t, http.MethodPut, "/connectors/stopped/stop", nil, nil)
	db.Exec(t, "DROP PUBLICATION failed")
	worker.AwaitTask(t, "failed", "FAILED")
	// From now on a new session fails as if the server were starting up.
	db.Exec(t, `CREATE FUNCTION log.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM nextval(format('log.%I', NEW.name)); RAISE EXCEPTION 'not now' USING ERRCODE = 'cannot_connect_now';
		END $$;
		CREATE SEQUENCE log.paused; CREATE SEQUENCE log.stopped; CREATE SEQUENCE log.failed; CREATE SEQUENCE log.retrying;
		CREATE TRIGGER refuse BEFORE INSERT ON log.sessions FOR EACH ROW EXECUTE FUNCTION log.refuse()`)
	db.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'walfeed retrying'")
	awaitReply(t, worker.REST, "/connectors/retrying/status", 200, "not now")

	awaitGrowth(t, worker.REST, db, names...)
	if ran := rig.Column[string](t, db, "SELECT sequencename::text FROM pg_sequences WHERE last_value > 0"); len(ran) != 1 {
		t.Errorf("initial statements were run for %v, and only one connector has a task", ran)
	}

	server.Stop(t)
	for _, name := range names {
		rig.Eventually(t, "the figures of "+name+" to go", func() bool {
			_, present := metric(t, worker.REST, "retained_wal_bytes", name)
			return !present
		})
	}
}

func TestDeadLettersAreCounted(t *testing.T) {
	t.Parallel()
	db, worker := rig.SharedPostgres(t).NewDatabase(t, itemsTable), rig.SharedWalfeed(t)
	worker.Create(t, db.Name, db.Config(map[string]string{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": db.Name + "-dead"}))
	awaitMetric(t, worker.REST, "dead_letters_total", db.Name, isZero)
	db.Exec(t, "INSERT INTO items SELECT 2, string_agg(md5(i::text), '') FROM generate_series(1, 100000) i")
	awaitMetric(t, worker.REST, "dead_letters_total", db.Name, func(count float64) bool { return count == 1 })
	awaitReply(t, worker.REST, "/connectors/"+db.Name+"/status", 200, "Dead letters since the task started: 1.")
	awaitReply(t, worker.REST, "/connectors/"+db.Name+"/activity", 200, `"dead_letters":1`)
}
