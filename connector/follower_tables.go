package connector

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// streamTable is one shape of a table of the stream, with all that can be
// decided before its rows arrive.
type streamTable struct {
	postgres.Relation
	wire *schema.Table
	plan *envelope.Plan // nil when the table is not captured

	rereads       []bool // by column: whether a missing value is fetched
	reportedCause error  // why a value was last reported as unavailable
	enums         []enumColumn

	describedIn uint64 // the transaction

	// defersRows says that two rows may have one key inside a transaction, and that their old rows tell them apart.
	defersRows    bool
	key, identity []int // columns

	before, after schema.Row // a leaf's rows, in its parent's order
}

// enumColumn watches for labels that are newer than the plan, since ALTER TYPE
// causes no Relation message.
type enumColumn struct {
	wirePosition int
	labels       map[string]bool
}

type streamTables struct {
	last  *streamTable
	byOID map[uint32]*streamTable
}

func (t *streamTables) get(oid uint32) (*streamTable, error) {
	if t.last == nil || t.last.wire.OID != oid {
		if t.last = t.byOID[oid]; t.last == nil {
			return nil, fmt.Errorf("the stream holds a change of table %d without describing it", oid)
		}
	}
	return t.last, nil
}

// describe plans for a table's shape. Held steps keep the plan of their time.
func (f *follower) describe(ctx context.Context, wire *schema.Table) error {
	relation, err := f.session.source.Describe(ctx, wire, uint32(f.source.TxID))
	if err != nil {
		return err
	}
	if relation.Captured && f.onTable != nil {
		if err := f.onTable(ctx, relation.Table); err != nil {
			return err
		}
	}
	if err := f.learn(wire, relation); err != nil {
		return err
	}
	table := f.tables.byOID[wire.OID]
	table.describedIn = f.source.TxID
	return f.releaseBefore(ctx, wire.OID, table)
}

func (f *follower) learn(wire *schema.Table, relation postgres.Relation) (err error) {
	tables := &f.tables
	if known := tables.byOID[wire.OID]; known != nil && reflect.DeepEqual(known.Relation, relation) {
		return nil // the server describes a table again after every ANALYZE
	}
	table := &streamTable{Relation: relation, wire: wire}
	if relation.Captured {
		if table.plan, err = f.lane.plan(relation.Table); err != nil {
			return err
		}
		table.planColumns(f.session.config)
	}
	if tables.byOID == nil {
		tables.byOID = map[uint32]*streamTable{}
	}
	tables.byOID[wire.OID], tables.last = table, nil
	return nil
}

func (t *streamTable) planColumns(settings *config.Config) {
	columns := t.Table.Columns
	t.rereads = make([]bool, len(columns))
	for i := range columns {
		if columns[i].InIdentity {
			t.identity = append(t.identity, i)
		}
		published := t.plan.Publishes(i)
		t.rereads[i] = published && (!settings.Records.DebeziumValues || settings.Reselect.Covers(t.Table.ID, columns[i].Name))
		base := columns[i].Type
		for base.Base != nil {
			base = base.Base
		}
		if published && base.Kind == schema.KindEnum {
			t.enums = append(t.enums, newEnumColumn(t.wirePosition(i), base.Labels))
		}
	}
	t.key = t.plan.KeyColumns()
	t.defersRows = t.MayRepeat(t.key) && !slices.ContainsFunc(t.key, func(column int) bool { return !columns[column].InIdentity })
	if t.Order != nil {
		t.before, t.after = make(schema.Row, len(columns)), make(schema.Row, len(columns))
	}
}

func newEnumColumn(wirePosition int, labels []string) enumColumn {
	enum := enumColumn{wirePosition, make(map[string]bool, len(labels))}
	for _, label := range labels {
		enum.labels[label] = true
	}
	return enum
}

func (t *streamTable) wirePosition(column int) int {
	if t.Order == nil {
		return column
	}
	return t.Order[column]
}

func (t *streamTable) hasNewLabel(row schema.Row) bool {
	for _, enum := range t.enums {
		if label, ok := enum.in(row); ok && !enum.labels[string(label)] {
			return true
		}
	}
	return false
}

func (e enumColumn) in(row schema.Row) (label []byte, present bool) {
	if e.wirePosition >= len(row) {
		return nil, false
	}
	return row[e.wirePosition].Text, row[e.wirePosition].Presence == schema.Present
}

// describeAgain renews a description that was provisional, or lacks a label of an enum.
func (f *follower) describeAgain(ctx context.Context, table *streamTable, event *wal.Event) (*streamTable, error) {
	if err := f.describe(ctx, table.wire); err != nil {
		return nil, err
	}
	table = f.tables.byOID[table.wire.OID]
	// A label that has been renamed since is not worth asking about again.
	for _, enum := range table.enums {
		for _, row := range []schema.Row{event.Before, event.After} {
			if label, ok := enum.in(row); ok {
				enum.labels[string(label)] = true
			}
		}
	}
	return table, nil
}

// arrange puts the rows of the wire in the order of the table's columns.
func (t *streamTable) arrange(before, after schema.Row) (_, _ schema.Row, err error) {
	if width := len(t.wire.Columns); before != nil && len(before) != width || after != nil && len(after) != width {
		if len(before)+len(after) == 0 {
			// decoderbufs has no publication that would have refused the statement.
			return nil, nil, fmt.Errorf("%s has no replica identity, so its update or delete carries no row: exclude it, or ALTER TABLE %s REPLICA IDENTITY FULL and copy it again", t.wire.ID, t.wire.ID.SQL())
		}
		return nil, nil, fmt.Errorf("the stream holds a row that does not have the %d columns of %s", width, t.wire.ID)
	}
	if t.Order == nil {
		return before, after, nil
	}
	return t.reorder(before, t.before), t.reorder(after, t.after), nil
}

func (t *streamTable) reorder(row, into schema.Row) schema.Row {
	if row == nil {
		return nil
	}
	for column, position := range t.Order {
		into[column] = row[position]
	}
	return into
}
