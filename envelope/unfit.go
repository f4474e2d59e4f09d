package envelope

import (
	"errors"

	"github.com/walfeed/walfeed/schema"
)

// UnfitChange is a change that cannot be made a record. It is borrowed for the length of the call that receives it.
type UnfitChange struct {
	Table *schema.Table // nil for a logical decoding message
	Topic string        // before any transform
	LSN   uint64
	// Key is the one that its record would have had before any transform, in which a field that is itself
	// unfit is null. KeySchema is nil if there is none.
	KeySchema *schema.Schema
	Key       schema.Value
	Err       error // it never quotes a value
}

// oldRowError is a failure to convert the old row of a change.
type oldRowError struct{ err error }

func (e *oldRowError) Error() string { return "in the old row, " + e.err.Error() }
func (e *oldRowError) Unwrap() error { return e.err }

func (b *Builder) reject(change *UnfitChange) error {
	switch {
	case b.replaying:
		return nil // it was passed over when this part of the transaction was published
	case b.delivery == nil:
		return change.Err
	}
	return b.delivery.Reject(change)
}

// reject reports a change that cannot be converted. If that is tolerated, it
// still emits what is true of the change, so that no stale row stays behind.
func (p *Plan) reject(change *Change, cause error) error {
	_, inOldRow := errors.AsType[*oldRowError](cause)
	view := rowView{row: change.After, old: change.Before}
	if inOldRow || change.After == nil {
		view = rowView{row: change.Before}
	}
	unfit := UnfitChange{Table: p.table, Topic: p.topic, LSN: change.Source.LSN, Err: cause}
	unfit.KeySchema, unfit.Key = p.describeKey(&view)
	if err := p.builder.reject(&unfit); err != nil || change.Before == nil {
		return err
	}
	oldKey, oldIsFit := p.convertKey(&rowView{row: change.Before})
	var newKey []schema.Value
	newIsFit := false
	if change.After != nil {
		newKey, newIsFit = p.convertKey(&rowView{row: change.After, old: change.Before})
	}
	return p.emitRest(change, inOldRow, oldIsFit && (change.After == nil || newIsFit && !equal(oldKey, newKey)))
}

// emitRest emits a rejected change without its unfit row. If that is the old
// one, as in the update that mends a row, the change goes out as it would under
// a replica identity of the key alone. endsKey says that no row is left under the old key.
func (p *Plan) emitRest(change *Change, inOldRow, endsKey bool) error {
	rest := Change{Op: Delete, KeyOnly: true, Source: change.Source, shrunk: change.shrunk}
	if endsKey {
		rest.Before = make(schema.Row, len(change.Before))
		for i := range p.key {
			rest.Before[p.key[i].position] = change.Before[p.key[i].position]
		}
	}
	if inOldRow && change.After != nil {
		rest.Op, rest.After, rest.Reread = change.Op, make(schema.Row, len(change.After)), change.Reread
		view := rowView{row: change.After, old: change.Before}
		for position := range rest.After {
			rest.After[position] = *view.datum(position)
		}
	}
	if rest.Before == nil && rest.After == nil || change.isRest {
		return nil
	}
	rest.isRest = true
	return p.Emit(&rest)
}

// convertKey converts the columns of a row's key, and reports whether it has a key whose values are all there.
func (p *Plan) convertKey(view *rowView) (key []schema.Value, whole bool) {
	key, whole = make([]schema.Value, len(p.key)), len(p.key) > 0
	for i := range p.key {
		c := &p.key[i]
		if len(view.datum(c.position).Text) <= largeEventBytes {
			if value, err := p.convertRare(c, view); err == nil {
				key[i] = value
			}
		}
		whole = whole && !key[i].IsNull()
	}
	return key, whole
}

// describeKey returns a row's key under a schema that allows nulls.
func (p *Plan) describeKey(view *rowView) (*schema.Schema, schema.Value) {
	if len(p.key) == 0 {
		return nil, schema.Value{}
	}
	described := &schema.Schema{Type: schema.Struct}
	for i := range p.key {
		described.Fields = append(described.Fields, field(p.key[i].field, optional(p.key[i].Schema)))
	}
	key, _ := p.convertKey(view)
	return described, schema.ItemsValue(key)
}

// unencodableError is a converter's refusal of a schema.
type unencodableError struct{ err error }

func (e *unencodableError) Error() string { return e.err.Error() }
func (e *unencodableError) Unwrap() error { return e.err }

// Unencodable marks an error that comes of what a record holds, and not of a setting or an outage that
// would fail every record. errors.tolerance=all skips such a record.
func Unencodable(err error) error { return &unencodableError{err} }

// IsUnencodable reports whether err was marked by Unencodable.
func IsUnencodable(err error) bool {
	_, marked := errors.AsType[*unencodableError](err)
	return marked
}
