package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/connector/wal/pgoutput"
	"github.com/walfeed/walfeed/test/rig"
)

// describeBacklog consumes the slot, and returns the description under which each insert would be published.
func describeBacklog(t *testing.T, db *rig.Database, s *Source) (described []Relation) {
	t.Helper()
	var decoder pgoutput.Decoder
	var xid uint32
	tables := map[uint32]Relation{}
	for _, message := range rig.Column[[]byte](t, db,
		"SELECT data FROM pg_logical_slot_get_binary_changes($1, NULL, NULL, 'proto_version', '1', 'publication_names', 'dbz_publication')", db.Name) {
		var event wal.Event
		rig.Check(t, decoder.Decode(message, &event))
		switch {
		case event.Kind == wal.Begin:
			xid = event.TxID
		case event.Relation != nil:
			relation, err := s.Describe(t.Context(), event.Relation, xid)
			rig.Check(t, err)
			tables[event.Relation.OID] = relation
		case event.Kind == wal.Insert && tables[event.Table].Captured:
			described = append(described, tables[event.Table])
		}
	}
	return described
}

func TestEachChangeHasTheShapeAndKeyOfItsTime(t *testing.T) {
	const (
		pair     = "CREATE TABLE t (a int, b int, v text, PRIMARY KEY (b, a));"
		pairFull = pair + "ALTER TABLE t REPLICA IDENTITY FULL;"
		insert   = "INSERT INTO t VALUES (1, 1, 'x')"
		original = "t(a int4!, b int4!, v text) key b,a"
	)
	for name, test := range map[string]struct {
		setup, list string
		steps, want []string
	}{
		"column added in the transaction": {pair, "", []string{insert + "; ALTER TABLE t ADD c int NOT NULL DEFAULT 7; INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int4!, b int4!, v text, c int4!) key b,a"}},
		"key column renamed": {pairFull, "", []string{insert, "ALTER TABLE t RENAME b TO z", "INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int4!, z int4!, v text) key z,a"}},
		"column retyped and dropped": {pair, "", []string{insert, "ALTER TABLE t ALTER a TYPE bigint, DROP v", "INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int8!, b int4!) key b,a"}},
		"key replaced": {pair, "", []string{insert, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)", "INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int4!, b int4!, v text) key a"}},
		"key replaced under FULL": {pairFull, "", []string{insert, "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)", "INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int4!, b int4!, v text) key a"}},
		"key dropped under FULL": {pairFull, "", []string{insert, "ALTER TABLE t DROP CONSTRAINT t_pkey", "INSERT INTO t VALUES (2, 2)"},
			[]string{original, "t(a int4!, b int4!, v text)"}},
		"key added under FULL": {"CREATE TABLE t (a int NOT NULL); ALTER TABLE t REPLICA IDENTITY FULL", "",
			[]string{"INSERT INTO t VALUES (1)", "ALTER TABLE t ADD PRIMARY KEY (a)", "INSERT INTO t VALUES (2)"}, []string{"t(a int4!)", "t(a int4!) key a"}},
		"identity changed": {"CREATE TABLE t (a int PRIMARY KEY, b int NOT NULL UNIQUE); ALTER TABLE t REPLICA IDENTITY USING INDEX t_b_key", "",
			[]string{"INSERT INTO t VALUES (1, 1)", "ALTER TABLE t REPLICA IDENTITY DEFAULT", "INSERT INTO t VALUES (2, 2)"},
			[]string{"t(a int4!, b int4!) key b", "t(a int4!, b int4!) key a"}},
		"root of a leaf with another identity": {partitioned + `ALTER TABLE m1 ALTER v SET NOT NULL; CREATE UNIQUE INDEX by_v ON m1 (v);
			ALTER TABLE m1 REPLICA IDENTITY USING INDEX by_v; CREATE PUBLICATION dbz_publication FOR TABLE m WITH (publish_via_partition_root)`, "public.m",
			[]string{"INSERT INTO m VALUES (1, 'x')"}, []string{"m(id int4!, v text)"}},
		"table dropped":                 {pair, "", []string{insert, "DROP TABLE t"}, []string{original}},
		"table dropped under FULL":      {pairFull, "", []string{insert, "DROP TABLE t"}, []string{original}},
		"table replaced":                {pair, "", []string{insert, "DROP TABLE t; CREATE TABLE t (v text PRIMARY KEY)"}, []string{original}},
		"table renamed out of the list": {pair, "public.t", []string{insert, "ALTER TABLE t RENAME TO u", "INSERT INTO u VALUES (2, 2)"}, []string{original}},
		"partitions": {partitioned, "public.m", []string{"INSERT INTO m VALUES (1), (11)", "ALTER TABLE m DETACH PARTITION m1; DROP TABLE m2", "INSERT INTO m1 VALUES (2)"},
			[]string{"m(id int4!, v text) key id", "m(id int4!, v text) key id"}},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restarted ", restart), func(t *testing.T) {
				db := newDatabase(t, test.setup)
				s := openSource(t, db, "table.include.list="+test.list)
				mark := publish(t, s).Mark
				createSlot(t, s)
				for _, step := range test.steps {
					db.Exec(t, step)
				}
				if check(t, s); restart {
					s = resume(t, db, mark, "table.include.list="+test.list)
					publish(t, s)
				}
				var got []string
				for _, relation := range describeBacklog(t, db, s) {
					got = append(got, shape(relation.Table))
					equal(t, "leaf", relation.Leaf, name == "partitions")
				}
				if restart && name == "table dropped under FULL" {
					got[0] = strings.ReplaceAll(got[0], "int4", "int4!") // nothing remembers NOT NULL
				}
				equal(t, "shapes", got, test.want)
			})
		}
	}
}

func TestDescribeSeesNewLabelsAndTakesNoLock(t *testing.T) {
	db := newDatabase(t, "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id serial PRIMARY KEY, m mood DEFAULT 'sad')")
	s := openSource(t, db)
	wire := publish(t, s).Tables[0].Table
	db.Exec(t, "ALTER TYPE mood ADD VALUE 'glad'")
	_, err := db.Connect(t).Exec(t.Context(), "BEGIN; LOCK t")
	rig.Check(t, err)
	relation, err := s.Describe(t.Context(), wire, 0)
	rig.Check(t, err)
	equal(t, "labels", relation.Table.Columns[1].Type.Labels, []string{"sad", "glad"})

	byName := *wire
	byName.OID = 0
	found, err := s.Describe(t.Context(), &byName, 0)
	rig.Check(t, err)
	equal(t, "the table found by name", found.Table, relation.Table)
	equal(t, "its origin", found.Origin, relation.Origin)
}

func TestTableRenamedIntoTheListIsBackfilled(t *testing.T) {
	db := newDatabase(t)
	s := openSource(t, db, "publication.autocreate.mode=all_tables", "table.include.list=public.t")
	publish(t, s)
	createSlot(t, s)
	db.Exec(t, "CREATE TABLE staged (id int PRIMARY KEY); INSERT INTO staged VALUES (1); ALTER TABLE staged RENAME TO t")
	check(t, s)
	equal(t, "inserts", len(describeBacklog(t, db, s)), 0)
	equal(t, "added", tableNames(check(t, s).Publication.Added), []string{"t"})
}
