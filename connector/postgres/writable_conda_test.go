//go:build conda

package postgres

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestCondaAutosetMindsGeneratedColumns(t *testing.T) {
	const table = "CREATE TABLE a (id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (id * 2) "
	for setup, want := range map[string]string{
		table + "STORED)":  "f",
		table + "VIRTUAL)": "d",
		table + "STORED); CREATE PUBLICATION dbz_publication FOR TABLE a":                                 "d",
		table + "STORED); CREATE PUBLICATION other FOR TABLES IN SCHEMA public":                           "d",
		table + "STORED); CREATE PUBLICATION other FOR TABLE a WITH (publish_generated_columns = stored)": "f",
	} {
		identities, _ := autoset(t, rig.SharedPostgres18(t).NewDatabase(t, setup, "INSERT INTO a VALUES (1)"), "FULL")
		equal(t, setup, identities, want)
	}
}

func TestCondaNotNullThatIsNotValidDoesNotCount(t *testing.T) {
	db := rig.SharedPostgres18(t).NewDatabase(t, `CREATE TABLE a (x int UNIQUE); ALTER TABLE a REPLICA IDENTITY FULL;
		INSERT INTO a VALUES (NULL), (NULL); ALTER TABLE a ADD CONSTRAINT filled NOT NULL x NOT VALID`)
	equal(t, "shape", shape(publish(t, openSource(t, db)).Tables[0].Table), "a(x int4)")
	db.Exec(t, "DELETE FROM a; ALTER TABLE a VALIDATE CONSTRAINT filled")
	equal(t, "shape", shape(publish(t, openSource(t, db)).Tables[0].Table), "a(x int4!) key x")
}

func TestCondaNewColumnListIsToldFromAGap(t *testing.T) {
	db := rig.SharedPostgres18(t).NewDatabase(t, keyedRow+"CREATE PUBLICATION dbz_publication FOR TABLE a (id) WHERE (id IN (1, 2))")
	s := openSource(t, db)
	publish(t, s)
	db.Exec(t, "ALTER PUBLICATION dbz_publication SET TABLE a (id, v) WHERE (id IN (1, 2))")
	_, commit := holdOpen(t, db, "LOCK a")
	wantNotice(t, check(t, s).Notices, "new column list")
	commit()
	db.Exec(t, "ALTER PUBLICATION dbz_publication DROP TABLE a")
	db.Exec(t, "ALTER PUBLICATION dbz_publication ADD TABLE a WHERE (id IN (1, 2))")
	_, err := s.Check(t.Context())
	wantError(t, err, "has lost public.a")
}
