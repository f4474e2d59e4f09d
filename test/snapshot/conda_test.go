//go:build conda

package snapshot_test

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestCondaRowsUnderAnUnvalidatedNotNullAreCopied(t *testing.T) {
	t.Parallel()
	f := newFeedOn(t, rig.SharedPostgres18(t), `CREATE TABLE t (id int UNIQUE, v int); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t SELECT nullif(n, n / 10 * 10), n FROM generate_series(1, 3000) n;
		ALTER TABLE t ADD CONSTRAINT given NOT NULL id NOT VALID; ANALYZE`)
	f.copyAll(settings{"scan.incremental.snapshot.chunk.size": "100"})
	f.expectOps("t", "3000r")
	f.expectTable("t", true)
}

func TestCondaMigrationsAreNotHarmed(t *testing.T) {
	t.Parallel()
	testMigrations(t, rig.SharedPostgres18, 1)
}
