package takeover

import (
	"context"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

// gate makes a query wait at the last of the old rows for as long as the test holds a lock.
const gate = `CREATE FUNCTION gate(id bigint) RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN
		IF id = 15000 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
		RETURN true;
	END $$`

// A halfCopy is a connector whose first snapshot is held up halfway, while its table is written to.
type halfCopy struct {
	t          *testing.T
	site       *site
	name       string
	db         *rig.Database
	release    func()
	stopWrites func()
}

// startCopy returns once the worker has stored an offset from within the snapshot.
func (s *site) startCopy(w *rig.Worker, name string) *halfCopy {
	t := s.t
	db := rig.SharedPostgres(t).NewDatabase(t, rig.LedgerTable, gate, "INSERT INTO ledger (note) SELECT 'old' FROM generate_series(1, 15000)")
	holder := db.Connect(t)
	_, err := holder.Exec(context.Background(), "SELECT pg_advisory_lock(1)")
	rig.Check(t, err)
	c := &halfCopy{t: t, site: s, name: name, db: db, stopWrites: db.StartInserts(t), release: func() { _ = holder.Close(context.Background()) }}

	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	w.Create(t, name, db.Config(settings{
		"snapshot.select.statement.overrides":               "public.ledger",
		"snapshot.select.statement.overrides.public.ledger": "SELECT * FROM public.ledger WHERE public.gate(id)",
		"snapshot.fetch.size":                               "1000",
		"value.converter":                                   jsonConverter, "value.converter.schemas.enable": "false",
	}))
	s.awaitOffset(w, name, `"snapshot":`)
	return c
}

// verify checks that the worker finishes the copy and streams on, losing nothing.
func (c *halfCopy) verify(w *rig.Worker) {
	w.AwaitTask(c.t, c.name, "RUNNING")
	c.db.AwaitStreaming(c.t, c.db.Name)
	w.Await(c.t, "the copy to end", func() bool {
		var reply struct {
			Offsets []struct{ Offset map[string]any }
		}
		w.Call(c.t, "GET", "/connectors/"+c.name+"/offsets", nil, &reply)
		return len(reply.Offsets) > 0 && reply.Offsets[0].Offset["snapshot"] == nil
	})
	c.stopWrites()
	records, repeats := c.db.ReadLedger(c.t, c.site.kafka)
	c.t.Logf("%s: %d records, %d repeats", c.name, len(records), repeats)
}
