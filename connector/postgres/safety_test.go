package postgres

import (
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const keyedRow = `CREATE TABLE a (id int PRIMARY KEY, code int NOT NULL UNIQUE, v int); INSERT INTO a VALUES (1, 1, 1);`

// autoset starts a connector with a rule for table a, and returns the identities of a's leaves once the application has written.
func autoset(t *testing.T, db *rig.Database, identity string, settings ...string) (identities string, notices []Notice) {
	t.Helper()
	notices = publish(t, openSource(t, db, append(settings, "table.include.list=public.a", "replica.identity.autoset.values=public.a:"+identity)...)).Notices
	db.Exec(t, "UPDATE a SET v = 2; DELETE FROM a")
	return strings.Join(rig.Column[string](t, db, "SELECT relreplident::text FROM pg_class WHERE relname ~ '^a[0-9]?$' AND relkind = 'r' ORDER BY relname"), ""), notices
}

func TestAutosetKeepsUpdateAndDeleteWorking(t *testing.T) {
	const leaves = `CREATE TABLE a (id int PRIMARY KEY, v int) PARTITION BY LIST (id); CREATE TABLE a1 PARTITION OF a FOR VALUES IN (1);
		CREATE TABLE a2 (v int, id int NOT NULL); ALTER TABLE a ATTACH PARTITION a2 FOR VALUES IN (2); INSERT INTO a VALUES (1), (2);`
	for name, test := range map[string]struct{ setup, rule, want, notice string }{
		"own column list":       {keyedRow + "CREATE PUBLICATION dbz_publication FOR TABLE a (id, v)", "FULL", "d", "column list"},
		"another's list":        {keyedRow + "CREATE PUBLICATION other FOR TABLE a (id, code, v)", "FULL", "d", `publication "other"`},
		"list of inserts":       {keyedRow + "CREATE PUBLICATION other FOR TABLE a (id) WITH (publish = 'insert')", "FULL", "f", ""},
		"index outside a list":  {keyedRow + "CREATE PUBLICATION other FOR TABLE a (id, v)", "INDEX a_code_key", "d", "column code"},
		"filter outside index":  {keyedRow + "CREATE PUBLICATION other FOR TABLE a WHERE (id > 0)", "INDEX a_code_key", "d", "row filter"},
		"filter outside key":    {keyedRow + "ALTER TABLE a REPLICA IDENTITY FULL; CREATE PUBLICATION other FOR TABLE a WHERE (v > 0)", "DEFAULT", "f", "row filter"},
		"nothing":               {keyedRow, "NOTHING", "d", "no replica identity"},
		"default without a key": {"CREATE TABLE a (v int); ALTER TABLE a REPLICA IDENTITY FULL; CREATE PUBLICATION other FOR ALL TABLES", "DEFAULT", "f", "no replica identity"},
		"nullable index":        {keyedRow + "CREATE UNIQUE INDEX by_v ON a (v)", "INDEX by_v", "d", "NOT NULL"},
		"list of the root":      {leaves + "CREATE PUBLICATION other FOR TABLE a (id) WITH (publish_via_partition_root)", "FULL", "dd", "column list"},
		"list of one leaf":      {leaves + "CREATE PUBLICATION other FOR TABLE a2 (id)", "FULL", "fd", "public.a2"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			db.NeedMajor(t, 15)
			db.Exec(t, test.setup)
			identities, notices := autoset(t, db, test.rule)
			if equal(t, "identities", identities, test.want); test.notice != "" {
				wantNotice(t, notices, "is not applied", test.notice)
			}
		})
	}
}

func TestAllTablesNamesTheOtherTablesThatItHarms(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE TABLE bare (v int)")
	_, findings := Inspect(t.Context(), configure(t, db, "publication.autocreate.mode=all_tables", "table.include.list=public.a"))
	wantNotice(t, findings.Notices, "public.bare is not captured", "will refuse UPDATE")
}

func TestScriptThatGivesUpHalfWayKeepsDeleteWorking(t *testing.T) {
	db := newDatabase(t, "CREATE UNLOGGED TABLE a (v int); CREATE PUBLICATION other FOR ALL TABLES")
	_, findings := Inspect(t.Context(), configure(t, db))
	wantNotice(t, findings.Notices, "REPLICA IDENTITY FULL;`, and then run", "SET LOGGED")
	first, _, _ := strings.Cut(findings.Script, "COMMIT;")
	db.Exec(t, first+"COMMIT")
	equal(t, "logged", rig.Scalar[bool](t, db, "SELECT relpersistence = 'p' FROM pg_class WHERE relname = 'a'"), true)
	db.Exec(t, "DELETE FROM a")
}

func TestKeyIsUniqueAndInsideTheIdentity(t *testing.T) {
	const full = "; ALTER TABLE a REPLICA IDENTITY FULL"
	const parent = `CREATE TABLE a (id int PRIMARY KEY, x int NOT NULL) PARTITION BY LIST (id); CREATE TABLE a1 PARTITION OF a FOR VALUES IN (1);`
	for name, test := range map[string]struct{ setup, key, debezium, notice string }{
		"partial":           {"CREATE TABLE a (x int NOT NULL); CREATE UNIQUE INDEX ON a (x) WHERE x > 0" + full, "", "x", "is partial"},
		"nullable":          {"CREATE TABLE a (x int UNIQUE)" + full, "", "x", "not declared NOT NULL"},
		"domain":            {"CREATE DOMAIN d AS int NOT NULL; CREATE TABLE a (x d UNIQUE)" + full, "", "x", "not declared NOT NULL"},
		"a later index":     {"CREATE TABLE a (x int UNIQUE, y int NOT NULL UNIQUE)" + full, "y", "x", ""},
		"the identity's":    {"CREATE TABLE a (x int NOT NULL UNIQUE, y int NOT NULL UNIQUE); ALTER TABLE a REPLICA IDENTITY USING INDEX a_y_key", "y", "x", ""},
		"primary outside":   {keyedRow + "ALTER TABLE a REPLICA IDENTITY USING INDEX a_code_key", "code", "id", ""},
		"primary inside":    {keyedRow + "CREATE UNIQUE INDEX wide ON a (code, id); ALTER TABLE a REPLICA IDENTITY USING INDEX wide", "id", "id", ""},
		"only deferrable":   {"CREATE TABLE a (x int NOT NULL UNIQUE DEFERRABLE)" + full, "x", "x", ""},
		"not deferrable":    {"CREATE TABLE a (x int NOT NULL UNIQUE DEFERRABLE, y int NOT NULL UNIQUE)" + full, "y", "x", ""},
		"leaf without it":   {parent + "CREATE UNIQUE INDEX by_x ON a1 (x); ALTER TABLE a1 REPLICA IDENTITY USING INDEX by_x", "", "id", "identity of a partition"},
		"leaf with it":      {parent + "ALTER TABLE a1 REPLICA IDENTITY FULL", "id", "id", ""},
		"no index":          {"CREATE TABLE a (x int)" + full, "", "", "no unique index"},
		"a generated index": {"CREATE TABLE a (y int NOT NULL UNIQUE, x int NOT NULL UNIQUE GENERATED ALWAYS AS (y) STORED)" + full, "y", "?", ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, test.setup)
			keyOf := func(tables []Captured) string {
				_, key, _ := strings.Cut(shape(tables[0].Table), " key ")
				return key
			}
			publication := publish(t, openSource(t, db, "table.include.list=public.a"))
			if equal(t, "key", keyOf(publication.Tables), test.key); test.notice != "" {
				wantNotice(t, publication.Notices, "public.a have no key", test.notice)
			}
			if test.debezium != "?" {
				equal(t, "Debezium's key", keyOf(publish(t, openSource(t, db, "table.include.list=public.a", "defaults=debezium")).Tables), test.debezium)
			}
		})
	}
}

func TestKeyAndColumnListOfLaterReleases(t *testing.T) {
	db := newDatabase(t, keyedRow)
	db.NeedMajor(t, 15)
	db.Exec(t, `CREATE TABLE b (x int UNIQUE NULLS NOT DISTINCT); CREATE PUBLICATION dbz_publication FOR TABLE a (v), b WITH (publish = 'insert')`)
	publication := publish(t, openSource(t, db, "skipped.operations=u,d,t"))
	wantNotice(t, publication.Notices, "public.a have no key", "does not send all columns")
	equal(t, "shape", shape(publication.Tables[1].Table), "b(x int4) key x")
}

func TestPolicyThatShowsEveryRowIsAccepted(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE PUBLICATION dbz_publication FOR TABLE a; ALTER TABLE a ENABLE ROW LEVEL SECURITY")
	name, role := newRole(t, db, "REPLICATION")
	group, _ := newRole(t, db, "")
	db.Exec(t, "GRANT SELECT ON a TO "+name+"; GRANT "+group+" TO "+name)
	for policies, accepted := range map[string]bool{
		"USING (true)": true, "FOR SELECT TO " + group + " USING (true)|USING (id > 1)": true,
		"USING (true)|AS RESTRICTIVE USING (true)|AS RESTRICTIVE FOR UPDATE USING (false)|AS RESTRICTIVE TO postgres USING (false)": true,
		"USING (id > 1)": false, "USING (false)": false, "USING (NULL)": false, "TO postgres USING (true)": false, "FOR UPDATE USING (true)": false,
		"AS RESTRICTIVE USING (true)": false, "WITH CHECK (true)": false, "USING (true)|AS RESTRICTIVE USING (id > 1)": false,
	} {
		var drop string
		for policy := range strings.SplitSeq(policies, "|") {
			id := rig.Unique("policy")
			db.Exec(t, "CREATE POLICY "+id+" ON a "+policy)
			drop += "DROP POLICY " + id + " ON a;"
		}
		equal(t, policies, preflight(t, db, append(role, "table.include.list=public.a")...) == nil, accepted)
		db.Exec(t, drop)
	}
}

func TestChildrenThatAreNotCapturedAreNamed(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE TABLE child (PRIMARY KEY (id)) INHERITS (a); CREATE TABLE grandchild () INHERITS (child)")
	wantNotice(t, publish(t, openSource(t, db, "table.include.list=public.a")).Notices, "public.a has rows in", "(public.child, public.grandchild)")
	wantNotice(t, publish(t, openSource(t, db)).Notices, "public.a has rows in", "(public.grandchild)")
}
