// Package decoderbufs decodes Debezium's protobuf output plugin into the events that pgoutput gives,
// without allocating for a row.
package decoderbufs

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema"
)

const (
	// staleMicros is how long the catalog's word on a table lasts, in commit time. A change of key
	// leaves no trace in the plugin's messages.
	staleMicros = 10_000_000
	maxKeptText = 1 << 20
)

// ErrNotTable is what a Decoder's Lookup returns for a materialized view, whose changes the plugin sends too.
var ErrNotTable = errors.New("not a table")

// Decoder implements wal.Decoder. It reuses its rows from message to message.
type Decoder struct {
	// Lookup returns a table's OID, Identity and Key, and its columns' Name, Type.OID, Modifier and
	// InIdentity, as of the transaction xid or later. It returns nil for a table that is gone.
	Lookup func(id schema.TableID, xid uint32) (*schema.Table, error)

	message       message
	tables        map[string]*table // by quoted name
	owners        map[uint32]*table // by OID: whose shape was last handed out
	before, after schema.Row
	text          []byte
}

// Arguments implements wal.Decoder.
func (*Decoder) Arguments() []string { return nil }

// Decode implements wal.Decoder. An update or delete of a table without a replica identity has an
// empty row, since the plugin sends none.
func (d *Decoder) Decode(payload []byte, event *wal.Event) (err error) {
	m := &d.message
	if !m.read(payload) || m.op > opCommit || m.op < opBegin && len(m.table) == 0 {
		return errors.New("decoderbufs sent a malformed message")
	}
	switch m.op {
	case opBegin:
		event.Kind, event.TxID, event.Micros, event.CommitLSN = wal.Begin, uint32(m.txID), int64(m.micros), 0
		return nil
	case opCommit:
		event.Kind = wal.Commit
		return nil
	}
	t, err := d.table(event)
	if err != nil || t.wire == nil {
		return err
	}
	if d.text = d.text[:0]; cap(d.text) > maxKeptText {
		d.text = nil
	}
	event.Kind, event.Table = [...]wal.Kind{opInsert: wal.Insert, opUpdate: wal.Update, opDelete: wal.Delete}[m.op], t.wire.OID
	event.Before, event.After, event.KeyOnly = nil, nil, false
	if m.op == opDelete || len(m.oldRow) > 0 {
		d.before, err = d.row(d.before, m.oldRow, t)
		event.Before, event.KeyOnly = d.before, !t.holdsWholeRow(m.oldRow)
	}
	if m.op != opDelete && err == nil {
		d.after, err = d.row(d.after, m.newRow, t)
		event.After = d.after
	}
	return err
}

// Release implements wal.Decoder.
func (d *Decoder) Release() { d.message, d.before, d.after, d.text = message{}, nil, nil, nil }

// table returns the message's table, and gives the event a Relation if that has changed.
func (d *Decoder) table(event *wal.Event) (*table, error) {
	m := &d.message
	row := m.newRow
	if len(row) == 0 {
		row = m.oldRow
	}
	t := d.tables[string(m.table)]
	fits := t != nil && t.fits(row, m.typeNames) && (t.wire == nil || d.owners[t.wire.OID] == t)
	if fits && (m.micros == t.lookedUp || m.micros < t.lookedUp+staleMicros && !t.doubts(m)) {
		return t, nil
	}
	if t == nil {
		if d.tables == nil {
			d.tables, d.owners = map[string]*table{}, map[uint32]*table{}
		}
		// A table that is already gone still needs a number of its own.
		t = &table{id: parseTableID(string(m.table)), known: &schema.Table{OID: math.MaxUint32 - uint32(len(d.tables)), Identity: schema.IdentityDefault}}
		d.tables[string(m.table)] = t
	}
	found, err := d.Lookup(t.id, uint32(m.txID))
	switch t.lookedUp = m.micros; {
	case errors.Is(err, ErrNotTable):
		t.wire = nil
		return t, nil
	case err != nil:
		return nil, fmt.Errorf("looking up %s: %w", t.id, err)
	case fits && t.wire != nil && (found == nil || reflect.DeepEqual(found, t.known)):
		return t, nil
	case found != nil:
		t.known = found
	}
	t.shape(row, m.typeNames)
	event.Relation, d.owners[t.wire.OID] = t.wire, t
	return t, nil
}

// row never returns nil, which would mean that there is no row.
func (d *Decoder) row(row schema.Row, datums []datum, t *table) (schema.Row, error) {
	if row == nil || cap(row) < len(datums) {
		row = make(schema.Row, len(datums))
	}
	row = row[:len(datums)]
	for i := range datums {
		switch value := &datums[i].value; {
		case value.number == 0:
			row[i] = schema.Datum{}
		case value.number == datumMissing:
			row[i] = schema.Datum{Presence: schema.Unchanged}
		case value.number == datumString || value.number == datumBytes && datums[i].oid != pgtype.ByteaOID:
			row[i] = schema.Datum{Text: value.bytes, Presence: schema.Present}
		default:
			start := len(d.text)
			var ok bool
			if d.text, ok = appendText(d.text, &datums[i]); !ok {
				return row, fmt.Errorf("decoderbufs sent column %s of %s in a form that only its old versions use: upgrade the plugin, or use pgoutput", datums[i].name, t.id)
			}
			row[i] = schema.Datum{Text: d.text[start:len(d.text):len(d.text)], Presence: schema.Present}
		}
	}
	return row, nil
}
