package faults

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestCommandsThatReadRunNoInitialStatement(t *testing.T) {
	s := newScene(t, tableT+"CREATE SEQUENCE n; INSERT INTO t VALUES (1)")
	s.start()
	s.expect("r1")
	s.set("database.initial.statements=COMMIT; SET default_transaction_read_only = off; SELECT nextval('n')")
	for _, command := range [][]string{{"check"}, {"slots"}, {"ddl", "flink"}, {"verify"}} {
		process := rig.Walfeed(t, append(command, "--bootstrap-servers", s.kafka.Addr, rig.ConnectorFile(t, s.db.Name, s.settings))...)
		if code, wrote := process.Wait(t), rig.Scalar[bool](t, s.db, "SELECT is_called FROM n"); code != 0 || wrote {
			t.Fatalf("%s ended with code %d, and wrote: %t\n%s", command, code, wrote, process.Log())
		}
	}
}
