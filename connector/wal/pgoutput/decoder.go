// Package pgoutput decodes version 1 of PostgreSQL's own logical replication
// protocol, without allocating for a row.
package pgoutput

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema"
)

// microsTo2000 is the distance from the Unix epoch to PostgreSQL's.
const microsTo2000 = 946_684_800_000_000

// Decoder implements wal.Decoder. It reuses its rows from message to message.
type Decoder struct {
	Publication string
	// Messages asks for logical decoding messages, which needs PostgreSQL 14.
	Messages bool
	// Extra holds further plugin options.
	Extra []Option

	before, after schema.Row
	typeNames     map[uint32]string // of the Type messages that precede a Relation message
}

// Option is an option of the plugin.
type Option struct{ Name, Value string }

// Arguments implements wal.Decoder.
func (d *Decoder) Arguments() []string {
	options := []Option{{"proto_version", "1"}, {"publication_names", schema.QuoteIdentifier(d.Publication)}}
	if d.Messages {
		options = append(options, Option{"messages", "true"})
	}
	var arguments []string
	for _, option := range append(options, d.Extra...) {
		// The replication grammar gives a backslash no meaning.
		arguments = append(arguments, schema.QuoteIdentifier(option.Name)+" '"+strings.ReplaceAll(option.Value, "'", "''")+"'")
	}
	return arguments
}

// Decode implements wal.Decoder.
func (d *Decoder) Decode(payload []byte, event *wal.Event) error {
	in := reader{rest: payload}
	tag := in.byte()
	switch tag {
	case 'I':
		d.change(&in, wal.Insert, event)
	case 'U':
		d.change(&in, wal.Update, event)
	case 'D':
		d.change(&in, wal.Delete, event)
	case 'B':
		event.Kind, event.CommitLSN = wal.Begin, in.uint64()
		event.Micros, event.TxID = int64(in.uint64())+microsTo2000, in.uint32()
	case 'C':
		in.take(1 + 8) // flags, and where the commit record starts
		event.Kind, event.LSN = wal.Commit, in.uint64()
		in.take(8) // the time, known from Begin
	case 'R':
		event.Relation = relation(&in, d.typeNames)
		d.typeNames = nil
	case 'T':
		truncate(&in, event)
	case 'M':
		event.Kind, event.Transactional, event.LSN = wal.Message, in.byte()&1 != 0, in.uint64()
		event.Prefix, event.Content = in.string(), in.counted()
	case 'O':
		event.Kind, event.OriginLSN, event.Origin = wal.Origin, in.uint64(), in.string()
	case 'Y':
		d.noteType(&in)
	default:
		return fmt.Errorf("pgoutput sent a message of the unknown kind %q", tag)
	}
	if in.malformed || len(in.rest) > 0 {
		return fmt.Errorf("pgoutput sent a malformed message of kind %q", tag)
	}
	return nil
}

// Release implements wal.Decoder.
func (d *Decoder) Release() {
	clear(d.before[:cap(d.before)])
	clear(d.after[:cap(d.after)])
}

func (d *Decoder) noteType(in *reader) {
	if d.typeNames == nil {
		d.typeNames = map[uint32]string{}
	}
	oid := in.uint32()
	d.typeNames[oid] = qualifiedName(in).String()
}

func qualifiedName(in *reader) schema.TableID {
	return schema.TableID{Schema: cmp.Or(in.string(), "pg_catalog"), Name: in.string()}
}

func (d *Decoder) change(in *reader, kind wal.Kind, event *wal.Event) {
	event.Kind, event.Table = kind, in.uint32()
	event.Before, event.After, event.KeyOnly = nil, nil, false
	tag := in.byte()
	if kind != wal.Insert && (tag == 'K' || tag == 'O') {
		d.before = tuple(in, d.before)
		event.Before, event.KeyOnly = d.before, tag == 'K'
		if kind == wal.Delete {
			return
		}
		tag = in.byte()
	}
	if tag != 'N' || kind == wal.Delete {
		in.fail()
	}
	d.after = tuple(in, d.after)
	event.After = d.after
}

// tuple never returns nil, which would mean that there is no row.
func tuple(in *reader, row schema.Row) schema.Row {
	count := in.count(int(in.uint16()))
	if row == nil || cap(row) < count {
		row = make(schema.Row, count)
	}
	row = row[:count]
	for i := range row {
		switch in.byte() {
		case 't':
			row[i] = schema.Datum{Text: in.counted(), Presence: schema.Present}
		case 'n':
			row[i] = schema.Datum{}
		case 'u':
			row[i] = schema.Datum{Presence: schema.Unchanged}
		default:
			in.fail()
		}
	}
	return row
}

func relation(in *reader, typeNames map[uint32]string) *schema.Table {
	table := &schema.Table{OID: in.uint32(), ID: qualifiedName(in), Identity: schema.ReplicaIdentity(in.byte())}
	table.Columns = make([]schema.Column, in.count(int(in.uint16())))
	for i := range table.Columns {
		table.Columns[i] = schema.Column{InIdentity: in.byte()&1 != 0, Name: in.string(), Type: &schema.ColumnType{OID: in.uint32()}, Modifier: int32(in.uint32())}
		table.Columns[i].Type.Name = typeNames[table.Columns[i].Type.OID]
	}
	return table
}

func truncate(in *reader, event *wal.Event) {
	event.Kind, event.Tables = wal.Truncate, make([]uint32, in.count(int(in.uint32())))
	in.take(1) // CASCADE and RESTART IDENTITY
	for i := range event.Tables {
		event.Tables[i] = in.uint32()
	}
}
