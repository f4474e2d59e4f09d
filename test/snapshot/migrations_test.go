package snapshot_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/test/rig"
)

var (
	migrationCount = flag.Int("migrations", 10, "how many migrations run in each phase of the test of locks")
	timed          = flag.Bool("timed", false, "fail that test on a long wait or lag, which needs a quiet machine")
)

// The bounds that the manual promises.
const longestWait, longestLag = time.Second, 2 * time.Second

const migratedRows = 6000

var migratedSchema = fmt.Sprintf(`
	CREATE TABLE docs (id int PRIMARY KEY, v int, body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
	CREATE TABLE parted (LIKE docs INCLUDING ALL) PARTITION BY RANGE (id);
	CREATE TABLE p1 PARTITION OF parted FOR VALUES FROM (0) TO (%[1]d / 2);
	CREATE TABLE p2 PARTITION OF parted FOR VALUES FROM (%[1]d / 2) TO (%[1]d);
	CREATE TABLE spare (LIKE docs INCLUDING ALL);
	INSERT INTO docs SELECT n, 0, repeat('x', CASE n %% 100 WHEN 0 THEN 3000 ELSE 1 END) FROM generate_series(0, %[1]d - 1) n;
	INSERT INTO parted SELECT * FROM docs; ANALYZE`, migratedRows)

// Two words stand for steps that are not the migration's SQL.
const (
	hold   = "hold"   // keep the locks for a while
	update = "update" // the application changes a large row of p2, which walfeed then reads again
)

var migrations = [][]string{
	{"BEGIN", "ALTER TABLE docs ADD extra int", hold, "ALTER TABLE docs DROP extra", "COMMIT"},
	{"BEGIN", "ALTER TABLE docs ALTER v TYPE bigint", hold, "ALTER TABLE docs ALTER v TYPE int", "COMMIT"},
	{"BEGIN", "ALTER TABLE p1 ALTER v SET DEFAULT 0", update, hold, "ALTER TABLE parted ADD extra int", "ALTER TABLE parted DROP extra", "COMMIT"},
	{"BEGIN", "LOCK docs", hold, "LOCK parted", hold, "COMMIT"},
	{"BEGIN", "LOCK parted", hold, "LOCK docs", "COMMIT"},
	{"BEGIN", "REINDEX INDEX p1_pkey", update, hold, "ALTER TABLE parted ALTER v SET DEFAULT 0", "COMMIT"},
	{"BEGIN", "ALTER TABLE parted ATTACH PARTITION spare FOR VALUES FROM (-10) TO (0)", hold, "ALTER TABLE parted DETACH PARTITION spare", hold, "COMMIT"},
	{"ALTER TABLE parted ATTACH PARTITION spare FOR VALUES FROM (-10) TO (0)", hold, "ALTER TABLE parted DETACH PARTITION spare"},
	{"CREATE INDEX CONCURRENTLY by_v ON docs (v)", "ALTER TABLE docs ALTER v SET DEFAULT 0", "DROP INDEX CONCURRENTLY by_v"},
	{"REINDEX TABLE CONCURRENTLY p2"},
	{"VACUUM FULL docs"},
	{"VACUUM FULL parted"},
}

func TestMigrationsAreNotHarmed(t *testing.T) {
	t.Parallel()
	testMigrations(t, rig.SharedPostgres, (*seeds+2)/3)
}

// testMigrations runs migrations during a first copy, a backfill and the stream alone, all beside re-reads.
func testMigrations(t *testing.T, server func(rig.T) *rig.Postgres, count uint64) {
	eachSeed(t, count, func(t *testing.T, _ uint64, random *rand.Rand) {
		f := newFeedOn(t, server(t), migratedSchema)
		worker, tables := rig.SharedWalfeed(t), settings{"table.include.list": "public.marker,public.docs,public.parted"}
		a := api{f, worker.REST, "/connectors/" + f.db.Name + "/snapshots"}
		// So slowly that the migrations end first.
		slow := slowly(max(1, migratedRows / *migrationCount / 4))

		worker.Create(t, f.db.Name, f.config(tables, slow))
		f.awaitNotice("TABLE_SCAN_COMPLETED")
		f.runMigrations("first copy", random)
		worker.Put(t, f.db.Name, f.config(tables))
		f.awaitNotice("COMPLETED")

		worker.Put(t, f.db.Name, f.config(tables, slow))
		f.awaitNotice("SKIPPED")
		f.settle()
		id := a.start(connector.Backfill{Tables: []string{"public.docs", "public.parted"}})
		f.runMigrations("backfill", random)
		worker.Put(t, f.db.Name, f.config(tables))
		f.awaitNotice("COMPLETED")
		a.awaitState(id, connector.SnapshotCompleted)

		f.runMigrations("stream", random)
		f.settle()
		for _, table := range []string{"docs", "parted"} {
			f.expectRows("replay", "(SELECT id, v FROM "+table+") s", f.replay(table, only(f.events(table), "id", "v"), false))
		}
	})
}

// application is the sessions that work beside the migrations, and what they have measured.
type application struct {
	*feed
	// parted keeps the writers off that table during a migration, with which they could deadlock by themselves.
	parted    sync.Mutex
	wait, lag time.Duration
}

func (f *feed) runMigrations(phase string, random *rand.Rand) {
	app := &application{feed: f}
	running, stop := context.WithCancel(f.Context())
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer stop()
	repeat := func(work func(conn *pgx.Conn)) {
		conn := f.db.Connect(f.T)
		sessions.Go(func() {
			for running.Err() == nil {
				work(conn)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	rows := rand.New(rand.NewPCG(random.Uint64(), 1))
	repeat(func(conn *pgx.Conn) { app.write(conn, 100*rows.IntN(migratedRows/100)) })
	repeat(app.waitSampler())

	migrator, updater := f.db.Connect(f.T), f.db.Connect(f.T)
	var steps []string
	for range *migrationCount {
		steps = append(steps, migrations[random.IntN(len(migrations))]...)
		steps = append(steps, "")
	}
	migrating := make(chan struct{})
	sessions.Go(func() {
		defer close(migrating)
		app.migrate(migrator, updater, steps, random)
	})
	for done := false; !done; {
		began := time.Now()
		f.settle()
		app.lag = max(app.lag, time.Since(began))
		select {
		case <-migrating:
			done = true
		case <-time.After(50 * time.Millisecond):
		}
	}
	stop()
	sessions.Wait()
	f.Logf("%s: the longest wait for walfeed was %s, and another table's longest lag %s", phase, app.wait.Round(time.Millisecond), app.lag.Round(time.Millisecond))
	if *timed && (app.wait > longestWait || app.lag > longestLag) {
		f.Errorf("%s: want a wait under %s and a lag under %s", phase, longestWait, longestLag)
	}
}

func (app *application) run(conn *pgx.Conn, sql string) {
	ctx, cancel := context.WithTimeout(app.Context(), time.Minute)
	defer cancel()
	if _, err := conn.Exec(ctx, sql); err != nil {
		app.Errorf("%s: %v", sql, err)
	}
}

func (app *application) write(conn *pgx.Conn, id int) {
	app.run(conn, fmt.Sprint("UPDATE docs SET v = v + 1 WHERE id = ", id))
	if app.parted.TryLock() {
		defer app.parted.Unlock()
		app.run(conn, fmt.Sprint("UPDATE parted SET v = v + 1 WHERE id = ", id))
	}
}

// migrate runs steps, of which an empty one ends a migration.
func (app *application) migrate(migrator, updater *pgx.Conn, steps []string, random *rand.Rand) {
	locked := false
	for _, step := range steps {
		switch {
		case step == "":
			if locked {
				app.parted.Unlock()
			}
			locked = false
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		case step == hold && random.IntN(8) == 0:
			time.Sleep(longestLag + 500*time.Millisecond)
		case step == hold:
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		case step == update:
			app.run(updater, fmt.Sprint("UPDATE p2 SET v = v + 1 WHERE id = ", migratedRows-100))
		default:
			if !locked && !strings.Contains(step, "docs") {
				app.parted.Lock()
				locked = true
			}
			app.run(migrator, step)
		}
	}
}

// waitSampler returns work that finds how long any statement waits for a session of walfeed's.
func (app *application) waitSampler() func(conn *pgx.Conn) {
	since := map[string]time.Time{}
	return func(conn *pgx.Conn) {
		rows, _ := conn.Query(app.Context(), `SELECT waiter.pid || ' ' || waiter.query_start FROM pg_stat_activity waiter
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND application_name NOT LIKE 'walfeed%' AND pg_blocking_pids(pid) &&
				ARRAY(SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'walfeed%')`)
		waiting, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			app.Errorf("looking for waits: %v", err)
		}
		for _, statement := range waiting {
			if since[statement].IsZero() {
				since[statement] = time.Now()
			}
			app.wait = max(app.wait, time.Since(since[statement]))
		}
	}
}
