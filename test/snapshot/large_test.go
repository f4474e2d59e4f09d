package snapshot_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/test/rig"
)

var (
	manyRows   = flag.Int("rows", 300_000, "the rows of the large table; the full size is 5000000")
	manyTables = flag.Int("tables", 100, "the tables of the wide database; the full size is 5000")
)

func large(rows int) string {
	return fmt.Sprintf(`CREATE TABLE t (id int, note text); INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, %d) n;
		ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t`, rows)
}

// countKeys returns how often each id is in a topic, up to its last row.
func countKeys(t *testing.T, reader *rig.Reader, rows int) (counts []uint8, total int) {
	t.Helper()
	counts = make([]uint8, rows+1)
	for last := false; !last; total++ {
		record := reader.Next()
		id, err := strconv.Atoi(strings.Trim(string(record.Key), `{"id:}`))
		rig.Check(t, err)
		counts[id]++
		last = strings.Contains(string(record.Value), `"snapshot":"last"`)
	}
	return counts, total
}

func TestKillCostsOnlyTheChunksInFlight(t *testing.T) {
	const readers, chunk = 2, 8096
	rows := *manyRows
	f := newFeed(t, large(rows))
	// The limit keeps the copy from ending before this test has read half of it.
	reader := f.kafka.ReadUncommitted(t, f.db.Topic("t")).From(f.run(settings{
		"snapshot.max.rows.per.second": "100000", "snapshot.max.threads": fmt.Sprint(readers), "scan.incremental.snapshot.chunk.size": fmt.Sprint(chunk),
	}))
	for range rows / 2 {
		reader.Next()
	}
	f.process.Kill()
	f.copyAll()

	counts, _ := countKeys(t, f.kafka.Read(t, f.db.Topic("t")), rows)
	for id := 1; id <= rows; id++ {
		if counts[id] != 1 {
			t.Fatalf("row %d was committed %d times", id, counts[id])
		}
	}
	_, sent := countKeys(t, f.kafka.ReadUncommitted(t, f.db.Topic("t")), rows)
	t.Logf("%d of %d rows were sent twice", sent-rows, rows)
	// A reader can begin one more while a commit is being asked for.
	if sent-rows > (readers+1)*chunk {
		t.Errorf("%d rows were sent twice", sent-rows)
	}
}

func (f *feed) peakMegabytes() int {
	f.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.process.PID()))
	rig.Check(f.T, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	rig.Check(f.T, err)
	return kilobytes >> 10
}

func TestReadersTakeTurnsAtHugeRows(t *testing.T) {
	const rowMB = 64
	f := newFeed(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (0, repeat(repeat('x', 1024), %d << 10));
		INSERT INTO t SELECT n, CASE WHEN n %% 50 = 5 THEN v END FROM t, generate_series(1, 399) n; ANALYZE t`, rowMB))
	f.copyAll(settings{"snapshot.max.threads": "6", "scan.incremental.snapshot.chunk.size": "50", "column.truncate.to.10.chars": "public.t.v"})
	f.expectOps("t", "400r")
	f.replay("t", f.events("t"), true)
	if peak := f.peakMegabytes(); peak > 3*rowMB {
		t.Errorf("rows of %d MB took %d MB", rowMB, peak)
	}
}

func TestMemoryDoesNotGrowWithTheTable(t *testing.T) {
	peak := func(rows int) int {
		f := newFeed(t, large(rows))
		began := time.Now()
		f.copyAll()
		megabytes := f.peakMegabytes()
		t.Logf("%d rows: %d MB, %s", rows, megabytes, time.Since(began).Round(time.Millisecond))
		return megabytes
	}
	const slackMB = 40 // a small copy may never fill the queue to Kafka
	if small, big := peak(*manyRows/5), peak(*manyRows*2); big > small+slackMB {
		t.Errorf("peak memory grew from %d to %d MB", small, big)
	}
}

func TestOtherTablesStreamDuringABackfill(t *testing.T) {
	f := newFeed(t, large(*manyRows))
	a := f.serve(settings{"snapshot.max.rows.per.second": fmt.Sprint(*manyRows / 3)})
	id := a.start(connector.Backfill{Tables: []string{"public.t"}})
	var slowest time.Duration
	changes := 0
	for ; !a.call(http.MethodGet, "/"+id, nil).State.Ended(); changes++ {
		began := time.Now()
		f.settle()
		slowest = max(slowest, time.Since(began))
	}
	t.Logf("%d changes, each within %s", changes, slowest.Round(time.Millisecond))
	if rows := a.awaitState(id, connector.SnapshotCompleted).Tables[0].Rows; changes < 2 || rows != int64(*manyRows) {
		t.Errorf("%d changes arrived while %d rows were copied", changes, rows)
	}
}

func TestManyTables(t *testing.T) {
	var scripts []string
	for n := range *manyTables {
		scripts = append(scripts, plain(fmt.Sprint("t", n), 2))
	}
	f := newFeed(t, scripts...)
	// One topic spares the broker, and notifications would list every table for each.
	f.run(settings{
		"notification.enabled.channels": "", "table.include.list": "public.t.*",
		"transforms": "one", "transforms.one.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.one.regex": ".*", "transforms.one.replacement": f.db.Topic("all"),
	})
	began := time.Now()
	f.process.AwaitLog(t, "a copy has ended")
	f.awaitRows("all", 2**manyTables)
	f.expectOps("all", fmt.Sprint(2**manyTables, "r"))
	largest := 0
	for _, offset := range f.offsets() {
		largest = max(largest, len(offset))
	}
	t.Logf("%d tables: %s, and an offset of at most %d bytes", *manyTables, time.Since(began).Round(time.Millisecond), largest)
	if largest > 32<<10 {
		t.Errorf("an offset has %d bytes", largest)
	}
}
