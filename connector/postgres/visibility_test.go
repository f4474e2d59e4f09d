package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/test/rig"
)

// skipTransactions freezes every row, and moves the server's next transaction id on to a multiple of 2^20.
func skipTransactions(t *testing.T, db *rig.Database, to uint32) {
	t.Helper()
	server := db.Server
	db.Exec(t, "VACUUM FREEZE")
	server.Stop(t)
	segment := filepath.Join(server.DataDir, "pg_xact", fmt.Sprintf("%04X", to>>20))
	rig.Check(t, os.WriteFile(segment, make([]byte, 256<<10), 0o600))
	rig.Check(t, os.Chmod(segment, 0o666)) //nolint:gosec // the server may run as another user
	if output, err := server.Command("pg_resetwal", "-x", fmt.Sprint(to), "-u", fmt.Sprint(to), server.DataDir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	server.Start(t)
	db.Exec(t, "UPDATE pg_database SET datfrozenxid = $1::text::xid", fmt.Sprint(to))
}

func TestFrozenRowsOfTheCatalogAreOlderThanAnyChange(t *testing.T) {
	db := rig.StartPostgres(t, rig.PostgresOptions{Settings: map[string]string{"autovacuum": "off"}}).NewDatabase(t, `
		CREATE TABLE m (id int PRIMARY KEY) PARTITION BY LIST (id);
		CREATE TABLE m1 PARTITION OF m FOR VALUES IN (1); CREATE TABLE m2 PARTITION OF m FOR VALUES IN (2);
		CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL UNIQUE); ALTER TABLE t REPLICA IDENTITY FULL`)
	skipTransactions(t, db, 3<<30)
	s := openSource(t, db, "table.include.list=public.m,public.t")
	parent := publish(t, s).Tables[0].Table.OID
	createSlot(t, s)

	xid := rig.Scalar[uint32](t, db, "SELECT pg_current_xact_id()::xid")
	db.Exec(t, "CREATE TABLE m3 PARTITION OF m FOR VALUES IN (3)")
	leaves, err := s.Leaves(t.Context(), parent, xid)
	rig.Check(t, err)
	equal(t, "the partitions before m3", leaves, rig.Column[uint32](t, db, "SELECT unnest('{m1,m2}'::regclass[])::oid"))

	db.Exec(t, "INSERT INTO t VALUES (1, 1)")
	db.Exec(t, "ALTER TABLE t DROP CONSTRAINT t_pkey")
	db.Exec(t, "INSERT INTO t VALUES (2, 2)")
	described := describeBacklog(t, db, s)
	equal(t, "the key once the primary key is gone", shape(described[1].Table), "t(a int4!, b int4!) key b")
}

func TestDescribeDoesNotWaitOutACommitThatItCanDoWithout(t *testing.T) {
	db := newDatabase(t, oneValue)
	s := openSource(t, db)
	wire := *publish(t, s).Tables[0].Table
	// To other sessions, an open transaction looks like a commit that waits for a standby.
	migration, pid := inTransaction(t, db, "ALTER TABLE t ADD added int NOT NULL DEFAULT 0")
	var xid uint32
	rig.Check(t, migration.QueryRow(t.Context(), "SELECT pg_current_xact_id()::xid").Scan(&xid))
	wire.Columns = append(slices.Clone(wire.Columns), schema.Column{Name: "added", Type: &schema.ColumnType{OID: pgtype.Int4OID}, Modifier: -1})
	described, err := s.Describe(t.Context(), &wire, xid)
	rig.Check(t, err)
	equal(t, "shape", shape(described.Table), "t(id int4!, n int4, v text, added int4) key id")
	equal(t, "provisional", described.Provisional, true)
	outline, err := s.Outline(t.Context(), wire.ID, xid)
	rig.Check(t, err)
	equal(t, "outline", outline.OID, wire.OID)

	// A column with a new name may be a hidden one.
	_, err = migration.Exec(t.Context(), "ALTER TABLE t RENAME v TO w")
	rig.Check(t, err)
	wire.Columns[2].Name = "w"
	done := make(chan error, 1)
	go func() {
		described, err = s.Describe(t.Context(), &wire, xid)
		done <- err
	}()
	rig.Eventually(t, "a notice of the wait", func() bool { return hasNotice(waitingNotices(s), "public.t", pid) })
	commit(t, migration)
	rig.Check(t, <-done)
	if described.Provisional { // the commit fell inside an attempt, so the stream would ask again
		described, err = s.Describe(t.Context(), &wire, xid)
		rig.Check(t, err)
	}
	equal(t, "shape", shape(described.Table), "t(id int4!, n int4, w text, added int4!) key id")
	equal(t, "provisional", described.Provisional, false)
	equal(t, "notices", len(waitingNotices(s)), 0)
}
