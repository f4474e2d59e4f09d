package flink

import (
	"bytes"
	"fmt"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// An event is an incoming record, taken apart.
type event struct {
	*envelope.Record
	op            envelope.Op
	before, after *schema.Value
	commitTime    schema.Value
	arena         *schema.Arena
	next          envelope.Sink
}

var (
	inserted, updatedFrom, updatedTo, deleted = schema.StringValue("+I"), schema.StringValue("-U"), schema.StringValue("+U"), schema.StringValue("-D")
	createOp                                  = schema.StringValue("c")
	canalInsert, canalUpdate, canalDelete     = schema.StringValue("INSERT"), schema.StringValue("UPDATE"), schema.StringValue("DELETE")
)

func (o *Output) emit(r *envelope.Record, arena *schema.Arena, next envelope.Sink) error {
	fields := r.Value.Items()
	e := event{Record: r, op: envelope.Op(fields[o.positions.op].Bytes()[0]), arena: arena, next: next}
	e.before, e.after, e.commitTime = &fields[o.positions.before], &fields[o.positions.after], schema.IntValue(0)
	if e.op != envelope.Read {
		e.commitTime = fields[o.positions.source].Items()[o.positions.millis]
	}
	if err := o.admit(e.op); err != nil {
		return err
	}
	for i, position := range o.keptHeaders {
		o.record.Headers[i] = r.Headers[position]
	}
	beforeKind, afterKind := deleted, inserted
	if e.op == envelope.Update {
		beforeKind, afterKind = updatedFrom, updatedTo
	}
	before, beforeKey, err := o.image(&e, e.before, beforeKind)
	if err != nil {
		return err
	}
	after, key, err := o.image(&e, e.after, afterKind)
	if err != nil {
		return err
	}
	if e.op == envelope.Delete {
		if key = beforeKey; o.softDelete {
			e.op, before, after = envelope.Create, after, before
		}
	}
	if o.Format == UpsertJSON || o.Format == DorisJSON {
		return o.emitRow(&e, before, beforeKey, after, key)
	}
	if err := o.send(&e, key, o.wrap(&e, before, after)); err != nil || e.op != envelope.Delete || o.options.Records.NoTombstones {
		return err
	}
	return o.send(&e, key, schema.Value{})
}

// admit refuses a change that consumers of this output would get wrong.
func (o *Output) admit(op envelope.Op) error {
	switch flat := o.Format == UpsertJSON || o.Format == DorisJSON; {
	case op == envelope.Create || op == envelope.Read:
	case op == envelope.Truncate && (o.options.ForFlink || o.Format != DebeziumJSON):
		return fmt.Errorf("table %s was truncated, which Flink's formats cannot tell: empty it downstream, "+
			"and set skipped.operations=t (debezium.skipped.operations in a job) to go on", o.Table.ID)
	case op == envelope.Truncate:
	case op == envelope.Delete && o.softDeleteFault() != nil:
		return o.softDeleteFault()
	case flat && len(o.Key) == 0:
		return fmt.Errorf("a row of table %s was changed, which %s cannot tell without a key: select its key, or name one in primary-keys", o.Table.ID, o.Format)
	case o.untracked != "" && (flat || op == envelope.Delete):
		return fmt.Errorf("the job's key has the column %s, whose old value PostgreSQL did not log: use the table's own key, "+
			"or run ALTER TABLE %s REPLICA IDENTITY FULL and copy the table again", o.untracked, o.Table.ID.SQL())
	}
	return nil
}

// softDeleteFault refuses to pass off the filler of an old row as a new row's values.
func (o *Output) softDeleteFault() error {
	if o.unkept == "" {
		return nil
	}
	return fmt.Errorf("SOFT_DELETE needs the old value of column %s, which PostgreSQL does not log: run ALTER TABLE %s REPLICA IDENTITY FULL",
		o.unkept, o.Table.ID.SQL())
}

// image projects a row, which may be null, and finds its key.
func (o *Output) image(e *event, row *schema.Value, kind schema.Value) (projected, key schema.Value, err error) {
	if projected = *row; !row.IsNull() && !o.whole {
		if projected, err = o.fill(e, e.arena.Values(len(o.Columns)), o.Columns, row.Items(), kind); err != nil {
			return projected, key, err
		}
	}
	from := e.Key.Items()
	if o.keyInRow {
		from = row.Items()
	}
	if o.shape.Key == nil || from == nil && len(o.Key) > 0 {
		return projected, key, nil
	}
	values := e.arena.Values(len(o.Key) + 1)
	if key, err = o.fill(e, values[1:], o.Key, from, kind); o.options.Pipeline {
		values[0] = o.tableID
		key = schema.ItemsValue(values)
	}
	if o.options.CSVKey {
		key = schema.BytesValue(e.arena.Keep(appendCSV(e.arena.Buffer(), key.Items())))
	}
	return projected, key, err
}

func (o *Output) fill(e *event, values []schema.Value, columns []Column, from []schema.Value, kind schema.Value) (_ schema.Value, err error) {
	for i := range columns {
		switch column := &columns[i]; column.origin {
		case fromRow:
			values[i] = from[column.index]
		case fromConstant:
			values[i] = column.constant
		case fromCommitTime:
			values[i] = e.commitTime
		case fromRowKind:
			values[i] = kind
		}
		if convert := columns[i].convert; convert != nil && !values[i].IsNull() {
			if values[i], err = convert(values[i], e.arena); err != nil {
				return schema.Value{}, envelope.Unencodable(fmt.Errorf("table %s: column %s: %w", o.Table.ID, columns[i].Name, err))
			}
		}
	}
	return schema.ItemsValue(values), nil
}

// wrap puts the rows of a change in their envelope.
func (o *Output) wrap(e *event, before, after schema.Value) schema.Value {
	if o.Format == CanalJSON {
		kind := canalInsert
		switch e.op {
		case envelope.Update:
			kind = canalUpdate
		case envelope.Delete:
			kind, before, after = canalDelete, after, before
		default:
		}
		fields := append(e.arena.Values(3 + len(o.template))[:0], listOf(before, e.arena), listOf(after, e.arena), kind)
		return schema.ItemsValue(append(fields, o.template...))
	}
	fields := copyItems(&e.Value, 0, e.arena)
	fields[o.positions.before], fields[o.positions.after] = before, after
	if e.op == envelope.Create {
		fields[o.positions.op] = createOp
	}
	if o.options.Pipeline {
		source := copyItems(&fields[o.positions.source], 0, e.arena)
		source[o.positions.database], source[o.positions.table] = o.template[0], o.template[1]
		fields[o.positions.source] = schema.ItemsValue(source)
	}
	return schema.ItemsValue(fields)
}

// emitRow sends a change as bare rows. An update that moves a row to another key first deletes the old one.
func (o *Output) emitRow(e *event, before, beforeKey, after, key schema.Value) error {
	flagged := func(row schema.Value, flag int64) schema.Value {
		if o.Format == UpsertJSON && flag == 1 {
			return schema.Value{}
		} else if o.Format == UpsertJSON {
			return row
		}
		fields := copyItems(&row, 1, e.arena)
		fields[len(fields)-1] = schema.IntValue(flag)
		return schema.ItemsValue(fields)
	}
	if e.op == envelope.Delete || !before.IsNull() && !beforeKey.Equal(&key) {
		if err := o.send(e, beforeKey, flagged(before, 1)); err != nil || e.op == envelope.Delete {
			return err
		}
	}
	return o.send(e, key, flagged(after, 0))
}

func (o *Output) send(e *event, key, value schema.Value) error {
	record := &o.record
	record.Shape, record.Key, record.Value = &o.shape, key, value
	if value.IsNull() {
		record.Shape = &o.tombstone
	}
	if e.Partition != envelope.EveryPartition {
		return e.next(record)
	}
	broadcast := *record
	broadcast.Partition = envelope.EveryPartition
	return e.next(&broadcast)
}

func copyItems(value *schema.Value, spare int, arena *schema.Arena) []schema.Value {
	items := arena.Values(len(value.Items()) + spare)
	copy(items, value.Items())
	return items
}

func listOf(row schema.Value, arena *schema.Arena) schema.Value {
	if row.IsNull() {
		return row
	}
	return schema.ItemsValue(append(arena.Values(1)[:0], row))
}

func appendCSV(dst []byte, fields []schema.Value) []byte {
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		text := fields[i].Bytes()
		if !bytes.ContainsAny(text, ",\"\r\n") {
			dst = append(dst, text...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range text {
			if dst = append(dst, c); c == '"' {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '"')
	}
	return dst
}
