package connector

import (
	"slices"
	"strconv"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// maxWithheldEventBytes bounds the memory of withheldEvents.
const maxWithheldEventBytes = 32 << 20

// withheldEvents keeps the inserts that are withheld from an outbox that is not copied yet. Applications
// delete an event right after they insert it, and the copy would never see such a row. So when the delete is
// withheld too, the insert is published in its place.
type withheldEvents struct {
	byKey map[withheldKey]withheldEvent
	bytes int
}

type withheldKey struct {
	table uint32
	key   string
}

type withheldEvent struct {
	table *streamTable
	row   schema.Row
	bytes int
}

// withholdEvent is the gate's withholding of a change of an outbox.
func (c *copier) withholdEvent(step *step) {
	events, change := &c.withheldEvents, &step.change
	step.kind = wal.Nothing
	switch change.Op {
	case envelope.Create:
		if events.bytes > maxWithheldEventBytes {
			c.log.Warn("many events wait for the copy of an outbox, and those that are deleted before it are lost", "table", step.table.Table.ID.String())
			*events = withheldEvents{}
		}
		events.keep(step)
	case envelope.Delete:
		key := eventKey(step.table, change.Before)
		if event, kept := events.byKey[key]; kept {
			delete(events.byKey, key)
			events.bytes -= event.bytes
			step.kind, step.table = wal.Insert, event.table
			*change = envelope.Change{Op: envelope.Create, After: event.row, Source: change.Source}
		}
	}
}

func (e *withheldEvents) keep(insert *step) {
	event := withheldEvent{table: insert.table, row: slices.Clone(insert.change.After)}
	for i := range event.row {
		event.row[i].Text = slices.Clone(event.row[i].Text)
		event.bytes += datumBytes + len(event.row[i].Text)
	}
	if e.byKey == nil {
		e.byKey = map[withheldKey]withheldEvent{}
	}
	e.byKey[eventKey(insert.table, event.row)] = event
	e.bytes += event.bytes
}

// eventKey is made of the key's columns, or of the whole replica identity where there is no key.
func eventKey(table *streamTable, row schema.Row) withheldKey {
	var key []byte
	for position, column := range table.Table.Columns {
		if column.InIdentity && (len(table.Table.Key) == 0 || slices.Contains(table.Table.Key, position)) {
			key = strconv.AppendQuote(key, string(row[position].Text))
		}
	}
	return withheldKey{table.Table.OID, string(key)}
}
