package envelope

import (
	"slices"
	"strconv"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

var (
	transactionBlockSchema = optional(auxiliary("event.block",
		field("id", requiredString), field("total_order", requiredInt64), field("data_collection_order", requiredInt64)))
	collectionSchema = optional(auxiliary("event.collection",
		field("data_collection", requiredString), field("event_count", requiredInt64)))

	statusBegin = schema.StringValue("BEGIN")
	statusEnd   = schema.StringValue("END")
)

// transaction counts the events of the open source transaction.
type transaction struct {
	shape *Shape
	topic string

	collections map[string]*collection
	touched     []*collection
	total       int64
	buckets     int // of the HashMap in which Debezium counts, which never shrinks
}

// collection counts the events of one table, whatever shapes it goes through.
type collection struct {
	name   schema.Value
	hash   int32
	events int64
}

func newTransaction(options *Options) *transaction {
	names := options.SchemaNames
	return &transaction{
		topic:       options.Topics.transactionTopic(options.TopicPrefix),
		collections: map[string]*collection{},
		shape: &Shape{
			Key: auxiliary(names.SchemaName("io.debezium.connector.common.TransactionMetadataKey"), field("id", requiredString)),
			Value: auxiliary(names.SchemaName("io.debezium.connector.common.TransactionMetadataValue"),
				field("status", requiredString),
				field("id", requiredString),
				field("event_count", optionalInt64),
				field("data_collections", &schema.Schema{Type: schema.Array, Optional: true, Items: collectionSchema}),
				field("ts_ms", requiredInt64)),
		},
	}
}

// Begin opens a source transaction. The source's LSN is that of the BEGIN message.
func (b *Builder) Begin(source *Source) error {
	t := b.transaction
	if t == nil {
		return nil
	}
	for _, c := range t.touched {
		c.events = 0
	}
	t.touched, t.total = t.touched[:0], 0
	b.arena.Reset()
	return b.sendBoundary(source, statusBegin, schema.Value{}, schema.Value{})
}

// Commit closes a source transaction. The source's LSN is the transaction's end.
func (b *Builder) Commit(source *Source) error {
	t := b.transaction
	if t == nil {
		return nil
	}
	b.arena.Reset()
	t.buckets = java.HashMapBuckets(max(t.buckets, java.DefaultHashMapCapacity), len(t.touched))
	slices.SortStableFunc(t.touched, func(x, y *collection) int {
		return java.HashMapBucket(x.hash, t.buckets) - java.HashMapBucket(y.hash, t.buckets)
	})
	counts := b.arena.Values(len(t.touched))
	for i, c := range t.touched {
		counts[i] = b.items(c.name, schema.IntValue(c.events))
	}
	return b.sendBoundary(source, statusEnd, schema.IntValue(t.total), schema.ItemsValue(counts))
}

func (b *Builder) sendBoundary(source *Source, status, total, counts schema.Value) error {
	id := b.transactionID(source)
	return b.send(Record{
		Shape: b.transaction.shape, Topic: b.transaction.topic, Partition: PartitionByKey,
		Key: b.items(id), Value: b.items(status, id, total, counts, schema.IntValue(source.Micros/1000)),
	})
}

// transactionID ends in the LSN of the event that carries it, as Debezium's
// does, so only the part before the colon is common to a transaction.
func (b *Builder) transactionID(source *Source) schema.Value {
	id := append(strconv.AppendUint(b.arena.Buffer(), source.TxID, 10), ':')
	return schema.PlainValue(b.arena.Keep(strconv.AppendInt(id, int64(source.LSN), 10)))
}

// collection returns the counter of that name, or nil without transaction metadata.
func (b *Builder) collection(name string) *collection {
	if b.transaction == nil {
		return nil
	}
	c := b.transaction.collections[name]
	if c == nil {
		c = &collection{name: schema.StringValue(name), hash: java.StringHash([]byte(name))}
		b.transaction.collections[name] = c
	}
	return c
}

// count counts an event and returns its transaction block.
func (b *Builder) count(c *collection, source *Source) schema.Value {
	if !c.counts(source) {
		return schema.Value{}
	}
	t := b.transaction
	if c.events == 0 {
		t.touched = append(t.touched, c)
	}
	c.events++
	t.total++
	return b.items(b.transactionID(source), schema.IntValue(t.total), schema.IntValue(c.events))
}

// uncount takes back the last count, for an event that was not sent.
func (b *Builder) uncount(c *collection, source *Source) {
	if !c.counts(source) {
		return
	}
	t := b.transaction
	c.events--
	t.total--
	if c.events == 0 {
		t.touched = t.touched[:len(t.touched)-1]
	}
}

// counts reports whether an event belongs to a transaction that is being counted. c may be nil.
func (c *collection) counts(source *Source) bool {
	return c != nil && source.TxID != 0 && source.Snapshot == NotSnapshot
}
