package envelope

import (
	"errors"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

var opValues = ['u' + 1]schema.Value{
	Read: schema.StringValue("r"), Create: schema.StringValue("c"), Update: schema.StringValue("u"),
	Delete: schema.StringValue("d"), Truncate: schema.StringValue("t"),
}

// image is a converted row. Each part is nil where there is none.
type image struct {
	key, fields []schema.Value
	unchanged   bool // a field comes from an unchanged datum
}

// Emit hands the records of a change to the sink: none for a skipped change,
// two for a delete and its tombstone, three for a change of key.
func (p *Plan) Emit(change *Change) error {
	// An update may turn out to be a delete and a create.
	if change.Op != Update && p.Skips(change.Op) {
		return nil
	}
	if size := textBytes(change.Before) + textBytes(change.After); size > largeEventBytes {
		return p.emitLarge(change, size)
	}
	return p.convertAndEmit(change)
}

func (p *Plan) convertAndEmit(change *Change) error {
	p.builder.arena.Reset()
	var before, after image
	if err := p.convert(change, &before, &after); err != nil {
		return p.salvage(change, err)
	}
	err := p.emitImages(change, before, after)
	if err != nil && errors.Is(err, errRereadTooLarge) {
		smaller := p.withoutLargestReread(change)
		smaller.deleteSent = true
		return p.Emit(smaller)
	}
	return err
}

func (p *Plan) emitImages(change *Change, before, after image) error {
	switch change.Op {
	case Update:
		return p.emitUpdate(change, before, after)
	case Delete:
		return p.emitDelete(change, before, nil)
	case Truncate:
		return p.emit(change, Truncate, withoutKey, nil, nil, image{})
	default:
		return p.emit(change, change.Op, 0, nil, nil, after)
	}
}

// salvage deals with a change that could not be converted.
func (p *Plan) salvage(change *Change, err error) error {
	if null, ok := errors.AsType[*nullError](err); ok {
		relaxed, err := p.relax(null.position)
		if err != nil {
			return err
		}
		return relaxed.Emit(change)
	}
	if tolerance := p.builder.options.BadEvents; tolerance != Fail {
		return p.tolerate(tolerance, "dropped a change, as event.processing.failure.handling.mode allows", "", err)
	}
	return p.reject(change, err)
}

func (p *Plan) emitUpdate(change *Change, before, after image) error {
	if before.key != nil && !equal(before.key, after.key) {
		if !p.Skips(Delete) && !change.deleteSent {
			if err := p.emitDelete(change, before, after.key); err != nil {
				return err
			}
		}
		if p.Skips(Create) {
			return nil
		}
		return p.emit(change, Create, withOldKey, before.key, nil, after)
	}
	whole := change.Before != nil && !change.KeyOnly
	if p.Skips(Update) || p.builder.options.SkipUnchanged && whole && equal(before.fields, after.fields) {
		return nil
	}
	return p.emit(change, Update, 0, nil, before.fields, after)
}

func (p *Plan) emitDelete(change *Change, before image, newKey []schema.Value) error {
	var t traits
	if newKey != nil {
		t = withNewKey
	}
	if err := p.emit(change, Delete, t, newKey, before.fields, image{key: before.key}); err != nil || p.builder.options.NoTombstones {
		return err
	}
	p.address(t|withoutValue, before.key, newKey)
	p.builder.record.Value = schema.Value{}
	return p.builder.flush()
}

// emit sends one envelope, under the key of after.
func (p *Plan) emit(change *Change, op Op, t traits, otherKey, before []schema.Value, after image) error {
	b, source := p.builder, &change.Source
	if p.nanos != b.nanos {
		p.setClock()
	}
	p.source.set(source, b.xmin)
	p.envelope[envelopeSource] = p.source.value()
	p.envelope[envelopeBefore] = structOrNull(before)
	p.envelope[envelopeAfter] = structOrNull(after.fields)
	p.envelope[envelopeOp] = opValues[op]
	if p.collection != nil {
		p.envelope[envelopeTransaction] = b.count(p.collection, source)
	}
	if p.commitTime != nil {
		*p.commitTime = schema.IntValue(0)
		if op != Read {
			*p.commitTime = p.source.values[sourceMillis]
		}
	}
	if after.unchanged || len(change.Reread) > 0 && op != Delete {
		t = p.nameDoubtfulFields(change, t)
	}
	p.address(t, after.key, otherKey)
	if op == Truncate && !b.options.DebeziumShape {
		b.record.Partition = EveryPartition
	}
	b.record.Value = schema.ItemsValue(p.envelope)
	if t&withReread != 0 {
		return p.attempt(change)
	}
	return b.flush()
}

// nameDoubtfulFields fills the headers that list the re-read and the unavailable fields, and adds their traits.
func (p *Plan) nameDoubtfulFields(change *Change, t traits) traits {
	unavailable := p.unavailable(change)
	if len(change.Reread) > 0 {
		t |= withReread
	}
	if len(unavailable) > 0 {
		t |= withUnavailable
	}
	headers := p.variant(t).headers
	if t&withUnavailable != 0 {
		headers[len(headers)-1] = p.fieldNames(unavailable)
		headers = headers[:len(headers)-1]
	}
	if t&withReread != 0 {
		headers[len(headers)-1] = p.fieldNames(change.Reread)
	}
	return t
}

// address sets all of the builder's record but its value.
func (p *Plan) address(t traits, key, otherKey []schema.Value) {
	v, record := p.variant(t), &p.builder.record
	if otherKey != nil {
		v.headers[0] = schema.ItemsValue(otherKey)
	}
	record.Shape, record.Topic, record.Partition, record.Headers = &v.shape, p.topic, PartitionByKey, v.headers
	record.Key = structOrNull(key)
}

func (p *Plan) fieldNames(positions []int) schema.Value {
	names := p.builder.arena.Values(len(positions))[:0]
	for i := range p.fields {
		if c := &p.fields[i]; slices.Contains(positions, c.position) {
			names = append(names, c.fieldValue)
		}
	}
	return schema.ItemsValue(names)
}

func structOrNull(fields []schema.Value) schema.Value {
	if fields == nil {
		return schema.Value{}
	}
	return schema.ItemsValue(fields)
}

func equal(a, b []schema.Value) bool {
	x, y := schema.ItemsValue(a), schema.ItemsValue(b)
	return x.Equal(&y)
}
