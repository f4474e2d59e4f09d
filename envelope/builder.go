package envelope

import (
	"time"

	"github.com/walfeed/walfeed/schema"
)

// Builder makes the records of one connector and hands them to a Sink. It and
// its Plans belong to one goroutine.
type Builder struct {
	options  *Options
	sink     Sink
	delivery Delivery // nil when there is nobody to ask
	arena    schema.Arena
	record   Record

	nanos     int64 // the clock
	xmin      uint64
	replaying bool
	large     bool // the event in hand has more than largeEventBytes

	transaction *transaction // nil without transaction metadata
	messages    *messages    // nil until the first
	heartbeat   *Shape
}

// NewBuilder returns a Builder whose clock shows the present.
func NewBuilder(options *Options, sink Sink) *Builder {
	b := &Builder{options: options, sink: sink, nanos: time.Now().UnixNano()}
	if options.Transactions {
		b.transaction = newTransaction(options)
	}
	return b
}

// SetClock sets the processing time of the records that follow.
func (b *Builder) SetClock(now time.Time) { b.nanos = now.UnixNano() }

// SetXmin sets source.xmin of the streamed records that follow; 0 is null.
func (b *Builder) SetXmin(xmin uint64) { b.xmin = xmin }

// SetReplaying drops records while it is on. The part of a split transaction
// that was already published goes through this way, so that transaction
// metadata counts on from where it was.
func (b *Builder) SetReplaying(on bool) { b.replaying = on }

// Heartbeat emits a heartbeat.
func (b *Builder) Heartbeat() error {
	if b.heartbeat == nil {
		names := b.options.SchemaNames
		b.heartbeat = &Shape{
			Key:   auxiliary(names.SchemaName("io.debezium.connector.common.ServerNameKey"), field("serverName", requiredString)),
			Value: auxiliary(names.SchemaName("io.debezium.connector.common.Heartbeat"), field("ts_ms", requiredInt64)),
		}
	}
	b.arena.Reset()
	return b.send(Record{
		Shape: b.heartbeat, Topic: b.options.Topics.heartbeatTopic(b.options.TopicPrefix), Partition: 0,
		Key: b.items(schema.StringValue(b.options.TopicPrefix)), Value: b.items(b.millis()),
	})
}

func (b *Builder) millis() schema.Value { return schema.IntValue(b.nanos / 1e6) }

// items returns a struct that lives until the next event.
func (b *Builder) items(values ...schema.Value) schema.Value {
	return schema.ItemsValue(append(b.arena.Values(len(values))[:0], values...))
}

func (b *Builder) send(record Record) error {
	b.record = record
	return b.flush()
}

// flush hands b.record to the sink.
func (b *Builder) flush() error {
	if b.replaying {
		return nil
	}
	return b.sink(&b.record)
}
