package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/connector/wal/pgoutput"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/test/rig"
)

func startRereader(t *testing.T, s *Source) *Rereader {
	r, ended := s.NewRereader(), make(chan error)
	go func() { ended <- r.Run(t.Context()) }()
	t.Cleanup(func() { rig.Check(t, <-ended) })
	return r
}

// requestsFor runs an update, and returns a request for column v of each row that it changed.
// The publication is made by hand, and is for all tables unless the setup has made it.
func requestsFor(t *testing.T, db *rig.Database, list, update string, later ...string) (requests []*RereadRequest) {
	t.Helper()
	if !rig.Scalar[bool](t, db, "SELECT EXISTS (SELECT FROM pg_publication)") {
		db.Exec(t, "CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	}
	s := openSource(t, db, "table.include.list="+list, "publication.name=dbz_publication")
	publish(t, s)
	createSlot(t, s)
	for _, step := range append([]string{update}, later...) {
		db.Exec(t, step)
	}
	var xid uint32
	tables := map[uint32]*Relation{}
	for _, message := range rig.Column[[]byte](t, db,
		"SELECT data FROM pg_logical_slot_get_binary_changes($1, NULL, NULL, 'proto_version', '1', 'publication_names', 'dbz_publication')", db.Name) {
		var event wal.Event
		rig.Check(t, new(pgoutput.Decoder).Decode(message, &event))
		switch {
		case event.Kind == wal.Begin:
			xid = event.TxID
		case event.Relation != nil:
			relation, err := s.Describe(t.Context(), event.Relation, xid)
			rig.Check(t, err)
			tables[event.Relation.OID] = &relation
		case event.Kind == wal.Update:
			r := tables[event.Table]
			requests = append(requests, &RereadRequest{Relation: r, Columns: []int{r.Table.ColumnIndex("v")}, Rows: []ChangedRow{{After: event.After, TxID: xid}}, Bytes: 1 << 20})
		}
	}
	return requests
}

// answer returns the value of a request's one row and column, or why it is missing.
func answer(t *testing.T, r *Rereader, request *RereadRequest) string {
	t.Helper()
	rows, err := r.Read(t.Context(), request)
	rig.Check(t, err)
	if rows[0].Missing != nil {
		return "missing: " + rows[0].Missing.Error()
	}
	return string(rows[0].Values[0].Text)
}

const (
	oneValue = "CREATE TABLE t (id int PRIMARY KEY, n int, v text); INSERT INTO t VALUES (1, 0, 'right');"
	// sameKeys has two partitions with keys of their own, which both hold id 1.
	sameKeys = `CREATE TABLE t (id int NOT NULL, region text, n int, v text) PARTITION BY LIST (lower(region));
		CREATE TABLE p1 PARTITION OF t (PRIMARY KEY (id)) FOR VALUES IN ('a'); CREATE TABLE p2 PARTITION OF t (PRIMARY KEY (id)) FOR VALUES IN ('b');
		INSERT INTO t VALUES (1, 'a', 1, 'other'), (1, 'b', 0, 'right');`
	viaRoot    = "CREATE PUBLICATION dbz_publication FOR TABLE t WITH (publish_via_partition_root);"
	updateZero = "UPDATE t SET n = 2 WHERE n = 0"
)

func TestRereadFindsTheRowOfTheChange(t *testing.T) {
	keyedBy := func(setup, columnType, value string) string {
		return fmt.Sprintf("%s; CREATE TABLE t (id %s PRIMARY KEY, n int, v text); INSERT INTO t VALUES (%s, 0, 'right')", setup, columnType, value)
	}
	for name, c := range map[string]struct{ setup, later, grant, want string }{
		"awkward key": {setup: `CREATE TABLE t (code char(3), bits bit(2), day date, n int, v text, PRIMARY KEY (code, bits, day) INCLUDE (n));
			INSERT INTO t VALUES ('a"', '10', '2020-01-02', 0, 'right'), ('a"', '11', '2020-01-02', 1, 'other')`},
		"operators off the search_path": {setup: keyedBy("CREATE SCHEMA ext; CREATE EXTENSION ltree SCHEMA ext", "ext.ltree", "'a.b'")},
		"domain over an enum":           {setup: keyedBy("CREATE TYPE e AS ENUM ('a'); CREATE DOMAIN d AS e", "d", "'a'")},
		"index with its own collation": {setup: `CREATE TABLE t (id varchar(9) NOT NULL, n int, v text); CREATE UNIQUE INDEX i ON t (id COLLATE "POSIX");
			ALTER TABLE t REPLICA IDENTITY USING INDEX i; INSERT INTO t VALUES ('a', 0, 'right')`},
		"inheritance child":         {setup: oneValue + "CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t); INSERT INTO heir VALUES (1, 1, 'other')"},
		"renamed":                   {setup: oneValue, later: "ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME TO u; CREATE TABLE t (LIKE u)"},
		"name passed on":            {setup: oneValue, later: "ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD v text DEFAULT 'other'", want: "replaced"},
		"column dropped":            {setup: oneValue, later: "ALTER TABLE t DROP v", want: "dropped"},
		"table dropped":             {setup: oneValue, later: "DROP TABLE t", want: "gone"},
		"key retyped":               {setup: oneValue, later: "ALTER TABLE t ALTER id TYPE uuid USING gen_random_uuid()", want: "22P02"},
		"key no longer unique":      {setup: oneValue, later: "ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 1, 'other')", want: "several rows"},
		"leaf":                      {setup: sameKeys},
		"leaf's row gone":           {setup: sameKeys, later: "DELETE FROM p2", want: "gone"},
		"root":                      {setup: sameKeys + viaRoot},
		"root's row gone":           {setup: sameKeys + viaRoot, later: "DELETE FROM p2", want: "gone"},
		"rights on the parent only": {setup: sameKeys, grant: "GRANT SELECT ON t TO PUBLIC"},
		"rights on the leaf only":   {setup: sameKeys, grant: "GRANT SELECT ON p2 TO PUBLIC"},
		"rights on columns":         {setup: oneValue, grant: "GRANT SELECT (id, v) ON t TO PUBLIC"},
		"no right on the column":    {setup: oneValue, grant: "GRANT SELECT (id) ON t TO PUBLIC", want: "GRANT SELECT"},
		"policy shows the row":      {setup: oneValue, grant: "GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)"},
		"policy hides the row":      {setup: oneValue, grant: "GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ENABLE ROW LEVEL SECURITY", want: "BYPASSRLS"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, c.setup)
			request := requestsFor(t, db, "public.t", updateZero, c.later)[0]
			var role []string
			if c.grant != "" {
				db.Exec(t, c.grant)
				_, role = newRole(t, db, "REPLICATION")
			}
			got := answer(t, startRereader(t, openSource(t, db, role...)), request)
			if c.want == "" {
				equal(t, "value", got, "right")
			} else if !hasAll(got, []string{"missing: ", c.want}) {
				t.Errorf("got %q, want it to be missing for %q", got, c.want)
			}
		})
	}
}

func inTransaction(t *testing.T, db *rig.Database, sql string) (conn *pgx.Conn, pid string) {
	t.Helper()
	conn = db.Connect(t)
	_, err := conn.Exec(t.Context(), "BEGIN; "+sql)
	rig.Check(t, err)
	return conn, fmt.Sprintf("pid %d", conn.PgConn().PID())
}

func commit(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	_, err := conn.Exec(t.Context(), "COMMIT")
	rig.Check(t, err)
}

func waitingNotices(s *Source) []Notice {
	return slices.DeleteFunc(s.Notices(), func(n Notice) bool { return !n.Waiting })
}

func TestALockSuspendsRereadsUntilAProbeSucceeds(t *testing.T) {
	const toasted = "ALTER TABLE t ALTER v SET STORAGE EXTERNAL; UPDATE t SET v = repeat('x', 3000)"
	for name, lock := range map[string]string{
		"table": "LOCK t",
		"index": "REINDEX INDEX t_pkey",
		"TOAST": "DO $$ BEGIN EXECUTE 'REINDEX TABLE ' || (SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass); END $$",
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, oneValue+toasted)
			request := requestsFor(t, db, "public.t", updateZero)[0]
			s := openSource(t, db)
			r := startRereader(t, s)
			holder, pid := inTransaction(t, db, lock)
			if got := answer(t, r, request); !hasAll(got, []string{"missing: ", "lock", pid}) {
				t.Fatalf("got %.100q", got)
			}
			wantNotice(t, waitingNotices(s), "public.t", "lock", pid)
			commit(t, holder)
			rig.Eventually(t, "the notice to end", func() bool { return len(waitingNotices(s)) == 0 })
			equal(t, "value", answer(t, r, request), strings.Repeat("x", 3000))
		})
	}
}

func TestRereadOfALeafNeedsNoLockOnItsParentOrSibling(t *testing.T) {
	db := newDatabase(t, sameKeys)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET constraint_exclusion = on")
	request := requestsFor(t, db, "public.t", updateZero)[0]
	inTransaction(t, db, "LOCK p1; LOCK ONLY t")
	equal(t, "value", answer(t, startRereader(t, openSource(t, db)), request), "right")
}

func TestRereadDoesNotReadPastAnInvisibleTransaction(t *testing.T) {
	db := newDatabase(t, oneValue)
	request := requestsFor(t, db, "public.t", updateZero)[0]
	s := openSource(t, db)
	r := startRereader(t, s)
	writer, pid := inTransaction(t, db, "UPDATE t SET v = 'new'")
	rig.Check(t, writer.QueryRow(t.Context(), "SELECT pg_current_xact_id()::xid").Scan(&request.Rows[0].TxID))
	if got := answer(t, r, request); !hasAll(got, []string{"not visible", pid}) {
		t.Fatalf("got %q", got)
	}
	commit(t, writer)
	rig.Eventually(t, "the notice to end", func() bool { return len(waitingNotices(s)) == 0 })
	equal(t, "value", answer(t, r, request), "new")
}

func TestRereadStopsAtItsBytesWhenSizesJump(t *testing.T) {
	for _, columnType := range []string{"text", "jsonb"} {
		db := newDatabase(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, n int, v %s);
			INSERT INTO t SELECT id, 0, ('"' || repeat('x', CASE WHEN id <= 20 THEN 10 ELSE 600000 END) || '"')::%[1]s FROM generate_series(1, 40) id`, columnType))
		requests := requestsFor(t, db, "public.t", updateZero)
		all := requests[0]
		for _, request := range requests[1:] {
			all.Rows = append(all.Rows, request.Rows...)
		}
		r := startRereader(t, openSource(t, db))
		for len(all.Rows) > 0 {
			rows, err := r.Read(t.Context(), all)
			rig.Check(t, err)
			bytes := 0
			for _, row := range rows {
				rig.Check(t, row.Missing)
				if bytes >= all.Bytes {
					t.Fatalf("%s: a row follows %d bytes", columnType, bytes)
				}
				bytes += len(row.Values[0].Text)
			}
			all.Rows = all.Rows[len(rows):]
		}
	}
}

func TestRereadsHaveTheirOwnConnectionIfThereIsOne(t *testing.T) {
	db := newDatabase(t, oneValue+"GRANT SELECT ON t TO PUBLIC")
	request := requestsFor(t, db, "public.t", updateZero)[0]

	_, limited := newRole(t, db, "REPLICATION CONNECTION LIMIT 1")
	equal(t, "value without a free connection", answer(t, startRereader(t, openSource(t, db, limited...)), request), "right")

	name, role := newRole(t, db, "REPLICATION")
	s := openSource(t, db, role...)
	r := startRereader(t, s)
	sessions := "FROM pg_stat_activity WHERE usename = '" + name + "' AND pid <> " + fmt.Sprint(s.conn.PgConn().PID())
	equal(t, "connections before the first use", rig.Scalar[int](t, db, "SELECT count(*) "+sessions), 0)
	rig.Eventually(t, "a connection", func() bool {
		return answer(t, r, request) == "right" && rig.Scalar[int](t, db, "SELECT count(*) "+sessions) == 1
	})
	rig.Check(t, s.use(t.Context(), func(context.Context) error {
		equal(t, "value while the Source is busy", answer(t, r, request), "right")
		return nil
	}))
	db.Exec(t, "SELECT pg_terminate_backend(pid) "+sessions)
	rig.Eventually(t, "the session to end", func() bool { return rig.Scalar[int](t, db, "SELECT count(*) "+sessions) == 0 })
	equal(t, "value after the connection was ended", answer(t, r, request), "right")
}

func TestRereadTellsWhetherARowExists(t *testing.T) {
	db := newDatabase(t, oneValue)
	request := requestsFor(t, db, "public.t", updateZero)[0]
	request.Columns = nil
	request.Rows = append(request.Rows, ChangedRow{After: schema.Row{{Text: []byte("2"), Presence: schema.Present}, {}, {}}})
	r := startRereader(t, openSource(t, db))
	var missing []string
	for len(request.Rows) > 0 {
		rows, err := r.Read(t.Context(), request)
		rig.Check(t, err)
		for _, row := range rows {
			missing = append(missing, fmt.Sprint(row.Missing))
		}
		request.Rows = request.Rows[len(rows):]
	}
	equal(t, "answers", missing, []string{"<nil>", ErrRowGone.Error()})
}

func TestAKeyThatTheServerRefusesCostsNoOtherRowItsValue(t *testing.T) {
	db := newDatabase(t, oneValue)
	request := requestsFor(t, db, "public.t", updateZero)[0]
	request.Rows = append(request.Rows, ChangedRow{After: schema.Row{{Text: []byte("secret\x81"), Presence: schema.Present}, {}, {}}})
	r := startRereader(t, openSource(t, db))
	equal(t, "first value", answer(t, r, request), "right")
	request.Rows = request.Rows[1:]
	equal(t, "second value", answer(t, r, request), "missing: PostgreSQL refuses a row's key or value with SQLSTATE 22021")
}

func TestADistantServerIsNotTakenForASlowTable(t *testing.T) {
	const roundTrip = 300 * time.Millisecond
	q := rereadQuery{roundTrip: roundTrip}
	for size, roundTrips := range map[int]int{3000: 1, 100_000: 4, 4 << 20: 9} {
		if allowed := q.allowance(1, size); allowed < time.Duration(roundTrips)*roundTrip {
			t.Errorf("%d bytes may take only %v", size, allowed)
		}
	}
}
