package transform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// An outboxEvent makes events from the rows of one outbox table. Its fields' root is the change event.
type outboxEvent struct {
	*outbox
	p *plan // with the headers added

	key, payload, route field
	version, partition  *field  // nil when there is none
	beside              []field // the columns that are placed beside the payload
	wraps               bool    // the value is a struct around the payload
	rowName             string
	clock               func(*envelope.Record) int64

	topics   memo[string]
	variants stepCache[outboxVariant]
	expander jsonExpander
	current  schema.Value // the payload of the record at hand
}

// An outboxVariant is what the Shape of an event depends on.
type outboxVariant struct {
	payload *schema.Schema // nil for a tombstone
	route   string
	version int
}

func (box *outbox) planInsert(p *plan) (step, error) {
	row, err := whole(p.shape.Value).memberOfType(schema.Struct, false, "after")
	if err != nil {
		return nil, err
	}
	e := &outboxEvent{outbox: box, rowName: row.schema.Name, expander: jsonExpander{stage: p.stage, rules: box.json, name: box.columns.payload}}
	var id field
	var failures [5]error
	id, failures[0] = row.member(box.defaults, box.columns.id)
	e.key, failures[1] = row.member(box.defaults, box.columns.key)
	e.payload, failures[2] = row.member(box.defaults, box.columns.payload)
	e.route, failures[3] = row.memberOfType(schema.String, box.defaults, box.columns.route)
	e.clock, failures[4] = box.planClock(p.shape.Value, row)
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, fmt.Errorf("%w: name the outbox's columns in the table.field.event options, and keep other tables from the transform with a predicate", err)
	}
	headers, err := e.place(row)
	if err != nil {
		return nil, err
	}
	addHeaders, shape := p.addHeaders(valuePart, slices.Insert(headers, 0, id.as("id"))...)
	e.p = p.on(keyPart.reshape(shape, e.key.schema))
	return addHeaders.then(e.apply), nil
}

// place finds the additional columns, and returns those that become headers.
func (e *outboxEvent) place(row field) (headers []field, err error) {
	for _, placed := range e.placements {
		e.wraps = e.wraps || placed.place == "envelope"
		if e.skipsMissing && row.schema.FieldIndex(placed.column) < 0 {
			continue
		}
		column, err := row.member(e.defaults, placed.column)
		switch placed.place {
		case "header":
			headers = append(headers, column.as(placed.alias))
		case "envelope":
			e.beside = append(e.beside, column.as(placed.alias))
		case "partition":
			column, err = row.memberOfType(schema.Int32, e.defaults, placed.column)
			e.partition = &column
		}
		if err != nil {
			return nil, fmt.Errorf("table.fields.additional.placement: %w", err)
		}
	}
	if e.wraps && e.columns.version != "" {
		e.version = new(field)
		*e.version, err = row.memberOfType(schema.Int32, e.defaults, e.columns.version)
	}
	return headers, err
}

// planClock returns the function that gives an event's timestamp.
func (box *outbox) planClock(event *schema.Schema, row field) (func(*envelope.Record) int64, error) {
	processed, err := whole(event).member(false, "ts_ms")
	if err != nil || box.columns.timestamp == "" {
		return func(r *envelope.Record) int64 { return processed.find(&r.Value).Int() }, err
	}
	column, err := row.member(box.defaults, box.columns.timestamp)
	if err != nil {
		return nil, err
	}
	perSecond := unitsPerSecond[column.schema.Name]
	if perSecond == 0 {
		return nil, fmt.Errorf("field %q is of type %s, and must come from a timestamp without time zone", column.name, typeName(column.schema))
	}
	return func(r *envelope.Record) int64 {
		if value := column.find(&r.Value); !value.IsNull() {
			return value.Int() / (perSecond / 1000)
		}
		return processed.find(&r.Value).Int()
	}, nil
}

func (e *outboxEvent) apply(r *envelope.Record) (err error) {
	route := e.route.find(&r.Value)
	if route.IsNull() {
		return fmt.Errorf("field %q is null, so the event has no topic", e.route.name)
	}
	if r.Topic, err = e.topics.of(e.p.stage, route.Bytes(), e.topicFor); err != nil {
		return err
	}
	r.Key, r.Timestamp, r.Partition = *e.key.find(&r.Value), e.clock(r), envelope.PartitionByKey
	if e.partition != nil && !e.partition.find(&r.Value).IsNull() {
		r.Partition = int32(e.partition.find(&r.Value).Int())
	}
	if r.Timestamp < 0 || e.partition != nil && e.partition.find(&r.Value).Int() < 0 {
		return errors.New("Kafka takes no negative timestamp or partition")
	}
	variant := outboxVariant{payload: e.readPayload(r)}
	if e.wraps {
		variant.route = e.p.intern(route.Bytes())
	}
	if e.version != nil {
		variant.version = int(e.version.find(&r.Value).Int())
	}
	err = e.variants.of(e.p.stage, variant, func() step { return e.planValue(variant) })(r)
	e.current = null // or it would keep the record's memory
	return err
}

func (e *outboxEvent) topicFor(route string) (string, error) {
	topic, _, err := e.topic.Apply(route)
	e.p.spend(len(topic))
	return topic, err
}

// readPayload sets e.current and returns its schema. A payload that cannot be expanded stays as it is.
func (e *outboxEvent) readPayload(r *envelope.Record) *schema.Schema {
	e.current = *e.payload.find(&r.Value)
	isText := e.payload.schema.Type == schema.String && !e.current.IsNull()
	if e.emptyIsTombstone && (e.current.IsNull() || isText && len(bytes.TrimSpace(e.current.Bytes())) == 0) {
		e.current = null
		return nil
	}
	if !e.expands || !isText {
		return e.payload.schema
	}
	s, expanded, err := e.expander.expand(e.current.Bytes())
	if err != nil {
		e.p.log(slog.LevelWarn, "an outbox payload cannot be expanded and stays a string", slog.String("reason", err.Error()))
		return e.payload.schema
	}
	e.current = expanded
	return s
}

func (e *outboxEvent) planValue(variant outboxVariant) step {
	value := computed("payload", variant.payload, func(*envelope.Record) schema.Value { return e.current })
	if e.wraps && variant.payload != nil {
		header := &schema.Schema{Type: schema.Struct, Name: variant.route, Version: variant.version}
		if last := strings.LastIndexByte(e.rowName, '.') + 1; e.rowName != "" {
			header.Name = e.rowName[:last] + variant.route + "." + e.rowName[last:]
		}
		var err error
		if value, err = e.p.assemble(header, append([]field{value}, e.beside...)); err != nil {
			return fail(err)
		}
	}
	return valuePart.store(valuePart.reshape(e.p.shape, value.schema), valuePart, value)
}
