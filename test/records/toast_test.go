package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// toastLength is the length of long(letter), which a column with external storage keeps out of line.
const toastLength = 3000

const documents = `
	CREATE FUNCTION long(letter text) RETURNS text LANGUAGE sql AS 'SELECT repeat(letter, 3000)';
	CREATE TABLE t (id int PRIMARY KEY, n int, body text);
	ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
	INSERT INTO t VALUES (1, 0, long('a'));`

func TestUnchangedToastIsReadAgain(t *testing.T) {
	f := start(t, documents)
	f.run(`UPDATE t SET n = 1`)
	f.run(`UPDATE t SET id = 2`)
	f.run(`UPDATE t SET body = long('b')`)
	f.expect("t",
		"{id:1} r {id:1,n:0,body:a+}",
		"{id:1} u {id:1,n:1,body:a+} reread=[body]",
		"{id:1} d {id:1,n:null,body:null}",
		"{id:1} tombstone",
		"{id:2} c {id:2,n:1,body:a+} reread=[body]",
		"{id:2} u {id:2,n:1,body:b+}")
}

func TestUnchangedToastComesFromTheOldRow(t *testing.T) {
	f := start(t, documents+`ALTER TABLE t REPLICA IDENTITY FULL`)
	f.behind(`UPDATE t SET n = 1`, `UPDATE t SET body = long('b')`)
	f.expect("t", "{id:1} r {id:1,n:0,body:a+}", "{id:1} u {id:1,n:1,body:a+}", "{id:1} u {id:1,n:1,body:b+}")
}

func TestALateRereadIsNewerOrThePlaceholder(t *testing.T) {
	f := start(t, documents+`INSERT INTO t VALUES (2, 0, long('a'))`)
	f.drain("t")
	f.behind(`UPDATE t SET n = 1 WHERE id = 1`, `UPDATE t SET n = 1 WHERE id = 2`,
		`UPDATE t SET body = long('b') WHERE id = 1`, `DELETE FROM t WHERE id = 2`)
	f.expect("t",
		"{id:1} u {id:1,n:1,body:b+} reread=[body]",
		"{id:2} u {id:2,n:1,body:__debezium_unavailable_value} unavailable=[body]",
		"{id:1} u {id:1,n:1,body:b+}",
		"{id:2} d {id:2,n:null,body:null}",
		"{id:2} tombstone")
}

// The row lives on under another key, where its last record must hold the value.
func TestUnchangedToastSurvivesKeyChanges(t *testing.T) {
	f := start(t, documents)
	f.behind(`UPDATE t SET n = 1`, `UPDATE t SET id = 2`, `UPDATE t SET id = 3`)
	lines := f.lines("t")
	f.compare("t", []string{"{id:3} c {id:3,n:1,body:a+} reread=[body]"}, lines[len(lines)-1:])
}

func TestUnchangedToastOfEveryKind(t *testing.T) {
	f := start(t, `
		CREATE EXTENSION hstore;
		CREATE TABLE t (id text PRIMARY KEY, n int, doc jsonb, raw bytea, numbers float8[] NOT NULL, pairs hstore, big numeric, bits varbit);
		ALTER TABLE t ALTER id SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL,
			ALTER pairs SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL, ALTER bits SET STORAGE EXTERNAL;
		INSERT INTO t SELECT repeat('k', 2400), 0, jsonb_build_object('k', long), long::bytea, array_fill(1.5, '{500}'), hstore('k', long),
			repeat('7', 9000)::numeric, repeat('10', 15000)::varbit FROM repeat('a', 3000) long`)
	copied := f.lines("t")[0]
	f.run(`UPDATE t SET n = 1`)
	f.expect("t", strings.NewReplacer(" r ", " u ", "n:0", "n:1").Replace(copied)+" reread=[doc,raw,numbers,pairs,big,bits]")

	f.behind(`UPDATE t SET n = 2`, `DELETE FROM t`)
	wantAll(t, f.lines("t")[0], "n:2,doc:__debezium_unavailable_value", "numbers:null", "unavailable=[doc,raw,numbers,pairs,big,bits]")
}

func TestManyRereadsKeepTheirOrder(t *testing.T) {
	const rows = 1000
	f := start(t, documents+fmt.Sprintf(`INSERT INTO t SELECT n, 0, long('a') || n FROM generate_series(2, %d) n; UPDATE t SET body = long('a') || 1 WHERE id = 1`, rows))
	f.drain("t")
	f.run(fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP UPDATE t SET n = i WHERE id = i; INSERT INTO t VALUES (-i); END LOOP; END $$`, rows))
	var want []string
	for i := 1; i <= rows; i++ {
		want = append(want, fmt.Sprintf("{id:%d} u {id:%[1]d,n:%[1]d,body:a+%[1]d} reread=[body]", i), fmt.Sprintf("{id:%d} c {id:%[1]d,n:null,body:null}", -i))
	}
	f.expect("t", want...)
}

func TestRereadValuesAreStillHidden(t *testing.T) {
	f := start(t, documents+`
		ALTER TABLE t ADD masked text, ADD excluded text, ALTER masked SET STORAGE EXTERNAL, ALTER excluded SET STORAGE EXTERNAL;
		UPDATE t SET masked = long('b'), excluded = long('c')`,
		settings{"column.mask.hash.v2.MD5.with.salt.s": ".*body", "column.mask.with.2.chars": ".*masked", "column.exclude.list": ".*excluded"})
	f.run(`UPDATE t SET n = 1`)
	digest := rig.Scalar[string](t, f.db, `SELECT md5('s' || body) FROM t`)
	f.expect("t", "{id:1} r {id:1,n:0,body:"+digest+",masked:**}", "{id:1} u {id:1,n:1,body:"+digest+",masked:**} reread=[body]")
}
