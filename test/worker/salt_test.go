package worker

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestSaltStaysWithAnOpenWorker(t *testing.T) {
	t.Parallel()
	const salt, rule = "CzQMA0cB5K", "column.mask.hash.v2.SHA-256.with.salt."
	k, db := rig.SharedKafka(t), newDatabase(t)
	w, path := rig.StartWalfeed(t, k, rig.WorkerOptions{}), "/connectors/shop"
	config := db.Config(settings{rule + salt: "public.items.note"})
	mustLack(t, expect(t, w.REST, "POST", "/connectors", creation("shop", config), 201, rule+"********"), salt)
	mustLack(t, expect(t, w.REST, "PUT", validatePath, rig.Merge(config, settings{rule + salt: "("}), 200, `"error_count":1`), salt)

	masked := decode[settings](t, expect(t, w.REST, "GET", path+"/config", nil, 200))
	expect(t, w.REST, "PUT", validatePath, masked, 200, `"error_count":0`)
	for _, columns := range []string{"(", "items.note"} {
		bad := rig.Merge(masked, settings{rule + "********": columns})
		_, refusal := w.Do(t, "PUT", path+"/config", bad)
		mustLack(t, string(refusal)+expect(t, w.REST, "PUT", validatePath, bad, 200), salt)
	}
	expect(t, w.REST, "PUT", path+"/config", rig.Merge(masked, settings{"tombstones.on.delete": "false"}), 200)
	db.Exec(t, "INSERT INTO items VALUES (1, 'ann')")
	if got, want := readRow(t, k.Read(t, db.Topic("items")), 1).After["note"], fmt.Sprintf("%x", sha256.Sum256([]byte(salt+"ann"))); got != want {
		t.Errorf("after the masked configuration was put back, the hash is %v, want %s", got, want)
	}

	// The rule no longer hides the column, which the task tells of.
	db.Exec(t, "ALTER TABLE items RENAME note TO remark")
	expect(t, w.REST, "POST", path+"/tasks/0/restart", nil, 204)
	rig.Eventually(t, "a trace", func() bool { tasks := w.Status(t, "shop").Tasks; return len(tasks) > 0 && tasks[0].Trace != "" })
	for _, view := range []string{
		path, path + "/config", path + "/tasks", path + "/tasks-config", path + "/status", path + "/activity",
		"/connectors?expand=info&expand=status", "/ui/api/connectors", "/ready", "/metrics",
	} {
		_, reply := w.Do(t, "GET", view, nil)
		mustLack(t, string(reply), salt)
	}
	mustLack(t, w.Log(), salt)
}

func TestStoredPasswordRunsNoNewSQL(t *testing.T) {
	t.Parallel()
	w, db := rig.SharedWalfeed(t), newDatabase(t)
	path := "/connectors/" + db.Name + "/config"
	w.Create(t, db.Name, db.Config())
	masked := decode[settings](t, expect(t, w.REST, "GET", path, nil, 200))
	for _, key := range []string{"database.initial.statements", "heartbeat.action.query"} {
		change := settings{key: "CREATE TABLE IF NOT EXISTS marker ()", "heartbeat.interval.ms": "100"}
		expect(t, w.REST, "PUT", validatePath, rig.Merge(masked, change), 200, key+" has changed", "send database.password again")
		expect(t, w.REST, "PUT", path, rig.Merge(masked, change), 400, "send database.password again")
		expect(t, w.REST, "PATCH", path, change, 400, "send database.password again")
		expect(t, w.REST, "POST", "/ui/api/tables", rig.Merge(masked, change), 400)
	}
	if rig.Scalar[bool](t, db, "SELECT to_regclass('marker') IS NOT NULL") {
		t.Error("the statement was run")
	}
	expect(t, w.REST, "PATCH", path, settings{"database.initial.statements": "SET work_mem = '8MB'", "database.password": db.Server.Password}, 200)
}
