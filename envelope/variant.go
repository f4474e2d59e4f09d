package envelope

import "github.com/walfeed/walfeed/schema"

// Names of headers.
const (
	NewKeyHeader = "__debezium.newkey" // on the delete and the tombstone of a key change
	OldKeyHeader = "__debezium.oldkey" // on the create of a key change
	RereadHeader = "__walfeed.reread"  // the fields of after that may be newer than the event
	// UnavailableHeader lists the fields of after that hold a placeholder or null in place of their value.
	UnavailableHeader = "__walfeed.unavailable"
)

// TruncateKey stands in for a truncate's null key on a compacted topic, which
// takes no record without a key. No row can have it.
var (
	TruncateKeySchema = auxiliary("io.walfeed.TruncateKey", field("__walfeed_truncate", schema.Required(schema.Boolean)))
	TruncateKey       = schema.ItemsValue([]schema.Value{schema.BoolValue(true)})
)

var fieldNamesSchema = &schema.Schema{Type: schema.Array, Items: requiredString}

// traits tell apart the kinds of record that a table has.
type traits uint8

const (
	withNewKey traits = 1 << iota
	withOldKey
	withReread
	withUnavailable
	withoutKey
	withoutValue
	variantCount
)

// variant is a kind of record. Its headers are the other key of a key change,
// the context, the re-read fields and the unavailable ones, each only if it has them.
type variant struct {
	shape   Shape
	headers []schema.Value
}

func (p *Plan) variant(t traits) *variant {
	if p.variants[t] == nil {
		p.variants[t] = p.newVariant(t)
	}
	return p.variants[t]
}

func (p *Plan) newVariant(t traits) *variant {
	v := &variant{shape: Shape{Table: p.table}}
	if t&withoutKey == 0 {
		v.shape.Key = p.keySchema
	}
	if t&withoutValue == 0 {
		v.shape.Value = p.valueSchema
	}
	if t&withNewKey != 0 {
		v.add(NewKeyHeader, p.keySchema, schema.Value{})
	}
	if t&withOldKey != 0 {
		v.add(OldKeyHeader, p.keySchema, schema.Value{})
	}
	if options := p.builder.options; !options.NoContextHeaders {
		for _, context := range [][2]string{
			{"connectorLogicalName", options.TopicPrefix}, {"taskId", "0"}, {"connectorName", connectorName}, {"runId", options.RunID},
		} {
			v.add("__debezium.context."+context[0], requiredString, schema.StringValue(context[1]))
		}
	}
	if t&withReread != 0 {
		v.add(RereadHeader, fieldNamesSchema, schema.Value{})
	}
	if t&withUnavailable != 0 {
		v.add(UnavailableHeader, fieldNamesSchema, schema.Value{})
	}
	return v
}

// add appends a header, which is constant unless its value is left null.
func (v *variant) add(name string, s *schema.Schema, value schema.Value) {
	v.shape.Headers = append(v.shape.Headers, Header{Name: name, Schema: s, Constant: !value.IsNull()})
	v.headers = append(v.headers, value)
}
