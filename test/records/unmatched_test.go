package records

import (
	"net/http"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

var unmatchedRule = settings{"column.exclude.list": "public.invoices.iban"}

func (f *feed) check(config ...settings) (code int, log string) {
	process := rig.Walfeed(f.t, "check", "--worker", rig.WriteFile(f.t, "worker.properties", rig.Properties(f.worker.Settings)),
		rig.ConnectorFile(f.t, f.db.Name, f.db.Config(config...)))
	return process.Wait(f.t), process.Log()
}

func TestAConnectorThatHasRunMayHaveAnUnmatchedRule(t *testing.T) {
	whenNeeded := settings{"snapshot.mode": "when_needed"}
	f := start(t, oneRow, whenNeeded)
	f.reconfigure(whenNeeded, unmatchedRule)
	if code, log := f.check(whenNeeded, unmatchedRule); code != 0 {
		t.Errorf("exit code %d:\n%s", code, log)
	}
	f.worker.Call(t, http.MethodPut, "/connectors/"+f.db.Name+"/stop", nil, nil)
	f.db.AwaitIdle(t, f.db.Name)
	f.db.Exec(t, "SELECT pg_drop_replication_slot($1)", f.db.Name)
	f.worker.Call(t, http.MethodPut, "/connectors/"+f.db.Name+"/resume", nil, nil)
	f.run()
	f.run(`INSERT INTO t VALUES (2)`)
}

func TestASlotAloneDoesNotExcuseAnUnmatchedRule(t *testing.T) {
	f := prepare(t, oneRow)
	f.db.Exec(t, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", f.db.Name)
	if code, log := f.check(unmatchedRule); code != 3 {
		t.Errorf("exit code %d:\n%s", code, log)
	}
	wantAll(t, f.refusal(unmatchedRule), "hiding.rules.allow.unmatched")
	f.expect("t")
}
