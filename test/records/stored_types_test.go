package records

import (
	"strings"
	"testing"
)

// The stream names neither a domain's modifier nor the elements of an array of a domain.
func TestTheOffsetKeepsWhatTheStreamDoesNotTellOfAType(t *testing.T) {
	const insert = `INSERT INTO t VALUES ($id, '{6}', 1.5, '{1.5}', '2020-01-02 03:04:05.678', '{{1},{2}}')`
	f := start(t, `CREATE SCHEMA own; CREATE DOMAIN own.whole AS int; CREATE DOMAIN own.price AS numeric(6, 2);
		CREATE DOMAIN own.moment AS timestamp(3); CREATE DOMAIN own.grid AS int[][];
		CREATE TABLE t (id int PRIMARY KEY, a own.whole[], b own.price, c own.price[], d own.moment, e own.grid)`)
	f.run(strings.ReplaceAll(insert, "$id", "1"))
	want := f.lines("t")[0]
	f.behind(strings.ReplaceAll(insert, "$id", "2"), `DROP SCHEMA own CASCADE`)
	record := f.drain("t")[0]
	f.compare("t", []string{strings.ReplaceAll(want, "id:1", "id:2")}, []string{summarize(t, record)})
	wantAll(t, string(record.Value), `"a":[6]`)
}
