package envelope

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

var (
	opMessage = schema.StringValue("m")

	errLargeMessage  = fmt.Errorf("a logical decoding message is over the limit of %d bytes: leave it out with message.prefix.exclude.list", maxConvertedBytes)
	errMessagePrefix = errors.New("the prefix of a logical decoding message is not UTF-8: leave it out with message.prefix.exclude.list")
)

// messages is the plan for logical decoding messages.
type messages struct {
	shape      *Shape
	topic      string
	source     *sourceBlock
	collection *collection

	// The last prefix and the filter's verdict on it, since prefixes repeat.
	prefix      string
	prefixValue schema.Value
	allowed     bool
}

func (b *Builder) planMessages() *messages {
	name := func(name string) string {
		return b.options.SchemaNames.SchemaName("io.debezium.connector.postgresql." + name)
	}
	return &messages{
		topic:      b.options.TopicPrefix + ".message",
		source:     newSourceBlock(b.options, schema.TableID{}),
		collection: b.collection("LOGICAL_DECODING_MESSAGE"),
		shape: &Shape{
			Key: auxiliary(name("MessageKey"), field("prefix", optionalString)),
			Value: auxiliary(name("MessageValue"),
				field("op", requiredString),
				field("ts_ms", optionalInt64),
				field("source", sourceSchema),
				field("transaction", transactionBlockSchema),
				field("message", auxiliary(name("Message"),
					field("prefix", optionalString), field("content", optional(b.options.Types.Binary.Schema()))))),
		},
	}
}

// Message emits what pg_logical_emit_message wrote, unless its prefix is
// filtered out. The source of one outside a transaction has no TxID.
func (b *Builder) Message(source *Source, prefix string, content []byte) error {
	if b.messages == nil {
		b.messages = b.planMessages()
	}
	m := b.messages
	if prefix != m.prefix || m.prefixValue.IsNull() {
		// A prefix is a value of any length, and not a name.
		allowed, err := b.options.Messages.Test(prefix)
		if err != nil {
			return fmt.Errorf("the lists of message prefixes: %w", err)
		}
		m.prefix, m.prefixValue, m.allowed = prefix, schema.StringValue(prefix), allowed
	}
	if !m.allowed {
		return nil
	}
	b.arena.Reset()
	if len(content) > largeEventBytes {
		b.large = true
		defer b.releaseLarge(len(content))
	}
	if len(content) > maxConvertedBytes && b.options.Types.Binary != pgtypes.BinaryBytes {
		return b.reject(&UnfitChange{Topic: m.topic, LSN: source.LSN, Err: errLargeMessage})
	}
	if !utf8.ValidString(prefix) {
		return b.reject(&UnfitChange{Topic: m.topic, LSN: source.LSN, Err: errMessagePrefix})
	}
	value := b.options.Types.Binary.Value(content, &b.arena)
	at := *source
	if at.TxID == 0 { // it is its own commit
		at.PreviousCommit = at.LSN
	}
	m.source.set(&at, b.xmin)
	return b.send(Record{
		Shape: m.shape, Topic: m.topic, Partition: PartitionByKey,
		Key:   b.items(m.prefixValue),
		Value: b.items(opMessage, b.millis(), m.source.value(), b.count(m.collection, source), b.items(m.prefixValue, value)),
	})
}
