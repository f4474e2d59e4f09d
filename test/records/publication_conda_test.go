//go:build conda

package records

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestCondaAPublicationThatWasMissingIsAGap(t *testing.T) {
	t.Parallel()
	db := rig.SharedPostgres18(t).NewDatabase(t, oneRow+`CREATE PUBLICATION own FOR TABLE t`)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET client_min_messages = error")
	f := &feed{t, db, rig.SharedKafka(t), rig.SharedWalfeed(t), map[string]*rig.Reader{}}
	f.create(settings{"publication.name": "own"}).run()
	// No look at the catalog can see this.
	db.Exec(t, `ALTER PUBLICATION own RENAME TO other; INSERT INTO t VALUES (2); ALTER PUBLICATION other RENAME TO own; INSERT INTO t VALUES (3)`)
	passed := db.Mark(t)
	wantAll(t, f.worker.AwaitSlot(t, db, db.Name, passed), "publication", "own", "cannot be read")
	f.expect("t", "{id:1} r {id:1}")
}
