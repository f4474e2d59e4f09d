package records

import (
	"strings"
	"testing"
)

func TestAValueOutlivesItsType(t *testing.T) {
	const (
		types = `CREATE EXTENSION hstore; CREATE DOMAIN whole AS int; CREATE DOMAIN nested AS whole; CREATE DOMAIN wholes AS int[];
			CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE kept AS ENUM ('on'); CREATE DOMAIN over_kept AS kept;
			CREATE TABLE t (id int PRIMARY KEY, a whole, b nested, c wholes, d mood, e mood[], f hstore, g hstore[], h over_kept, i whole[]);`
		insert = `INSERT INTO t VALUES ($id, 6, 7, '{8}', 'calm', '{calm}', 'k=>v', '{k=>v}', 'on', '{9}')`
	)
	f := start(t, types)
	f.run(strings.ReplaceAll(insert, "$id", "1"))
	want := f.lines("t")[0]
	wantAll(t, want, "a:6,b:7,c:[8],d:calm,e:[calm]")
	f.behind(strings.ReplaceAll(insert, "$id", "2"), `DROP EXTENSION hstore CASCADE; DROP DOMAIN whole, wholes, over_kept CASCADE; DROP TYPE mood CASCADE`)
	record := f.drain("t")[0]
	f.compare("t", []string{strings.ReplaceAll(want, "id:1", "id:2")}, []string{summarize(t, record)})
	wantAll(t, string(record.Value), `"a":6,"b":7,"c":[8]`, `"i":[9]`)
}
