package postgres

import (
	"errors"
	"fmt"
	"testing"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/test/rig"
)

const twoTables = `CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY);`

func TestPublicationHoldsOnlyCapturedTablesAndOnlyGrows(t *testing.T) {
	db := newDatabase(t, twoTables, `CREATE TABLE c (id int PRIMARY KEY); CREATE TABLE child () INHERITS (a)`)
	first := publish(t, openSource(t, db, "table.include.list=public.b,public.a"))
	equal(t, "tables", tableNames(first.Tables), []string{"b", "a"})
	equal(t, "added", tableNames(first.Added), nil)
	equal(t, "published", published(t, db), []string{"a", "b"})

	second := publish(t, resume(t, db, first.Mark, "table.include.list=public.a,public.c"))
	equal(t, "added", tableNames(second.Added), []string{"c"})
	equal(t, "published", published(t, db), []string{"a", "b", "c"})

	third := publish(t, resume(t, db, second.Mark, "table.include.list=public.[abc]"))
	equal(t, "a table that is listed again", tableNames(third.Added), []string{"b"})
}

func TestColumnsAreDescribedFromTheCatalog(t *testing.T) {
	db := newDatabase(t, `CREATE TYPE mood AS ENUM ('sad', 'glad'); ALTER TYPE mood ADD VALUE 'so-so' BEFORE 'glad';
		CREATE DOMAIN code AS varchar(5) NOT NULL; CREATE TYPE unused AS ENUM ();
		CREATE TABLE "q""t" (gone int, n serial, "select" numeric(6,2) DEFAULT 1.5, moods mood[][], c code, price money, p point,
			g int GENERATED ALWAYS AS (n * 2) STORED, UNIQUE (n) INCLUDE (price));
		ALTER TABLE "q""t" DROP gone, DROP g, REPLICA IDENTITY FULL; COMMENT ON COLUMN "q""t".n IS 'counts'`)
	s := openSource(t, db)
	captured := publish(t, s).Tables[0]
	equal(t, "shape", shape(captured.Table), `q"t(n int4!, select numeric, moods _mood, c code, price money, p point) key n`)
	c := captured.Table.Columns
	equal(t, "details", fmt.Sprint(c[0].Serial, c[0].Comment, " ", c[1].Default, " ", c[1].Modifier, c[2].Dimensions, c[2].Type.Element.Labels,
		c[3].Type.Base.Name, c[3].Type.BaseModifier, c[4].Type.MoneyScale, c[5].Type.Kind == schema.KindBase),
		"truecounts 1.5 393222 2 [sad so-so glad]varchar9 2 true")
	again, err := s.Current(t.Context(), []uint32{captured.Table.OID})
	rig.Check(t, err)
	equal(t, "the table read alone", again, []Captured{captured})
	for _, known := range s.types.known {
		if known.Name == "unused" {
			t.Error("a type that no column has was loaded")
		}
	}
}

func TestTableWithoutIdentityIsNeverPublished(t *testing.T) {
	db := newDatabase(t, twoTables, `CREATE TABLE bare (v int); CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
		CREATE TABLE none (id int PRIMARY KEY); ALTER TABLE none REPLICA IDENTITY NOTHING; CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY)`)
	_, err := openSource(t, db, `table.include.list=public.a,public\.bare`).Publish(t.Context())
	wantError(t, err, "public.bare has no replica identity", `ALTER TABLE "public"."bare" REPLICA IDENTITY FULL`)
	equal(t, "publications after a refusal", rig.Scalar[int](t, db, "SELECT count(*) FROM pg_publication"), 0)

	s := openSource(t, db)
	publication := publish(t, s)
	equal(t, "published", published(t, db), []string{"a", "b"})
	db.Exec(t, "UPDATE bare SET v = 1; DELETE FROM late; DELETE FROM none")
	wantNotice(t, publication.Notices[:1], "2 of 6 captured")
	for _, notice := range publication.Notices[1:] {
		equal(t, notice.Message, notice.LeftOut, true)
		runFixes(t, db, notice.Message)
	}
	report := check(t, s)
	equal(t, "added after the fixes", tableNames(report.Publication.Added), []string{"bare", "late", "none", "scratch"})
	wantNotice(t, report.Notices, "public.bare have no key")
	equal(t, "notices", len(report.Notices), 1)
}

func TestAppendOnlyTableNeedsNoIdentity(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE outbox (v int)`)
	publish(t, openSource(t, db, "table.include.list=public.outbox", "skipped.operations=u,d"))
	equal(t, "published", published(t, db), []string{"outbox"})
	db.Exec(t, "DELETE FROM outbox")
	_, err := openSource(t, db).Publish(t.Context())
	wantError(t, err, "does not send updates, deletes")
}

func TestExistingPublicationIsChecked(t *testing.T) {
	db := newDatabase(t, twoTables, `CREATE PUBLICATION dbz_publication FOR TABLE a`)
	for _, mode := range []string{"disabled", "no_tables"} {
		publication := publish(t, openSource(t, db, "publication.autocreate.mode="+mode))
		equal(t, mode, tableNames(publication.Tables), []string{"a"})
		wantNotice(t, publication.Notices, "public.b is left out", `ADD TABLE ONLY "public"."b"`)
	}
	_, role := newRole(t, db, "REPLICATION")
	wantNotice(t, publish(t, openSource(t, db, role...)).Notices, "public.b is left out", "does not own")
	_, err := openSource(t, db, append(role, "table.include.list=public.b")...).Publish(t.Context())
	wantError(t, err, "public.b is not in publication")

	equal(t, "added to Debezium's publication", tableNames(publish(t, resume(t, db, "")).Added), []string{"b"})
	_, err = openSource(t, db, "publication.autocreate.mode=disabled", "publication.name=Other").Publish(t.Context())
	wantError(t, err, `CREATE PUBLICATION "other" FOR TABLE ONLY "public"."a", ONLY "public"."b"`)
}

func TestAllTablesIsHonoured(t *testing.T) {
	db := newDatabase(t, twoTables, `CREATE TABLE bare (v int)`)
	s := openSource(t, db, "publication.autocreate.mode=all_tables")
	publication := publish(t, s)
	equal(t, "tables", tableNames(publication.Tables), []string{"a", "b", "bare"})
	wantNotice(t, publication.Notices, "public.bare", "refuses its UPDATE")

	db.Exec(t, "CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)")
	grown := check(t, s).Publication
	equal(t, "tables", tableNames(grown.Tables), []string{"a", "b", "bare", "fresh"})
	equal(t, "backfills of a table that the stream has whole", tableNames(grown.Added), nil)
}

func TestRowFilterAndColumnListShapeTheCopy(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE a (id int PRIMARY KEY, secret text, v text)`)
	db.NeedMajor(t, 15)
	db.Exec(t, `CREATE PUBLICATION dbz_publication FOR TABLE a (id, v) WHERE (id > 10)`)
	captured := publish(t, openSource(t, db)).Tables[0]
	equal(t, "shape", shape(captured.Table), "a(id int4!, v text) key id")
	equal(t, "filter", captured.RowFilter, "(id > 10)")
}

func TestGeneratedColumnsFollowTheStream(t *testing.T) {
	db := newDatabase(t, `CREATE TABLE a (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED); ALTER TABLE a REPLICA IDENTITY FULL`)
	s := openSource(t, db)
	publication := publish(t, s)
	db.Exec(t, "INSERT INTO a VALUES (1); UPDATE a SET id = 2")
	if s.Server().Version < version18 {
		equal(t, "shape", shape(publication.Tables[0].Table), "a(id int4!) key id")
		wantNotice(t, publication.Notices, "generated column public.a.g")
		return
	}
	equal(t, "shape", shape(publication.Tables[0].Table), "a(id int4!, g int4) key id")
	db.Exec(t, `CREATE TABLE virtual (id int, g int GENERATED ALWAYS AS (id * 2) VIRTUAL); ALTER TABLE virtual REPLICA IDENTITY FULL`)
	wantNotice(t, check(t, s).Notices, "public.virtual is left out")
	db.Exec(t, "INSERT INTO virtual VALUES (1); UPDATE virtual SET id = 2")
}

func TestLostPublicationIsAGap(t *testing.T) {
	for name, test := range map[string]struct{ sql, want string }{
		"dropped":         {"DROP PUBLICATION dbz_publication", "is gone"},
		"made again":      {"DROP PUBLICATION dbz_publication; CREATE PUBLICATION dbz_publication FOR TABLE a, b", "was dropped"},
		"table removed":   {"ALTER PUBLICATION dbz_publication DROP TABLE b", "has lost public.b"},
		"table put back ": {"ALTER PUBLICATION dbz_publication DROP TABLE b; ALTER PUBLICATION dbz_publication ADD TABLE b", "has lost public.b"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, twoTables)
			running := openSource(t, db)
			mark := publish(t, running).Mark
			db.Exec(t, test.sql)
			_, whileRunning := running.Check(t.Context())
			_, atStart := resume(t, db, mark).Publish(t.Context())
			for _, err := range []error{whileRunning, atStart} {
				wantError(t, err, test.want, "when_needed")
				if _, gap := errors.AsType[*GapError](err); !gap || Retriable(err) {
					t.Errorf("%v is no lasting gap", err)
				}
			}
			if name == "table removed" {
				equal(t, "added", tableNames(publish(t, resume(t, db, mark, "offset.mismatch.strategy=trust_slot")).Added), []string{"b"})
			}
		})
	}
}

func TestAutosetNeverMakesTheApplicationWait(t *testing.T) {
	db := newDatabase(t, twoTables, `CREATE TABLE bare (v int NOT NULL); CREATE UNIQUE INDEX by_v ON bare (v)`)
	s := openSource(t, db, "replica.identity.autoset.values=public.a:FULL, public.bare:INDEX by_v, public.b:INDEX absent")
	reader, application := db.Connect(t), db.Connect(t)
	_, err := reader.Exec(t.Context(), "BEGIN; SELECT FROM a")
	rig.Check(t, err)
	first := publish(t, s)
	equal(t, "tables while a is read", tableNames(first.Tables), []string{"b", "bare"})
	wantNotice(t, first.Notices, "replica identity of public.a waits", fmt.Sprint("pid ", reader.PgConn().PID()))
	wantNotice(t, first.Notices, "index absent")
	for range 20 {
		check(t, s)
		_, err := application.Exec(t.Context(), "BEGIN; LOCK a IN ROW EXCLUSIVE MODE NOWAIT; COMMIT")
		rig.Check(t, err)
	}
	reader.Close(t.Context())
	awaitAdded(t, s, "a")
	equal(t, "identities", rig.Column[string](t, db, "SELECT relreplident::text FROM pg_class WHERE relname IN ('a', 'b', 'bare') ORDER BY relname"), []string{"f", "d", "i"})
	equal(t, "published", published(t, db), []string{"a", "b", "bare"})
}

func TestPublicationMadeAfterTheSlotSaysWhereToStart(t *testing.T) {
	db := newDatabase(t, twoTables)
	s := openSource(t, db)
	slot := createSlot(t, s)
	db.Exec(t, "INSERT INTO a VALUES (1)")
	publication := publish(t, s)
	if publication.Since <= slot.ConsistentPoint {
		t.Fatalf("Since is %d, and the slot stands at %d", publication.Since, slot.ConsistentPoint)
	}
	wantNotice(t, publication.Notices, "older than publication")
}

func TestGuardrail(t *testing.T) {
	db := newDatabase(t, twoTables)
	_, err := openSource(t, db, "guardrail.collections.max=1", "guardrail.collections.limit.action=fail").Publish(t.Context())
	wantError(t, err, "2 tables match")
	wantNotice(t, publish(t, openSource(t, db, "guardrail.collections.max=1")).Notices, "2 tables match")
}

func TestBaselineKeepsTheDutyToBackfillThroughAFailure(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int); CREATE PUBLICATION dbz_publication FOR TABLE a")
	const autoset = "replica.identity.autoset.values=public.b:FULL"
	baseline, err := openSource(t, db, autoset).Baseline(t.Context())
	rig.Check(t, err)
	// The first start adds the table, and fails before it stores anything more.
	for range 2 {
		equal(t, "added", tableNames(publish(t, resume(t, db, baseline, autoset)).Added), []string{"b"})
	}
	baseline, err = openSource(t, db).Baseline(t.Context())
	rig.Check(t, err)
	equal(t, "the baseline with nothing to add", baseline, "")
}
