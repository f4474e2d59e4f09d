package snapshot_test

import (
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func (f *feed) slots() int {
	return rig.Scalar[int](f.T, f.db, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()")
}

func (f *feed) dropSlot() {
	rig.Eventually(f.T, "the slot to be free", func() bool {
		return rig.Scalar[bool](f.T, f.db, "SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1", f.db.Name)
	})
	f.exec("SELECT pg_drop_replication_slot($1)", f.db.Name)
}

// Two rows exist before any slot, a third is written after an old slot was made,
// and a fourth once the connector runs.
func TestStartupModes(t *testing.T) {
	t.Parallel()
	const based = "snapshot.mode.configuration.based."
	for _, c := range []struct {
		mode             settings
		newSlot, oldSlot string
	}{
		{settings{"scan.startup.mode": "Initial"}, "3r c", "3r c"},
		{settings{"scan.startup.mode": "LATEST-OFFSET"}, "c", "c"},
		{settings{"scan.startup.mode": "committed-offset"}, "c", "2c"},
		{settings{"scan.startup.mode": "snapshot"}, "3r", "3r"},
		{settings{"snapshot.mode": "no_data"}, "c", "2c"},
		{settings{"snapshot.mode": "initial_only"}, "3r", "3r"},
		{settings{"snapshot.mode": "configuration_based", based + "snapshot.data": "true", based + "start.stream": "true"}, "3r c", "3r c"},
	} {
		for slots, want := range []string{c.newSlot, c.oldSlot} {
			t.Run(c.mode["scan.startup.mode"]+c.mode["snapshot.mode"], func(t *testing.T) {
				t.Parallel()
				f := newFeed(t, plain("t", 2), "CREATE PUBLICATION given FOR ALL TABLES")
				if slots == 1 {
					f.exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", f.db.Name)
				}
				f.exec("INSERT INTO t VALUES (3, 0)")
				f.run(c.mode, settings{"publication.name": "given"})
				if strings.HasSuffix(want, "c") {
					f.notices.Next()
					f.exec("INSERT INTO t VALUES (4, 0)")
					f.settle()
					if slots == 1 {
						f.process.AwaitLog(t, "backlog_bytes")
					}
				} else if f.process.Wait(t) != 0 || f.run(c.mode).Wait(t) != 0 || f.slots() != slots {
					t.Errorf("a copy without a stream failed, or left %d slots", f.slots())
				}
				f.expectOps("t", want)
			})
		}
	}
}

func TestCopyWithoutAStreamResumes(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 3000))
	mode := settings{"scan.startup.mode": "snapshot"}
	f.run(mode, slowly(500))
	f.awaitRows("t", 1)
	f.process.Kill()
	if code := f.run(mode).Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	f.expectOps("t", "3000r")
	f.expectTable("t", true)
}

func TestAlwaysPublishesTheBacklogAndCopiesAgain(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 3))
	mode := settings{"snapshot.mode": "always"}
	f.copyAll(mode)
	f.process.Terminate(t)
	f.exec("DELETE FROM t WHERE id = 1")
	f.copyAll(mode)
	f.expectOps("t", "3r d 2r")
}

func TestWhenNeededTellsOfRowsDeletedInTheGap(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 3), plain("emptied", 2))
	f.copyAll()
	f.process.Terminate(t)
	f.dropSlot()
	f.exec("DELETE FROM t WHERE id = 1; DELETE FROM emptied")
	f.expectFailure("when_needed")
	f.copyAll(settings{"snapshot.mode": "when_needed"})
	f.exec("UPDATE t SET v = 1 WHERE id = 2")
	f.settle()
	f.expectOps("t", "3r t 2r u")
	f.expectOps("emptied", "2r t")
}

func TestWhenNeededDoesNotForgetAMask(t *testing.T) {
	t.Parallel()
	f := newFeed(t, plain("t", 3))
	masked := settings{"snapshot.mode": "when_needed", "column.mask.with.3.chars": "public.t.v"}
	f.copyAll(masked)
	f.process.Terminate(t)
	f.dropSlot()
	f.exec("ALTER TABLE t RENAME v TO w")
	f.expectFailure("public.t.v as public.t.w", masked)
	f.expectOps("t", "3r")
}
