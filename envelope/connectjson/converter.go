// Package connectjson writes values as Kafka Connect's JsonConverter does,
// byte for byte.
package connectjson

import (
	"errors"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Converter holds JsonConverter's options.
type Converter struct {
	Schemas         bool // wrap each value as {"schema":…,"payload":…}
	NumericDecimals bool // write decimals as numbers instead of base64
	ReplaceNulls    bool // write a schema's default in place of null
}

// Encoder implements envelope.Converter.
func (c Converter) Encoder(_ string, s *schema.Schema) (envelope.Encoder, error) {
	root, err := c.compile(s, "", "")
	if err != nil {
		return nil, err
	}
	if !c.Schemas {
		return root.append, nil
	}
	head, err := c.appendSchema([]byte(`{"schema":`), s)
	if err != nil {
		return nil, err
	}
	head = append(head, `},"payload":`...)
	fitted := fittedEncoders{converter: c, declared: s}
	return func(dst []byte, value *schema.Value) ([]byte, error) {
		encoded, err := root.append(append(dst, head...), value)
		if err != nil && errors.Is(err, errIrregular) {
			return fitted.append(dst, value)
		}
		return append(encoded, '}'), err
	}, nil
}
