package jobs_test

import (
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func TestAProjectionThatMissesItsTableIsRefused(t *testing.T) {
	db, kafka := setUp(t, shop)
	for table, want := range map[string]string{"public.order": "write public.orders", "public.invoices": "hiding.rules.allow.unmatched"} {
		job := rig.Walfeed(t, "run", db.JobFile(t, kafka, "job.yaml", rig.PipelineSource+"  tables: $DB.public.orders\n"+
			"transform: [{source-table: "+table+", projection: id}]\nsink: {type: kafka, properties.bootstrap.servers: '$KAFKA'}"))
		if job.Wait(t) == 0 {
			t.Errorf("the job for %s ran", table)
		}
		expect(t, job.Log(), "transform.1.source-table", want)
	}
}
