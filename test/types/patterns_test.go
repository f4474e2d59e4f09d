package types

import (
	"fmt"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestPatternsThatBacktrackDecideRightly(t *testing.T) {
	t.Parallel()
	// Each pattern has a branch that fails on this name only after exponentially many tries.
	name := strings.Repeat("a", 50)
	const slow = `public\.(t\.)?(a|aa|a?a)*b`
	db := rig.SharedPostgres(t).NewDatabase(t, fmt.Sprintf(`
		CREATE TABLE %[1]s (id int PRIMARY KEY); INSERT INTO %[1]s VALUES (1);
		CREATE TABLE t (id int PRIMARY KEY, %[1]s text, %[1]s_pin text); INSERT INTO t VALUES (1, 'shown', '1234')`, name))
	kafka := rig.SharedKafka(t)
	connector := rig.RunConnector(t, kafka, db.Name, db.Config(map[string]string{
		"table.exclude.list": slow, "column.mask.with.2.chars": slow + "|.*_pin",
	}))
	if got := rig.Decode(t, kafka.Read(t, db.Topic("t")).From(connector).Next()).After; got[name] != "shown" || got[name+"_pin"] != "**" {
		t.Errorf("got %v", got)
	}
	if got := rig.Decode(t, kafka.Read(t, db.Topic(name)).From(connector).Next()); got.Op != "r" {
		t.Errorf("got %+v", got)
	}
}

func TestCheckNamesAPatternThatIsPastALimit(t *testing.T) {
	t.Parallel()
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE "+strings.Repeat("a", 60)+" (id int PRIMARY KEY)")
	for pattern, want := range map[string]string{
		strings.Repeat("(a|b)", 80_000): "the limit is 131072",
		`public.(a|aa|a?a)*(?=b)b`:      `(?=b)b": it backtracks too much`,
	} {
		check := rig.Walfeed(t, "check", rig.ConnectorFile(t, db.Name, db.Config(map[string]string{"table.exclude.list": pattern})))
		if code, log := check.Wait(t), check.Log(); code == 0 || !strings.Contains(log, want) || len(log) > 2000 {
			t.Errorf("exit code %d after:\n%.2000s", code, log)
		}
	}
}
