package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestNothingIsLostOrRepeatedAcrossCleanStops(t *testing.T) {
	s := newScene(t, tableT)
	for id := 0; id < sized(16, 200); id += 2 {
		s.start()
		s.insert(id)
		s.stop()
		s.insert(id + 1)
	}
	s.start()
	s.expectRun(0, sized(16, 200)-1)
	s.insert(-1)
	s.expect("c-1")
}

func TestLaterCommitWithEarlierRowsSurvivesARestart(t *testing.T) {
	s := newScene(t, tableT)
	s.start()
	_, commit := s.begin("INSERT INTO t VALUES (1)")
	s.insert(2)
	s.expect("c2")
	s.connector.Kill()
	commit()
	s.launch()
	s.expect("c1")
}

func TestLostPositionStopsTheConnector(t *testing.T) {
	for name, test := range map[string]struct {
		harm func(*scene)
		want string
	}{
		"slot dropped":   {(*scene).dropSlot, "does not exist"},
		"slot recreated": {func(s *scene) { s.dropSlot(); s.createSlot() }, "created anew"},
		"slot advanced": {func(s *scene) {
			s.awaitSlot("NOT active")
			s.exec("SELECT pg_replication_slot_advance('%s', pg_current_wal_lsn())", s.db.Name)
		}, "ahead of the offset"},
		"publication dropped": {func(s *scene) { s.exec("DROP PUBLICATION walfeed_%s", s.db.Name) }, "is gone"},
		"table removed":       {func(s *scene) { s.exec("ALTER PUBLICATION walfeed_%s DROP TABLE t", s.db.Name) }, "has lost public.t"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, tableT+"INSERT INTO t VALUES (1)")
			s.start()
			s.expect("r1")
			s.stop()
			s.exec("DELETE FROM t; INSERT INTO t VALUES (2)")
			test.harm(s)
			// A second start must not find the evidence gone.
			for range 2 {
				s.launch()
				s.wantFailure(test.want, "when_needed")
			}
			s.set("snapshot.mode=when_needed")
			s.start()
			s.expect("t<nil> r2")
			s.insert(3)
			s.expect("c3")
		})
	}
}

func TestPublicationHarmedWhileRunningStopsTheConnector(t *testing.T) {
	for _, harm := range []string{"DROP PUBLICATION walfeed_%s", "ALTER PUBLICATION walfeed_%s DROP TABLE t"} {
		s := newScene(t, tableT)
		s.start()
		s.caughtUp()
		s.exec(harm, s.db.Name)
		s.insert(1)
		s.wantFailure("walfeed_"+s.db.Name, "when_needed")
	}
}

func TestAcceptedGapCarriesOnFromTheSlot(t *testing.T) {
	s := newScene(t, tableT, "offset.mismatch.strategy=trust_slot", "snapshot.mode=no_data")
	s.start()
	s.caughtUp()
	s.stop()
	s.insert(1)
	s.dropSlot()
	s.createSlot()
	s.insert(2)
	s.launch()
	s.expect("c2")
	s.connector.AwaitLog(t, "changes may be missing")
}

func TestSlotFollowsWhileTheCapturedTablesAreQuiet(t *testing.T) {
	s := newScene(t, tableT+"CREATE TABLE noise (v text)", "table.include.list=public.t")
	s.start()
	for _, db := range []*rig.Database{s.db, s.db.Server.NewDatabase(t, "CREATE TABLE noise (v text)")} {
		db.Exec(t, fmt.Sprintf("INSERT INTO noise SELECT repeat('x', 1000) FROM generate_series(1, %d)", sized(20_000, 1_000_000)))
		written := s.walEnd()
		s.caughtUp()
		s.connector.Await(t, "the WAL to be released", func() bool {
			db.Exec(t, "INSERT INTO noise VALUES (''); CHECKPOINT")
			return s.slot("restart_lsn >= '"+written+"'") == "true"
		})
	}
	s.connector.Kill()
	s.insert(1)
	s.launch()
	s.expect("c1")
}

func TestSlotOfAnotherConnectorIsNamedAndLeftAlone(t *testing.T) {
	s := newScene(t, tableT)
	s.start()
	second := rig.RunConnector(t, s.kafka, s.db.Name+"-second", rig.Merge(s.settings, map[string]string{"topic.prefix": "second"}))
	first := s.connector
	s.connector = second
	s.wantFailure("belongs to another connector", "walfeed "+s.db.Name, "pid "+s.slot("active_pid"))
	s.connector = first
	s.insert(1)
	s.expect("c1")
}

func TestSlotCreationBehindAnOpenTransaction(t *testing.T) {
	s := newScene(t, tableT)
	pid, commit := s.begin("INSERT INTO t VALUES (1)")
	for _, end := range []func(){s.stop, func() { s.connector.Kill() }} {
		s.launch()
		s.connector.AwaitLog(t, fmt.Sprint("open transaction of pid ", pid))
		end()
		if s.db.Major(t) < 14 {
			break // only later servers notice a killed client while they wait
		}
		rig.Eventually(t, "the slot to go", func() bool { return s.slot("slot_name") == "" })
	}
	s.launch()
	commit()
	s.expect("r1")
}

func TestSlotIsDroppedOnlyOnRequest(t *testing.T) {
	s := newScene(t, tableT)
	s.start()
	s.stop()
	s.equal("slot", s.slot("slot_name"), s.db.Name)
	s.set("slot.drop.on.stop=true")
	s.start()
	s.stop()
	s.equal("slot", s.slot("slot_name"), "")
}

func TestSlotMadeBeforeItsPublication(t *testing.T) {
	s := newScene(t, tableT)
	s.createSlot()
	s.insert(1)
	s.start()
	s.expect("r1")
	s.insert(2)
	s.expect("c2")
}

func TestSlotsCommand(t *testing.T) {
	s := newScene(t, tableT)
	orphan := s.db.Name + "_orphan"
	s.exec("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", orphan)
	file := rig.ConnectorFile(t, "orders", s.settings)
	slots := func(wantCode int, args ...string) string {
		t.Helper()
		command := rig.Walfeed(t, append([]string{"slots"}, args...)...)
		if code := command.Wait(t); code != wantCode {
			t.Fatalf("slots %v ended with code %d:\n%s", args, code, command.Log())
		}
		return command.Log()
	}
	wantLine := func(output, slot, want string) {
		t.Helper()
		for line := range strings.Lines(output) {
			if strings.HasPrefix(line, slot+" ") && strings.Contains(line, want) {
				return
			}
		}
		t.Fatalf("no line of slot %s with %q in:\n%s", slot, want, output)
	}
	s.start()
	wantLine(slots(0, "--url", s.db.URL()), s.db.Name, "walfeed "+s.db.Name)
	slots(1, file, "--drop", s.db.Name, "--force")
	s.stop()
	s.awaitSlot("NOT active")
	listing := slots(0, file)
	wantLine(listing, s.db.Name, "connector orders")
	wantLine(listing, orphan, "none known")

	worker := rig.StartWalfeed(t, s.kafka, rig.WorkerOptions{})
	worker.Call(t, "POST", "/connectors", map[string]any{"name": "resting", "initial_state": "STOPPED", "config": s.settings}, nil)
	wantLine(slots(0, "--url", s.db.URL(), "--connect", worker.URL), s.db.Name, "connector resting")

	slots(1, file, "--drop", s.db.Name)
	slots(1, file, "--drop", "absent")
	slots(0, file, "--drop", orphan)
	s.equal("slots", rig.Column[string](t, s.db, "SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()"), []string{s.db.Name})
	slots(0, file, "--drop", s.db.Name, "--force")
	s.equal("slot", s.slot("slot_name"), "")
}

func TestPauseAndRestartKeepASlotThatIsDroppedOnStop(t *testing.T) {
	s := newScene(t, tableT, "slot.drop.on.stop=true", "snapshot.mode=no_data")
	worker, path := rig.SharedWalfeed(t), "/connectors/"+s.db.Name
	s.connector = worker.Process
	worker.Create(t, s.db.Name, s.settings)
	worker.AwaitTask(t, s.db.Name, "RUNNING")
	worker.Call(t, "PUT", path+"/pause", nil, nil)
	worker.AwaitTask(t, s.db.Name, "PAUSED")
	s.insert(1)
	worker.Call(t, "PUT", path+"/resume", nil, nil)
	s.expect("c1")
	worker.Call(t, "POST", path+"/tasks/0/restart", nil, nil)
	s.insert(2)
	s.expect("c2")
	worker.AwaitTask(t, s.db.Name, "RUNNING")
	worker.Delete(t, s.db.Name)
	rig.Eventually(t, "the slot to go", func() bool { return s.slot("slot_name") == "" })
}

func TestSourceBlockCarriesTheSlotsXmin(t *testing.T) {
	s := newScene(t, tableT, "xmin.fetch.interval.ms=1000")
	s.start()
	s.insert(1)
	source := rig.Decode(t, s.take(1)[0]).Source
	s.equal("xmin is at most the row's transaction", rig.Scalar[bool](t, s.db, fmt.Sprintf("SELECT %v BETWEEN 1 AND %v", source["xmin"], source["txId"])), true)
}
