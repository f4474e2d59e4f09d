package records

import (
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

const customerTable = `CREATE TABLE customers (id int PRIMARY KEY, ssn text); INSERT INTO customers VALUES (1, 'secret')`

func maskField(fields string) settings {
	return settings{"transforms": "m", "transforms.m.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.m.fields": fields}
}

func TestARuleThatHidesNothingIsRefusedEverywhere(t *testing.T) {
	t.Parallel()
	for advice, config := range map[string]settings{
		"write public.customers.ssn":   {"column.mask.with.8.chars": "customers.ssn"},
		"hiding.rules.allow.unmatched": {"column.exclude.list": "public.invoices.iban", "snapshot.mode": "initial_only"},
		"put ExtractNewRecordState":    maskField("after.ssn"),
	} {
		t.Run(advice, func(t *testing.T) {
			f := prepare(t, customerTable)
			wantAll(t, f.refusal(config), "Connector configuration is invalid", advice)
			for _, command := range []string{"check", "run"} {
				process := rig.Walfeed(t, command, "--bootstrap-servers", f.kafka.Addr, rig.ConnectorFile(t, f.db.Name, f.db.Config(config)))
				if code := process.Wait(t); code == 0 || !strings.Contains(process.Log(), advice) {
					t.Errorf("%s: exit code %d:\n%s", command, code, process.Log())
				}
			}
			if topics := f.topics(); len(topics) > 0 {
				t.Errorf("it made the topics %v", topics)
			}
		})
	}
}

func TestALaterColumnThatARuleNearlyMatchesIsNotPublished(t *testing.T) {
	f := start(t, oneRow, settings{"column.mask.with.2.chars": "t.ssn", "hiding.rules.allow.unmatched": "true"})
	f.drain("t")
	wantAll(t, f.try(`ALTER TABLE t ADD ssn text; INSERT INTO t VALUES (2, 'secret')`), "write public.t.ssn")
	f.expect("t")
	f.reconfigure(settings{"column.mask.with.2.chars": "public.t.ssn"})
	f.expect("t", "{id:2} c {id:2,ssn:**}")
}
