package records

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestAHeartbeatQueryGivesWayToALock(t *testing.T) {
	f := start(t, oneRow+`CREATE TABLE beats (id serial PRIMARY KEY)`,
		settings{"table.include.list": "public.t", "heartbeat.interval.ms": "100", "heartbeat.action.query": "BEGIN; INSERT INTO beats DEFAULT VALUES; COMMIT"})
	pid, release := f.hold(`LOCK beats IN SHARE MODE`)
	f.awaitStatus("heartbeat.action.query is skipped while it waits for a lock ("+pid+")", true)
	// This lock agrees with the held one, but not with that of a heartbeat ahead of it in the queue.
	f.run(`SET LOCAL lock_timeout = '30s'; LOCK beats IN SHARE MODE; INSERT INTO t VALUES (2)`)
	f.expect("t", "{id:1} r {id:1}", "{id:2} c {id:2}")

	beats := rig.Scalar[int](t, f.db, `SELECT count(*) FROM beats`)
	release()
	f.awaitStatus("heartbeat.action.query", false)
	rig.Eventually(t, "another heartbeat", func() bool { return rig.Scalar[int](t, f.db, `SELECT count(*) FROM beats`) > beats })
}
