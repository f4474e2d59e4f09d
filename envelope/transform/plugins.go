package transform

import "slices"

// The packages of the Java classes.
const (
	kafka     = "org.apache.kafka.connect.transforms."
	debezium  = "io.debezium.transforms."
	confluent = "io.confluent.connect.transforms."
)

const (
	kafkaFilterClass = kafka + "Filter"
	valueToKeyClass  = kafka + "ValueToKey"
	outboxClass      = debezium + "outbox.EventRouter"
)

// A class is a Java class's name with the constructor that stands in for it.
type class[T any] struct {
	name      string
	construct func(*options) T
}

var transformClasses = slices.Concat(
	[]class[planner]{
		{debezium + "ByLogicalTableRouter", newLogicalRouter("__dbz__physicalTableIdentifier")},
		{debezium + "ContentBasedRouter", newContentBasedRouter},
		{debezium + "ExtractChangedRecordState", newChangedFields},
		{debezium + "ExtractNewRecordState", newUnwrap},
		{debezium + "Filter", newScriptedFilter},
		{debezium + "HeaderToValue", newHeaderToValue},
		{debezium + "TimezoneConverter", newTimezoneConverter},
		{debezium + "ToLogicalTopicRouter", newLogicalRouter("__dbz__sourceIdentifier")},
		{outboxClass, newOutbox},
		{debezium + "partitions.PartitionRouting", newPartitionRouting},
		{"io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent", newDecodeMessage},
		{kafka + "DropHeaders", newDropHeaders},
		{kafkaFilterClass, newKafkaFilter},
		{kafka + "InsertHeader", newInsertHeader},
		{kafka + "RegexRouter", newRegexRouter},
		{kafka + "TimestampRouter", newTimestampRouter},
		{valueToKeyClass, newValueToKey},
		{confluent + "ExtractTopic$Header", newExtractTopicFromHeader},
	},
	keyAndValue(confluent+"ExtractTopic", newExtractTopic),
	keyAndValue(kafka+"Cast", newCast),
	keyAndValue(kafka+"ExtractField", newExtractField),
	keyAndValue(kafka+"Flatten", newFlatten),
	keyAndValue(kafka+"HeaderFrom", newHeaderFrom),
	keyAndValue(kafka+"HoistField", newHoistField),
	keyAndValue(kafka+"InsertField", newInsertField),
	keyAndValue(kafka+"MaskField", newMaskField),
	keyAndValue(kafka+"ReplaceField", newReplaceField),
	keyAndValue(kafka+"SetSchemaMetadata", newSetSchemaMetadata),
	keyAndValue(kafka+"TimestampConverter", newTimestampConverter),
)

var predicateClasses = []class[*predicate]{
	{kafka + "predicates.HasHeaderKey", newHasHeaderKey},
	{kafka + "predicates.RecordIsTombstone", newRecordIsTombstone},
	{kafka + "predicates.TopicNameMatches", newTopicNameMatches},
}

// Plugin describes a transform or predicate.
type Plugin struct {
	Class   string
	Type    string // "transformation" or "predicate", as Kafka Connect's REST API says
	Options []Option
}

// Plugins lists every class that Parse knows.
func Plugins() []Plugin {
	return append(describe(transformClasses, "transformation"), describe(predicateClasses, "predicate")...)
}

func describe[T any](classes []class[T], kind string) []Plugin {
	plugins := make([]Plugin, len(classes))
	for i, c := range classes {
		o := new(parser).reader("", "")
		c.construct(o)
		plugins[i] = Plugin{Class: c.name, Type: kind, Options: o.declared}
	}
	return plugins
}
