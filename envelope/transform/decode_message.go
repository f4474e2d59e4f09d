package transform

import (
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

const messageSchemaName = "io.debezium.connector.postgresql.MessageValue"

// newDecodeMessage is DecodeLogicalDecodingMessageContent: it makes a logical decoding message that
// holds JSON look like an insert, for the outbox router.
func newDecodeMessage(o *options) planner {
	rules := jsonRules{keepsNulls: o.boolean("fields.null.include", false, "Whether a null member is kept, as optional bytes.")}
	return valuePart.unlessNull(nullPasses, func(p *plan) (step, error) {
		if p.shape.Value.Name != messageSchemaName {
			return pass, nil
		}
		content, err := whole(p.shape.Value).memberOfType(schema.Bytes, false, "message", "content")
		if err != nil {
			return nil, fmt.Errorf("%w: set binary.handling.mode=bytes", err)
		}
		expander := &jsonExpander{stage: p.stage, rules: rules}
		var steps stepCache[*schema.Schema]
		var row schema.Value
		return func(r *envelope.Record) (err error) {
			var s *schema.Schema
			if s, row, err = expander.expand(content.find(&r.Value).Bytes()); err != nil {
				return fmt.Errorf("the message's content: %w", err)
			}
			err = steps.of(p.stage, s, func() step {
				return p.messageAsInsert(computed("after", s, func(*envelope.Record) schema.Value { return row }))
			})(r)
			row = null // or it would keep the record's memory
			return err
		}, nil
	})
}

func (p *plan) messageAsInsert(after field) step {
	members, _ := whole(p.shape.Value).members(false)
	members = slices.DeleteFunc(members, func(f field) bool { return f.name == "message" })
	if op := indexOf(members, "op"); op >= 0 {
		members[op] = constant("op", members[op].schema, schema.StringValue(string(envelope.Create)))
	}
	event, err := p.assemble(&schema.Schema{Type: schema.Struct, Name: messageSchemaName + ".Envelope"}, append(members, after))
	if err != nil {
		return fail(err)
	}
	shape := keyPart.reshape(valuePart.reshape(p.shape, event.schema), nil)
	return valuePart.store(shape, valuePart, event).then(keyPart.store(shape, keyPart, constant("", nil, null)))
}
