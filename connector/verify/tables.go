package verify

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// readTable spills a table's rows as of the reader's position. Those of a read that fails do not count.
func (v *verifier) readTable(ctx context.Context, r *reader, table postgres.Captured) error {
	var asDebezium []cell
	read, rowsByTopic := len(v.finishedReads), map[int]int64{}
	v.finishedReads = append(v.finishedReads, false)
	plan, err := v.planRows(ctx, v.Config, table.Table, func(row *entry) error {
		rowsByTopic[row.Topic]++
		row.AsDebezium, row.Read = asDebezium, read
		return v.rows.add(row)
	})
	if err != nil {
		return err
	}
	if len(plan.KeyColumns()) == 0 {
		v.keyless = append(v.keyless, table.Table.ID.String())
		return nil
	}
	plans := []*envelope.Plan{plan}
	if v.Debezium != nil {
		theirs, err := v.planRows(ctx, v.Debezium, table.Table, func(row *entry) error {
			asDebezium = row.Cells
			return nil
		})
		if err != nil {
			return err
		}
		plans = []*envelope.Plan{theirs, plan}
	}
	change := envelope.Change{Op: envelope.Read, Source: envelope.Source{Micros: r.position.time.UnixMicro(), Snapshot: envelope.SnapshotMiddle}}
	emit := func(row schema.Row) error {
		change.After = row
		for _, plan := range plans {
			if err := plan.Emit(&change); err != nil {
				return err
			}
		}
		return nil
	}
	if err := r.whileLocked(ctx, table, func() error { return r.eachRow(ctx, table, plan.Publishes, emit) }); err != nil {
		return err
	}
	v.finishedReads[read], v.positions[table.Table.ID], v.latest = true, r.position, r.position
	for topic, count := range rowsByTopic {
		v.topics[topic].Rows += count
	}
	if len(rowsByTopic) > 0 {
		return nil
	}
	return v.noteEmptyTable(table.Table)
}

// planRows returns a plan that hands each row to take, as it would be read back under cfg.
func (v *verifier) planRows(ctx context.Context, cfg *config.Config, table *schema.Table, take func(*entry) error) (*envelope.Plan, error) {
	encoders := rowEncoders{verifier: v, converters: cfg.Converters, planned: map[shapeOnTopic]*rowEncoder{}}
	return envelope.NewBuilder(&cfg.Records, cfg.Transforms.Sink(func(record *envelope.Record) error {
		row, err := encoders.readBack(ctx, record)
		if err != nil {
			return err
		}
		return take(row)
	})).Plan(table)
}

// noteEmptyTable finds the topic of a table that gave no record, as that may hold extra keys.
// A truncate is routed like a row, and needs no values.
func (v *verifier) noteEmptyTable(table *schema.Table) error {
	options := v.Config.Records
	options.Skipped = nil
	topic := ""
	plan, err := envelope.NewBuilder(&options, v.Config.Transforms.Sink(func(record *envelope.Record) error {
		topic = strings.Clone(record.Topic)
		return nil
	})).Plan(table)
	if err != nil {
		return err
	}
	if err := plan.Emit(&envelope.Change{Op: envelope.Truncate}); err != nil || topic == "" {
		v.Logger.Warn("the table is empty and its topic is not compared, because the transforms do not show which that is", "table", table.ID)
		return nil
	}
	v.topicIndex(topic)
	return nil
}

func (v *verifier) topicIndex(name string) int {
	index := slices.IndexFunc(v.topics, func(t Topic) bool { return t.Name == name })
	if index < 0 {
		index, v.topics = len(v.topics), append(v.topics, Topic{Name: name})
	}
	return index
}

// rowEncoders write rows as the connector would, so that both sides are read by the same code.
type rowEncoders struct {
	*verifier
	converters config.Converters
	planned    map[shapeOnTopic]*rowEncoder
}

type shapeOnTopic struct {
	shape *envelope.Shape
	topic string
}

type rowEncoder struct {
	topic      int
	key, value envelope.Encoder
	record     kgo.Record
}

func (r *rowEncoders) readBack(ctx context.Context, record *envelope.Record) (_ *entry, err error) {
	encoder := r.planned[shapeOnTopic{record.Shape, record.Topic}]
	if encoder == nil {
		if encoder, err = r.plan(ctx, record.Shape, strings.Clone(record.Topic)); err != nil {
			return nil, err
		}
	}
	encoded := &encoder.record
	if encoded.Key, err = encoder.key(append(encoded.Key, 0)[:0], &record.Key); err != nil {
		return nil, err
	}
	if encoded.Value, err = encoder.value(append(encoded.Value, 0)[:0], &record.Value); err != nil {
		return nil, err
	}
	event, err := r.decode(ctx, encoded)
	if err != nil {
		return nil, err
	}
	if event.After == nil || event.Source == nil {
		return nil, errNoEnvelope
	}
	return &entry{Topic: encoder.topic, Key: event.key, Cells: r.cells(event.After, false)}, nil
}

var errNoEnvelope = errors.New("its records are not change events with a key, `after` and `source`, in JSON or Avro: " +
	"without those, as after ExtractNewRecordState, a topic cannot be replayed up to a position")

func (r *rowEncoders) plan(ctx context.Context, shape *envelope.Shape, topic string) (*rowEncoder, error) {
	if shape.Key == nil || shape.Value == nil {
		return nil, errNoEnvelope
	}
	key, keyHeaders, keyErr := envelope.PlanEncoder(ctx, r.converters.Key, topic, shape.Key)
	value, valueHeaders, valueErr := envelope.PlanEncoder(ctx, r.converters.Value, topic, shape.Value)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	encoder := &rowEncoder{topic: r.topicIndex(topic), key: key, value: value, record: kgo.Record{Topic: topic}}
	for _, header := range slices.Concat(keyHeaders, valueHeaders) {
		encoder.record.Headers = append(encoder.record.Headers, kgo.RecordHeader{Key: header.Name, Value: header.Value})
	}
	r.planned[shapeOnTopic{shape, topic}] = encoder
	return encoder, nil
}
