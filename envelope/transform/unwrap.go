package transform

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// What becomes of a delete.
type deleteMode uint8

const (
	deleteDropped   deleteMode = iota
	deleteNulled               // a null value that keeps its schema
	deleteTombstone            // a null value without one
	deleteRewritten            // the row before, marked by __deleted
)

// unwrap is ExtractNewRecordState: it replaces a change event with its row.
type unwrap struct {
	deletes         deleteMode
	keepsTombstones bool
	fields, headers []metadata
	routeBy         string
	defaults        bool // of the option, which covers only rewritten rows
	alwaysDefaults  bool // where Debezium has no option
	dropper         fieldDropper
}

func newUnwrap(o *options) planner {
	u := &unwrap{alwaysDefaults: o.settings.ReplaceNull}
	u.readDeleteMode(o)
	o.formerly("add.fields", "add.source.fields")
	u.fields, u.headers = o.metadata("add.fields", "the row"), o.metadata("add.headers", "the headers")
	if o.retired("operation.header", "list op in add.headers") && o.boolean("operation.header", false, "") {
		u.headers = append(u.headers, metadata{name: "op", alias: "__op"})
	}
	u.routeBy = o.text("route.by.field", "", "A string column whose value becomes the topic, unless it is blank.")
	u.defaults = o.nullDefaults() && u.deletes == deleteRewritten
	u.dropper = o.fieldDropper()
	o.warnOfTruncates()
	return u.plan
}

func (u *unwrap) readDeleteMode(o *options) {
	const name = "delete.tombstone.handling.mode"
	mode := o.choice(name, "tombstone", "What becomes of a delete and its tombstone.",
		"tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
	u.keepsTombstones = mode == "rewrite-with-tombstone"
	if o.isSet(name) {
		o.inert(name+" is set", "delete.handling.mode", "drop.tombstones")
	} else if deletes, tombstones := o.retired("delete.handling.mode", "set "+name), o.retired("drop.tombstones", "set "+name); deletes || tombstones {
		mode = o.choice("delete.handling.mode", "drop", "", "drop", "rewrite", "none")
		u.keepsTombstones = !o.boolean("drop.tombstones", true, "")
	}
	u.deletes = map[string]deleteMode{
		"drop": deleteDropped, "tombstone": deleteNulled, "none": deleteNulled, "delete-to-tombstone": deleteTombstone,
		"rewrite": deleteRewritten, "rewrite-with-tombstone": deleteRewritten,
	}[mode]
}

func (u *unwrap) plan(p *plan) (step, error) {
	if !isEnvelope(p.shape.Value) {
		return byNullness(u.planTombstone(p), pass), nil
	}
	before, after, err := images(p.shape.Value)
	if after.schema == nil {
		return nil, err
	} else if err != nil {
		before = after // a decoded message has no row before
	}
	addHeaders, shape := p.addHeaders(valuePart, p.resolve(u.headers)...)
	onRow, onDelete, onTombstone := u.planRow(p.on(shape), after, false), u.planDelete(p.on(shape), before, after), u.planTombstone(p)
	if len(u.headers) > 0 {
		onRow, onDelete = addHeaders.then(onRow), addHeaders.then(p.bequeath).then(onDelete)
	}
	return func(r *envelope.Record) error {
		switch {
		case !after.find(&r.Value).IsNull():
			return onRow(r)
		case !before.find(&r.Value).IsNull():
			return onDelete(r)
		case r.Value.IsNull():
			return onTombstone(r)
		}
		return errDropped
	}, nil
}

func (u *unwrap) planTombstone(p *plan) step {
	if !u.keepsTombstones {
		return drop
	}
	var headers []field
	for _, m := range u.headers {
		if m.name == "op" {
			headers = append(headers, constant(m.alias, schema.Required(schema.String), schema.StringValue(string(envelope.Delete))))
		}
	}
	add, _ := p.addHeaders(valuePart, headers...)
	return add
}

func (u *unwrap) planDelete(p *plan, before, after field) step {
	switch u.deletes {
	case deleteNulled:
		return u.replaceValue(p, before, after)
	case deleteTombstone:
		return u.replaceValue(p, before, constant("", nil, null))
	case deleteRewritten:
		return u.planRow(p, before, true)
	}
	return drop
}

func (u *unwrap) planRow(p *plan, image field, deleted bool) step {
	row := image.typed(withOptional(image.schema, false))
	added := p.resolve(u.fields)
	if u.deletes == deleteRewritten {
		added = slices.Insert(added, 0, constant("__deleted", schema.Optional(schema.String), schema.StringValue(strconv.FormatBool(deleted))))
	}
	if len(added) > 0 {
		columns, err := image.members(u.defaults)
		if err == nil {
			row, err = p.assemble(basics(schema.Struct, image.schema), append(columns, added...))
		}
		if err != nil {
			return fail(err)
		}
	}
	return u.replaceValue(p, image, row)
}

// replaceValue returns the step that routes by a column of image, makes value the record's, and drops fields.
func (u *unwrap) replaceValue(p *plan, image, value field) step {
	shape := valuePart.reshape(p.shape, value.schema)
	replace := u.dropper.after(valuePart.store(shape, valuePart, value), p.on(shape))
	if u.routeBy == "" {
		return replace
	}
	column, err := image.memberOfType(schema.String, u.alwaysDefaults, u.routeBy)
	if err != nil {
		return fail(fmt.Errorf("route.by.field: %w", err))
	}
	return func(r *envelope.Record) error {
		if topic := column.find(&r.Value).Bytes(); len(bytes.TrimSpace(topic)) > 0 {
			r.Topic = p.intern(topic)
		}
		return replace(r)
	}
}
