package records

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const deferrable = `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int); ALTER TABLE t REPLICA IDENTITY FULL;`

// expectUpserted applies a table's new records to rows by key, and compares the result with the table.
func (f *feed) expectUpserted(table string, rows map[string]string) {
	f.t.Helper()
	for _, record := range f.drain(table) {
		switch event := rig.Decode(f.t, record); {
		case event.Op == "t":
			clear(rows)
		case event.After == nil:
			delete(rows, string(record.Key))
		default:
			rows[string(record.Key)] = fmt.Sprint(event.After["id"], " ", event.After["v"])
		}
	}
	want := rig.Column[string](f.t, f.db, "SELECT id || ' ' || v FROM "+table)
	f.compare(table, slices.Sorted(slices.Values(want)), slices.Sorted(maps.Values(rows)))
}

func TestAShiftOfADeferrableKeyKeepsEveryRow(t *testing.T) {
	f := start(t, deferrable+`INSERT INTO t VALUES (1, 10), (2, 20)`)
	f.drain("t")
	f.run(`UPDATE t SET id = id + 1`)
	var got []string
	for _, record := range f.drain("t") {
		line := summarize(t, record)
		for _, header := range record.Headers {
			if name, _ := strings.CutPrefix(header.Key, "__debezium."); strings.HasSuffix(name, "key") {
				line += " " + name + "=" + strings.ReplaceAll(string(header.Value), `"`, "")
			}
		}
		got = append(got, line)
	}
	f.compare("t", []string{
		"{id:1} d {id:1,v:10} newkey={id:2}", "{id:1} tombstone newkey={id:2}",
		"{id:2} d {id:2,v:20} newkey={id:3}", "{id:2} tombstone newkey={id:3}",
		"{id:2} c {id:2,v:10} oldkey={id:1}", "{id:3} c {id:3,v:20} oldkey={id:2}",
	}, got)

	// A row that comes and goes keeps its events, unless they would take an older row with them.
	f.run(`INSERT INTO t VALUES (9, 1); UPDATE t SET v = 2 WHERE id = 9; DELETE FROM t WHERE id = 9`,
		`SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (2, 0); DELETE FROM t WHERE v = 0`)
	f.expect("t", "{id:9} c {id:9,v:1}", "{id:9} u {id:9,v:2}", "{id:9} d {id:9,v:2}", "{id:9} tombstone")
}

func TestARowThatComesAndGoesLeavesAnOlderOneWithANullKey(t *testing.T) {
	f := start(t, `CREATE TABLE t (id int UNIQUE DEFERRABLE, v int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (NULL, 1)`,
		settings{"message.key.columns": "public.t:id"})
	f.run(`INSERT INTO t VALUES (NULL, 2); DELETE FROM t WHERE v = 2`)
	f.expect("t", "{id:null} r {id:null,v:1}")
}

// duplicating returns a transaction that duplicates keys for a while.
func duplicating(random *rand.Rand, table string) string {
	statements := []string{"SET CONSTRAINTS ALL DEFERRED"}
	for range 1 + random.IntN(5) {
		a, b := random.IntN(8), random.IntN(8)
		statements = append(statements, []string{
			fmt.Sprintf("UPDATE $t SET id = id + 1 WHERE id BETWEEN %d AND 8", a),
			fmt.Sprintf("UPDATE $t SET id = id - 1 WHERE id > %d", a),
			fmt.Sprintf("UPDATE $t SET id = %d - id WHERE id IN (%d, %d)", a+b, a, b),
			fmt.Sprintf("UPDATE $t SET v = v + 1 WHERE id = %d", a),
			fmt.Sprintf("INSERT INTO $t VALUES (%d, %d), (%d, 0)", a, b, b),
			fmt.Sprintf("INSERT INTO $t SELECT * FROM $t WHERE id = %d", a),
			fmt.Sprintf("DELETE FROM $t WHERE id = %d AND v %% 2 = %d", a, b%2),
		}[random.IntN(7)])
	}
	keep := []string{"<", ">"}[random.IntN(2)]
	statements = append(statements, "DELETE FROM $t a USING $t b WHERE a.id = b.id AND a.ctid "+keep+" b.ctid")
	return strings.ReplaceAll(strings.Join(statements, ";"), "$t", table)
}

func TestSeededTransactionsThatDuplicateKeys(t *testing.T) {
	tables := []string{"t", "by_unique", "by_setting", "parted"}
	f := start(t, deferrable+`
		CREATE TABLE by_unique (id int NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED, v int); ALTER TABLE by_unique REPLICA IDENTITY FULL;
		CREATE TABLE by_setting (id int UNIQUE DEFERRABLE, v int); ALTER TABLE by_setting REPLICA IDENTITY FULL;
		CREATE TABLE parted (id int PRIMARY KEY DEFERRABLE, v int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (4); ALTER TABLE low REPLICA IDENTITY FULL;
		CREATE TABLE high PARTITION OF parted DEFAULT; ALTER TABLE high REPLICA IDENTITY FULL`,
		settings{"table.include.list": "public." + strings.Join(tables, ",public."), "message.key.columns": "public.by_setting:id"})
	random, consumers := rand.New(rand.NewPCG(1, 2)), map[string]map[string]string{}
	for round := range 6 {
		var steps []string
		for range 4 {
			var parts []string
			for _, table := range tables {
				parts = append(parts, duplicating(random, table))
			}
			steps = append(steps, strings.Join(parts, ";"))
		}
		if round%3 == 2 {
			f.behind(steps...)
		} else {
			f.run(steps...)
		}
		for _, table := range tables {
			if consumers[table] == nil {
				consumers[table] = map[string]string{}
			}
			f.expectUpserted(table, consumers[table])
		}
	}
}

func TestDuplicatedKeysAroundMigrations(t *testing.T) {
	f := start(t, deferrable+`INSERT INTO t SELECT n, n FROM generate_series(1, 3) n`)
	consumer := map[string]string{}
	for _, step := range []string{
		`INSERT INTO t VALUES (7, 7); ALTER TABLE t ADD w int; UPDATE t SET v = 8 WHERE id = 7; UPDATE t SET id = id + 1`,
		// These are more than stay in memory.
		`INSERT INTO t VALUES (9, 9); TRUNCATE t; INSERT INTO t SELECT n, n FROM generate_series(1, 12000) n`,
		`UPDATE t SET id = id + 1; DELETE FROM t WHERE id > 9`,
		`UPDATE t SET id = id + 1; SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)`,
		`ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET id = id + 1; ALTER TABLE t ADD PRIMARY KEY (id)`,
	} {
		f.run(step)
		f.expectUpserted("t", consumer)
	}
}
