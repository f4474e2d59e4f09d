package postgres

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestARenameDoesNotUnmask(t *testing.T) {
	const mask = "column.mask.with.3.chars=public.t.ssn"
	for rename, name := range map[string]string{"RENAME ssn TO tax_id": "public.t.tax_id", "RENAME TO u": "public.u.ssn"} {
		t.Run(rename, func(t *testing.T) {
			db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, ssn text)")
			s := openSource(t, db, mask)
			first := publish(t, s)
			db.Exec(t, "ALTER TABLE t "+rename)

			renamed := publish(t, openSource(t, db)).Tables[0].Table
			_, err := s.Describe(t.Context(), renamed, 0)
			wantError(t, err, "public.t.ssn", name)
			equal(t, "retriable", Retriable(err), false)
			_, err = s.Current(t.Context(), []uint32{first.Tables[0].Table.OID})
			wantError(t, err, name)
			_, err = resume(t, db, first.Mark, mask).Publish(t.Context())
			wantError(t, err, name)

			// The backlog still has the old name.
			s = resume(t, db, first.Mark, "column.mask.with.3.chars="+name)
			publish(t, s)
			_, err = s.Describe(t.Context(), first.Tables[0].Table, 0)
			wantError(t, err, "public.t.ssn")

			for _, setting := range []string{mask + "," + name, "column.mask.with.3.chars="} {
				s = resume(t, db, first.Mark, setting)
				publish(t, s)
				_, err = s.Describe(t.Context(), first.Tables[0].Table, 0)
				rig.Check(t, err)
			}
		})
	}
}

func TestEveryRenamedColumnStaysHidden(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, ssn text, born date)")
	mark := publish(t, openSource(t, db, "column.exclude.list=public.t.(ssn|born)")).Mark
	db.Exec(t, "ALTER TABLE t RENAME ssn TO tax_id; ALTER TABLE t RENAME born TO birthday")
	_, err := resume(t, db, mark, "column.exclude.list=public.t.(ssn|born|tax_id)").Publish(t.Context())
	wantError(t, err, "(public.t.born as public.t.birthday)")
}

func TestADetachedPartitionStaysHidden(t *testing.T) {
	db := newDatabase(t, partitioned)
	s := openSource(t, db, "publish.via.partition.root=true", "column.exclude.list=public.m.v")
	publish(t, s)
	db.Exec(t, "ALTER TABLE m DETACH PARTITION m1")
	_, err := s.Check(t.Context())
	wantError(t, err, "public.m.v as public.m1.v")
}

func TestAColumnThatIsGoneStaysHiddenInTheBacklog(t *testing.T) {
	const mask = "column.exclude.list=public.t.ssn"
	db := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, ssn text)")
	first := publish(t, openSource(t, db, mask))
	db.Exec(t, "ALTER TABLE t RENAME ssn TO old")
	renamed := publish(t, openSource(t, db)).Tables[0].Table
	db.Exec(t, "ALTER TABLE t DROP old")

	s := resume(t, db, publish(t, resume(t, db, first.Mark, mask)).Mark, mask)
	publish(t, s)
	_, err := s.Describe(t.Context(), first.Tables[0].Table, 0)
	rig.Check(t, err)
	_, err = s.Describe(t.Context(), renamed, 0)
	wantError(t, err, "public.t.ssn as public.t.old")
}
