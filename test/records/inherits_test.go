package records

import (
	"fmt"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const people = `
	CREATE TABLE people (id int NOT NULL, ssn text, email text, card text);
	CREATE TABLE staff (PRIMARY KEY (id)) INHERITS (people);
	CREATE TABLE bosses (PRIMARY KEY (id)) INHERITS (staff);
	INSERT INTO bosses VALUES (1, 'secret', 'a', '4111');`

// hidePeople names only the columns of the root, which is not captured.
var hidePeople = settings{
	"table.exclude.list": "public.people", "column.mask.with.2.chars": "public.people.ssn",
	"column.mask.hash.v2.MD5.with.salt.s": "public.people.email", "column.exclude.list": "public.people.card",
}

func (f *feed) hiddenPerson(op string, id int) string {
	return fmt.Sprintf("{id:%d} %s {id:%[1]d,ssn:**,email:%[3]s}", id, op, rig.Scalar[string](f.t, f.db, `SELECT md5('sa')`))
}

func TestChildrenInheritHidingRules(t *testing.T) {
	f := start(t, people+`CREATE PUBLICATION everything FOR ALL TABLES; CREATE TABLE lone (LIKE people, PRIMARY KEY (id))`,
		hidePeople, settings{"publication.name": "everything"})
	f.run(`INSERT INTO bosses VALUES (2, 'secret', 'a', '4111')`)
	f.expect("bosses", f.hiddenPerson("r", 1), f.hiddenPerson("c", 2))

	f.run(`CREATE TABLE mid () INHERITS (people); CREATE TABLE temps (PRIMARY KEY (id)) INHERITS (mid); INSERT INTO temps VALUES (3, 'secret', 'a', '4111')`)
	f.expect("temps", f.hiddenPerson("c", 3))

	f.run(`INSERT INTO lone VALUES (4, 'open', 'a', '1')`, `ALTER TABLE lone INHERIT people; INSERT INTO lone VALUES (5, 'secret', 'a', '4111')`)
	lines := f.lines("lone")
	f.compare("lone", []string{f.hiddenPerson("c", 5)}, lines[len(lines)-1:])
}

func TestTheLastChangesOfADroppedChildStayHidden(t *testing.T) {
	f := start(t, people, hidePeople)
	f.drain("bosses")
	f.behind(`INSERT INTO bosses VALUES (2, 'secret', 'a', '4111')`, `DROP TABLE bosses`)
	f.expect("bosses", f.hiddenPerson("c", 2))
}

func TestNoInheritDoesNotUnmask(t *testing.T) {
	f := start(t, people, hidePeople)
	f.drain("bosses")
	wantAll(t, f.try(`ALTER TABLE bosses NO INHERIT staff; INSERT INTO bosses VALUES (2, 'secret', 'a', '4111')`), "public.people.ssn as public.bosses.ssn")
	f.expect("bosses")
	f.reconfigure(hidePeople, settings{
		"column.mask.with.2.chars": "public.(people|bosses).ssn", "column.exclude.list": "public.(people|bosses).card",
		"column.mask.hash.v2.MD5.with.salt.s": "public.(people|bosses).email",
	})
	f.expect("bosses", f.hiddenPerson("c", 2))
}

func TestAChildsRowsAreNotPublishedAsItsParents(t *testing.T) {
	f := start(t, people, settings{"column.mask.with.2.chars": "public.bosses.ssn"})
	f.run(`UPDATE staff SET card = NULL`)
	f.expect("staff")
	f.expect("bosses", "{id:1} r {id:1,ssn:**,email:a,card:4111}", "{id:1} u {id:1,ssn:**,email:a,card:null}")
}

func TestAnInheritedHiddenColumnIsNoChunkKey(t *testing.T) {
	f := prepare(t, people+`ALTER TABLE people ALTER ssn SET NOT NULL; ALTER TABLE bosses REPLICA IDENTITY FULL`)
	wantAll(t, f.refusal(hidePeople, settings{"table.exclude.list": "public.(people|staff)", "scan.incremental.snapshot.chunk.key-column": "ssn"}), "ssn", "masked")
}
