package envelope

import (
	"bytes"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/schema"
)

const (
	// largeEventBytes is the size from which an event is measured before it is converted and encoded.
	largeEventBytes = 1 << 20
	// hugeEventBytes is the size from which freeing an event is worth the loss of the transforms' plans.
	hugeEventBytes = 16 << 20
	// A change's values that are not published as the text they came in may have up to
	// maxConvertedBytes, and its arrays and maps up to maxElements, which take 24 bytes each.
	maxConvertedBytes = 64 << 20
	maxElements       = 4 << 20
)

func textBytes(row schema.Row) (total int) {
	for i := range row {
		total += len(row[i].Text)
	}
	return total
}

// IsLarge reports whether the event that is being emitted is large enough for its records to be worth measuring.
func (b *Builder) IsLarge() bool { return b.large }

// emitLarge refuses a change whose conversion alone would take too much memory, and keeps nothing of one that it emits.
func (p *Plan) emitLarge(change *Change, size int) error {
	p.builder.large = true
	defer p.releaseLarge(size)
	if err := p.checkConversion(change); err != nil {
		if len(change.Reread) > 0 && p.largestReread(change) >= 0 {
			return p.Emit(p.withoutLargestReread(change))
		}
		return p.salvage(change, err)
	}
	return p.convertAndEmit(change)
}

// releaseLarge drops every value that may point into a large row, and would keep all of it in memory.
func (p *Plan) releaseLarge(size int) {
	p.builder.releaseLarge(size)
	p.envelope[envelopeBefore], p.envelope[envelopeAfter] = schema.Value{}, schema.Value{}
	for _, v := range p.variants {
		for i := 0; v != nil && i < len(v.headers); i++ {
			if !v.shape.Headers[i].Constant {
				v.headers[i] = schema.Value{}
			}
		}
	}
}

func (b *Builder) releaseLarge(size int) {
	b.large, b.arena, b.record = false, schema.Arena{}, Record{}
	if size > hugeEventBytes && b.delivery != nil {
		b.delivery.Release()
	}
}

func (p *Plan) checkConversion(change *Change) error {
	var cost conversionCost
	if err := cost.add(p, &rowView{row: change.After, old: change.Before}); err != nil {
		return err
	}
	if err := cost.add(p, &rowView{row: change.Before}); err != nil {
		return &oldRowError{err}
	}
	return nil
}

// conversionCost is what converting some rows takes.
type conversionCost struct{ bytes, elements int }

// add counts a row, which may be nil, and names the column that passes a limit.
func (cost *conversionCost) add(p *Plan, view *rowView) error {
	for i := 0; view.row != nil && i < len(p.fields); i++ {
		c := &p.fields[i]
		text, t := view.datum(c.position).Text, p.table.Columns[c.position].Type.Root()
		if c.cut != nil {
			text = c.cut(text)
		}
		switch {
		case t.OID == pgtype.ByteaOID && !c.hidden:
			cost.bytes += len(text) / 2
		case c.hidden, c.Schema.Type == schema.String && t.Name != "hstore":
		default:
			cost.bytes, cost.elements = cost.bytes+len(text), cost.elements+bytes.Count(text, []byte{','})
		}
		if cost.bytes > maxConvertedBytes || cost.elements > maxElements {
			return fmt.Errorf("column %s: with its %d bytes, the change is over the limit of %d bytes or %d elements in values that are not text: "+
				"shorten or exclude the column", p.columnName(c.position), len(text), maxConvertedBytes, maxElements)
		}
	}
	return nil
}

// cutBeforeConverting spares a truncated bytea the decoding of what would be cut off.
func (p *Plan) cutBeforeConverting(c *column, length int) {
	if p.table.Columns[c.position].Type.Root().OID != pgtype.ByteaOID {
		return
	}
	// No form has fewer characters than bytes, and base64 needs its last group of three whole.
	keep := len(`\x`) + 2*(length+3)
	cut, convert := func(text []byte) []byte { return text[:min(len(text), keep)] }, c.Convert
	c.cut, c.Convert = cut, func(text []byte, arena *schema.Arena) (schema.Value, error) { return convert(cut(text), arena) }
}

// RawSize estimates the size of a record from its values, without encoding it.
func (r *Record) RawSize() int {
	size := rawSize(r.Shape.Key, &r.Key) + rawSize(r.Shape.Value, &r.Value)
	for i, header := range r.Shape.Headers {
		size += rawSize(header.Schema, &r.Headers[i])
	}
	return size
}

func rawSize(s *schema.Schema, value *schema.Value) int {
	if s == nil {
		return 0
	}
	size := len(value.Bytes())
	if s.Type == schema.String && !value.IsPlain() {
		size += escapeBytes(value.Bytes())
	}
	items := value.Items()
	for i := range items {
		size += 1 + rawSize(itemSchema(s, i), &items[i])
	}
	return size
}

func itemSchema(s *schema.Schema, position int) *schema.Schema {
	switch {
	case s.Type == schema.Struct && position < len(s.Fields):
		return s.Fields[position].Schema
	case s.Type == schema.Map && position%2 == 0:
		return s.Keys
	case s.Type == schema.Map:
		return s.Values
	}
	return s.Items
}

// escapeBytes counts what JSON adds for rare control characters, which make a text six times as long.
func escapeBytes(text []byte) (added int) {
	for _, c := range text {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			added += len(`\u0000`) - 1
		}
	}
	return added
}
