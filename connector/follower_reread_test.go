package connector

import (
	"bytes"
	"context"
	"testing"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// oneText answers every re-read with one text.
type oneText struct {
	pairs
	text string
}

func (o oneText) Read(context.Context, *postgres.RereadRequest) ([]postgres.RereadRow, error) {
	return []postgres.RereadRow{{Values: schema.Row{{Text: []byte(o.text), Presence: schema.Present}}}}, nil
}

// intoCopiedRange is a gate for which every update moves its row into a range that has been copied.
type intoCopiedRange struct{}

func (intoCopiedRange) concerns(*schema.Table) bool { return true }

func (intoCopiedRange) judge(_ context.Context, steps []step) error {
	for i := range steps {
		if steps[i].kind == wal.Update {
			steps[i].kind, steps[i].change.Op = wal.Insert, envelope.Create
		}
	}
	return nil
}

func TestACreateThatTheGateMakesIsReread(t *testing.T) {
	w := newWire(t, offsets.Position{}, nil)
	f := w.follower
	f.gate, f.rereader, f.session.stopping = intoCopiedRange{}, oneText{text: "read again"}, t.Context()
	var row schema.Row
	for _, column := range everydayColumns {
		row = append(row, schema.Datum{Text: []byte(column.text), Presence: schema.Present})
	}
	row[0].Text, row[f.tables.byOID[ordersOID].Table.ColumnIndex("note")] = []byte("1"), schema.Datum{Presence: schema.Unchanged}
	w.send(begin(7))
	w.must(f.receive(t.Context(), &wal.Event{Kind: wal.Update, Table: ordersOID, After: row}))
	w.must(f.settle(t.Context()))
	if value := f.lane.batch.Records()[0].Value; !bytes.Contains(value, []byte(`"note":"read again"`)) || !bytes.Contains(value, []byte(`"op":"c"`)) {
		t.Errorf("got %s", value)
	}
}
