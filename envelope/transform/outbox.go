package transform

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/envelope"
)

// outbox is the outbox EventRouter: it turns an insert into an outbox table into the event that the row describes.
type outbox struct {
	columns          outboxColumns
	placements       []placement
	skipsMissing     bool
	topic            envelope.Rewrite
	emptyIsTombstone bool
	expands          bool
	json             jsonRules
	onUpdate         string
	defaults         bool
}

// outboxColumns names the columns that have a role.
type outboxColumns struct {
	id, key, payload, route string
	timestamp, version      string // may be empty
}

// A placement is an item of table.fields.additional.placement.
type placement struct{ column, place, alias string }

func newOutbox(o *options) planner {
	box := &outbox{
		columns: outboxColumns{
			id:        o.text("table.field.event.id", "id", "The column for the header id."),
			key:       o.text("table.field.event.key", "aggregateid", "The column for the key."),
			payload:   o.text("table.field.event.payload", "payload", "The column for the value."),
			timestamp: o.text("table.field.event.timestamp", "", "A timestamp column for the record's timestamp, instead of the event's ts_ms."),
			version:   o.text("table.field.event.schema.version", "", "An integer column for the version of the value's schema, if columns are placed in it."),
			route:     o.text("route.by.field", "aggregatetype", "The column from which the topic is made."),
		},
		topic: o.rewrite("route.topic.regex", "(?<routedByValue>.*)", "route.topic.replacement", "outbox.event.${routedByValue}",
			"the value of route.by.field"),
		emptyIsTombstone: o.boolean("route.tombstone.on.empty.payload", false, "Whether a null or blank payload makes a tombstone."),
		expands:          o.boolean("table.expand.json.payload", false, "Whether a payload that is a JSON object becomes a struct."),
		json: jsonRules{
			keepsNulls:       o.choice("table.json.payload.null.behavior", "ignore", "What becomes of a null in it.", "ignore", "optional_bytes") != "ignore",
			keepsEmptyArrays: o.choice("table.json.payload.empty.array.behavior", "ignore", "What becomes of an empty array in it.", "ignore", "optional_string") != "ignore",
			names:            o.adjustment("field.name.adjustment.mode", "How its names are made legal in Avro."),
		},
		onUpdate: o.choice("table.op.invalid.behavior", "warn", "Whether an update is dropped with a warning, dropped with an error, or fails.", "warn", "error", "fatal"),
		defaults: o.settings.ReplaceNull,
	}
	o.outboxes = append(o.outboxes, box.columns)
	box.readPlacements(o)
	o.inert("Debezium does not use it either; see table.fields.additional.placement", "table.field.event.type")
	o.inert("the key is the column in table.field.event.key", "table.field.event.payload.id")
	o.inert("walfeed makes no tracing spans", "tracing.span.context.field", "tracing.operation.name", "tracing.with.context.field.only")
	o.warnOfTruncates()
	return box.plan
}

func (box *outbox) readPlacements(o *options) {
	const name = "table.fields.additional.placement"
	for _, item := range o.list(name, "More columns, each as column:place or column:place:alias. The places are header, envelope and partition.") {
		words := split(item, ":")
		if len(words) == 2 {
			words = append(words, words[0])
		}
		if len(words) != 3 || !slices.Contains([]string{"header", "envelope", "partition"}, strings.ToLower(words[1])) {
			o.refuse(name, "%q is not of the form column:place or column:place:alias, where place is header, envelope or partition", item)
			continue
		}
		box.placements = append(box.placements, placement{words[0], strings.ToLower(words[1]), words[2]})
	}
	box.skipsMissing = o.choice("table.field.additional.missing", "error", "What happens if the table lacks one of those columns.", "error", "ignore") == "ignore"
	if old := "table.fields.additional.error.on.missing"; o.retired(old, "set table.field.additional.missing") && !o.isSet("table.field.additional.missing") {
		box.skipsMissing = !o.boolean(old, true, "")
	}
}

func (box *outbox) plan(p *plan) (step, error) {
	if !isEnvelope(p.shape.Value) {
		return byNullness(drop, pass), nil
	}
	op, err := opReader(p.shape.Value)
	onInsert := planner(box.planInsert).step(p)
	return func(r *envelope.Record) error {
		switch op(r) {
		case envelope.Create, envelope.Read:
			return onInsert(r)
		case envelope.Update:
			return box.refuseUpdate(p)
		}
		return errDropped
	}, err
}

func (box *outbox) refuseUpdate(p *plan) error {
	const message = "a row of the outbox was updated, and only inserts are events"
	switch box.onUpdate {
	case "fatal":
		return errors.New(message + ": set table.op.invalid.behavior=warn to drop updates")
	case "error":
		p.log(slog.LevelError, message)
	default:
		p.log(slog.LevelWarn, message)
	}
	return errDropped
}
