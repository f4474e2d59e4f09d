package postgres

import (
	"errors"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const unnamed = "publication.name="

// withoutTerms returns the mark as earlier versions stored it.
func withoutTerms(s *Source) string {
	m := *s.history.latest()
	m.terms = nil
	return m.String()
}

func TestChoiceOfPublicationIsStable(t *testing.T) {
	db := newDatabase(t, twoTables)
	own := "walfeed_" + db.Name
	chosen := func(s *Source) string {
		publish(t, s)
		return s.PublicationName()
	}
	running := openSource(t, db, unnamed)
	mark := publish(t, running).Mark
	equal(t, "publications", rig.Column[string](t, db, "SELECT pubname::text FROM pg_publication"), []string{own})
	equal(t, "with an offset written by hand", chosen(resume(t, db, "", unnamed)), own)

	earlier := openSource(t, db)
	publish(t, earlier)
	check(t, running)
	equal(t, "while running", running.PublicationName(), own)
	equal(t, "after a restart", chosen(resume(t, db, mark, unnamed)), own)
	moved := publish(t, resume(t, db, mark, unnamed, "slot.name=moved")).Mark
	equal(t, "on another slot", chosen(resume(t, db, moved, unnamed, "slot.name=moved")), own)
	equal(t, "after its offset is deleted", chosen(openSource(t, db, unnamed)), own)
	equal(t, "with Debezium's offset", chosen(resume(t, db, "", unnamed)), "dbz_publication")
	equal(t, "with an earlier version's offset", chosen(resume(t, db, withoutTerms(earlier), unnamed)), "dbz_publication")
	equal(t, "another new connector", chosen(openSource(t, db, unnamed, "slot.name=other")), "dbz_publication")

	equal(t, "under Flink's name for the key", chosen(openSource(t, db, "debezium.publication.name=dbz_publication", unnamed)), "dbz_publication")

	db.Exec(t, "DROP PUBLICATION "+own)
	_, err := resume(t, db, mark, unnamed).Publish(t.Context())
	wantError(t, err, own, "is gone")
	_, err = running.Check(t.Context())
	wantError(t, err, own, "is gone")
}

func TestOwnPublicationsOfLongSlotNamesDiffer(t *testing.T) {
	first, second := ownPublication(strings.Repeat("s", 63)), ownPublication(strings.Repeat("s", 62)+"t")
	if len(first) != 63 || first == second {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestPublicationThatWithholdsAnOperationIsRefused(t *testing.T) {
	db := newDatabase(t, twoTables, "CREATE PUBLICATION dbz_publication FOR TABLE a, b WITH (publish = 'insert, update, delete')")
	wantError(t, preflight(t, db), "does not send truncates", "add t to skipped.operations")
	publish(t, resume(t, db, "", "defaults=debezium"))

	db.Exec(t, "ALTER PUBLICATION dbz_publication SET (publish = 'insert')")
	_, err := resume(t, db, "", "defaults=debezium").Publish(t.Context())
	wantError(t, err, "does not send updates, deletes:")
	publish(t, openSource(t, db, "transforms=o", "transforms.o.type=io.debezium.transforms.outbox.EventRouter"))
	skipping := openSource(t, db, "skipped.operations=u,d,t")
	_, refusal := resume(t, db, publish(t, skipping).Mark).Publish(t.Context())
	wantError(t, refusal, "does not send updates, deletes, truncates")

	// A connector that an earlier version ran on it carries on, also at its next start.
	mark := withoutTerms(skipping)
	for range 2 {
		publication := publish(t, resume(t, db, mark))
		wantNotice(t, publication.Notices, "does not send updates")
		mark = publication.Mark
	}
	runFixes(t, db, refusal.Error())
	publish(t, openSource(t, db))
}

func TestNarrowedPublicationIsAGap(t *testing.T) {
	db := newDatabase(t, twoTables)
	running := openSource(t, db)
	mark := publish(t, running).Mark
	db.Exec(t, "ALTER PUBLICATION dbz_publication SET (publish = 'insert, update, truncate')")
	_, whileRunning := running.Check(t.Context())
	_, atStart := resume(t, db, mark).Publish(t.Context())
	for _, err := range []error{whileRunning, atStart} {
		if _, gap := errors.AsType[*GapError](err); !gap {
			t.Fatalf("%v is no gap", err)
		}
		wantError(t, err, "has stopped sending deletes")
	}
	publish(t, resume(t, db, mark, "skipped.operations=d"))
	runFixes(t, db, atStart.Error())
	wantNotice(t, publish(t, resume(t, db, mark)).Notices, "was altered")
}

func TestNewColumnListIsNoGap(t *testing.T) {
	const alter = "ALTER PUBLICATION dbz_publication "
	const wider = "TABLE a (id, code, v) WHERE (id > 0)"
	for name, test := range map[string]struct {
		transactions []string
		goesOn       bool
	}{
		"wider":           {[]string{alter + "SET " + wider}, true},
		"no list":         {[]string{alter + "SET TABLE a WHERE (id > 0)"}, true},
		"in a migration":  {[]string{"ALTER TABLE a ADD w int; UPDATE a SET w = 1;" + alter + "SET TABLE a (id, v, w) WHERE (id > 0)"}, true},
		"another filter":  {[]string{alter + "SET TABLE a (id, code, v) WHERE (id > -5)"}, false},
		"out for a while": {[]string{alter + "DROP TABLE a", "DELETE FROM a", alter + "ADD " + wider}, false},
		"out, then set":   {[]string{alter + "DROP TABLE a", alter + "SET " + wider}, false},
		"out, migrated":   {[]string{alter + "DROP TABLE a", "ALTER TABLE a ADD w int;" + alter + "ADD " + wider}, false},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, keyedRow)
			db.NeedMajor(t, 15)
			db.Exec(t, "CREATE PUBLICATION dbz_publication FOR TABLE a (id, v) WHERE (id > 0)")
			running := openSource(t, db)
			mark := publish(t, running).Mark
			for _, sql := range test.transactions {
				db.Exec(t, sql)
			}
			report, whileRunning := running.Check(t.Context())
			restarted, atStart := resume(t, db, mark).Publish(t.Context())
			if !test.goesOn {
				wantError(t, whileRunning, "has lost public.a")
				wantError(t, atStart, "has lost public.a")
				return
			}
			rig.Check(t, errors.Join(whileRunning, atStart))
			for _, publication := range []Publication{*report.Publication, restarted} {
				equal(t, "columns", len(publication.Tables[0].Table.Columns), 3)
				wantNotice(t, publication.Notices, "new column list for public.a")
			}
		})
	}
}

func TestOneNewColumnListDoesNotExcuseAnother(t *testing.T) {
	db := newDatabase(t, twoTables)
	db.NeedMajor(t, 15)
	db.Exec(t, "CREATE PUBLICATION dbz_publication FOR TABLE a (id), b (id)")
	s := openSource(t, db)
	publish(t, s)
	db.Exec(t, "ALTER PUBLICATION dbz_publication SET TABLE a, b")
	check(t, s)
	db.Exec(t, "ALTER PUBLICATION dbz_publication DROP TABLE b")
	db.Exec(t, "ALTER PUBLICATION dbz_publication SET TABLE a (id), b (id)")
	_, err := s.Check(t.Context())
	wantError(t, err, "has lost public.b")
}
