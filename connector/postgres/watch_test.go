package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const partitioned = `CREATE TABLE m (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
	CREATE TABLE m1 PARTITION OF m FOR VALUES FROM (0) TO (10);
	CREATE TABLE m2 (v text, id int NOT NULL); ALTER TABLE m ATTACH PARTITION m2 FOR VALUES FROM (10) TO (20);`

func TestCheckPublishesNewTablesOnceTheirWritersEnd(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE SCHEMA staging; CREATE TABLE staging.c (id int PRIMARY KEY)")
	s := openSource(t, db, "schema.include.list=public")
	first := publish(t, s)
	db.Exec(t, "INSERT INTO a VALUES (1); ANALYZE; CREATE TEMP TABLE scratch (id int PRIMARY KEY)")
	if report := check(t, s); report.Publication != nil || len(report.Notices) > 0 {
		t.Fatalf("nothing changed, and the report is %+v", report)
	}

	db.Exec(t, "ALTER TABLE staging.c SET SCHEMA public")
	writer, bystander := db.Connect(t), db.Connect(t)
	_, err := writer.Exec(t.Context(), "BEGIN; SAVEPOINT s; INSERT INTO c VALUES (1)")
	rig.Check(t, err)
	_, err = bystander.Exec(t.Context(), "BEGIN; INSERT INTO b VALUES (1)")
	rig.Check(t, err)
	for range 2 {
		report := check(t, s)
		wantNotice(t, report.Notices, "backfill of public.c waits", fmt.Sprint("pid ", writer.PgConn().PID()))
		if report.Publication != nil {
			equal(t, "tables while it waits", tableNames(report.Publication.Tables), []string{"a", "b"})
		}
	}
	equal(t, "published", published(t, db), []string{"a", "b", "c"})
	restarted := resume(t, db, first.Mark, "schema.include.list=public")
	equal(t, "added after a restart", tableNames(publish(t, restarted).Added), nil)

	_, err = writer.Exec(t.Context(), "COMMIT")
	rig.Check(t, err)
	for _, source := range []*Source{s, restarted} {
		report := check(t, source)
		equal(t, "added", tableNames(report.Publication.Added), []string{"c"})
		equal(t, "notices", report.Notices, nil)
	}
}

func TestLockedNewTableDoesNotStopTheOthers(t *testing.T) {
	db := newDatabase(t, twoTables)
	s := openSource(t, db)
	publish(t, s)
	db.Exec(t, "CREATE TABLE c (id int PRIMARY KEY); INSERT INTO c VALUES (1)")
	locker := db.Connect(t)
	_, err := locker.Exec(t.Context(), "BEGIN; LOCK a, c")
	rig.Check(t, err)
	wantNotice(t, check(t, s).Notices, "adding public.c to the publication waits", fmt.Sprint("pid ", locker.PgConn().PID()))
	_, err = locker.Exec(t.Context(), "COMMIT")
	rig.Check(t, err)
	equal(t, "added", tableNames(check(t, s).Publication.Added), []string{"c"})
}

func TestRowsThatChangeWithoutEventsAreReported(t *testing.T) {
	for name, test := range map[string]struct{ sql, want string }{
		"default": {"ALTER TABLE a ADD c int NOT NULL DEFAULT 7", "new column public.a.c has a default"},
		"attach":  {"ALTER TABLE m ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)", "partition public.loose was attached to public.m"},
		"detach":  {"ALTER TABLE m DETACH PARTITION m1", "partition public.m1 was detached from public.m"},
		"drop":    {"DROP TABLE m1", "detached from public.m or dropped"},
		"rename":  {"ALTER TABLE a RENAME TO z", "now called public.z"},
		"nothing": {"ALTER TABLE a ADD c int; CREATE TABLE m3 PARTITION OF m FOR VALUES FROM (20) TO (30); INSERT INTO m VALUES (25)", ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, twoTables, partitioned, "CREATE TABLE loose (LIKE m); INSERT INTO loose VALUES (21)")
			const list = "table.include.list=public.[am]"
			running := openSource(t, db, list)
			mark := publish(t, running).Mark
			db.Exec(t, test.sql)
			for _, notices := range [][]Notice{check(t, running).Notices, publish(t, resume(t, db, mark, list)).Notices} {
				if test.want == "" {
					equal(t, "notices", notices, nil)
				} else {
					wantNotice(t, notices, test.want)
				}
			}
		})
	}
}

func TestPartitionsGoToTheirOwnTopicOrTheirParents(t *testing.T) {
	for settings, want := range map[string]string{
		"table.include.list=public.m":                   "m[m1 m2] in [m]",
		"table.include.list=public.m.*":                 "m1[] m2[] in [m1 m2]",
		"table.include.list=public.m1?":                 "m[m2] m1[] in [m1 m2]",
		"table.exclude.list=public.m1":                  "m2[] in [m2]",
		"publish.via.partition.root=true":               "m[m1 m2] in [m]",
		"table.include.list=public.m defaults=debezium": "m[m1 m2] in []",
	} {
		db := newDatabase(t, partitioned, "INSERT INTO m VALUES (1), (11)")
		var got []string
		for _, table := range publish(t, openSource(t, db, strings.Fields(settings)...)).Tables {
			var leaves []string
			for _, leaf := range table.Leaves {
				leaves = append(leaves, leaf.ID.Name)
			}
			got = append(got, fmt.Sprint(table.Table.ID.Name, leaves))
			if table.RowFilter != "" {
				equal(t, "rows of the parent", rig.Column[int](t, db, "SELECT id FROM m WHERE "+table.RowFilter), []int{11})
			}
		}
		equal(t, settings, fmt.Sprint(strings.Join(got, " "), " in ", published(t, db)), want)
	}
}

func TestNewPartitionOfAKeylessParentStaysWritable(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE log (id int) PARTITION BY LIST (id); CREATE TABLE log1 PARTITION OF log FOR VALUES IN (1)`)
	s := openSource(t, db, "table.include.list=public.log", "replica.identity.autoset.values=public.log:FULL")
	publish(t, s)
	db.Exec(t, "CREATE TABLE log2 PARTITION OF log FOR VALUES IN (2); INSERT INTO log VALUES (2); UPDATE log SET id = 2")
	wantNotice(t, check(t, s).Notices, "partition public.log2", "backfill")
	equal(t, "published", published(t, db), []string{"log1", "log2"})
	db.Exec(t, "DELETE FROM log")
}

func TestPartitionWithALesserIdentityIsReported(t *testing.T) {
	db := newDatabase(t, partitioned, "ALTER TABLE m REPLICA IDENTITY FULL")
	wantNotice(t, publish(t, openSource(t, db, "table.include.list=public.m")).Notices, "partition public.m1 does not have the replica identity")
}

func TestMaskOfAParentCannotBeBypassedByItsPartitions(t *testing.T) {
	db := newDatabase(t, partitioned)
	_, err := openSource(t, db, "column.mask.with.3.chars=public.m.v").Publish(t.Context())
	wantError(t, err, "public.m.v is masked", "public.m1.v")
	_, err = openSource(t, db, "table.include.list=public.m", `column.exclude.list=public.m\d.v`).Publish(t.Context())
	wantError(t, err, "public.m1.v is masked or excluded")
	publish(t, openSource(t, db, `column.exclude.list=public.m.*\.v`))
}

func TestThousandsOfTables(t *testing.T) {
	const count = 2000
	db := newDatabase(t)
	db.Exec(t, fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP
		EXECUTE format('CREATE TABLE t%%s (id int, n int DEFAULT 1); ALTER TABLE t%%1$s REPLICA IDENTITY FULL', i); COMMIT; END LOOP; END $$`, count))
	publication := publish(t, openSource(t, db))
	equal(t, "tables", len(publication.Tables), count)
	if len(publication.Mark) > 1000 {
		t.Errorf("the mark takes %d bytes of every offset", len(publication.Mark))
	}
	equal(t, "mark", publish(t, resume(t, db, publication.Mark)).Mark, publication.Mark)
}
