// Package connectavro writes values as Confluent's and Apicurio's Avro
// converters do, under the ids that a schema registry gives their schemas.
package connectavro

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// Options are those that both converters have.
type Options struct {
	Key          bool // the converter writes keys
	NoMetadata   bool // leave out the connect.* properties
	ScrubNames   bool // make invalid names valid instead of failing
	ReplaceNulls bool // write a field's default in place of null
	// DropFields lets a schema that was taken from the registry lack fields.
	DropFields bool
	Naming     Naming
	// PlainFirst offers the registry a schema without the readers' defaults first, which is Debezium's.
	PlainFirst bool
}

// Naming says which subject or artifact a schema belongs to.
type Naming uint8

// The subject name strategies.
const (
	ByTopic          Naming = iota // <topic>-key or <topic>-value
	ByRecord                       // the record's full name
	ByTopicAndRecord               // <topic>-<full name>
	ByBareTopic                    // <topic>
)

// Choice says which of a registry's schemas is written with.
type Choice uint8

// The ways to choose a schema.
const (
	Register Choice = iota // the records' own, added if it is new
	LookUp                 // the records' own, which must be there
	Latest                 // the subject's newest
	Pinned                 // one that the settings name
)

// Registry is a kind of schema registry, with the wire format that goes with it.
type Registry interface {
	// resolve finds the entry for a schema, of which own is the Avro text.
	resolve(ctx context.Context, name subject, own string) (entry, error)
	// frame returns what goes before the payload and in headers, if those are available.
	frame(id int64, key, withHeaders bool) (prefix []byte, headers []envelope.FixedHeader)
	// unframe undoes frame.
	unframe(data []byte, key bool, header func(name string) []byte) (id int64, payload []byte, ok bool)
	// text fetches the schema with the given id.
	text(ctx context.Context, id int64) (string, error)
	// root adapts a top-level schema, and says whether its bytes go without a length.
	root(s *schema.Schema) (adapted *schema.Schema, rawBytes bool)
}

// entry is a schema in a registry.
type entry struct {
	id   int64
	text string
}

// subject holds the parts that a subject's name is made of.
type subject struct {
	naming        Naming
	topic, record string
	key           bool
}

func (s subject) String() string {
	switch s.naming {
	case ByRecord:
		return s.record
	case ByTopicAndRecord:
		return s.topic + "-" + s.record
	case ByBareTopic:
		return s.topic
	default:
		return s.topic + "-" + role(s.key)
	}
}

func role(key bool) string {
	if key {
		return "key"
	}
	return "value"
}

// Converter is an envelope.RegistryConverter.
type Converter struct {
	options  Options
	registry Registry

	// lock is held while the registry is asked, so that parallel readers of one
	// table cannot get two ids, and with them two forms of a key.
	lock    sync.Mutex
	entries entryCache
}

// New returns a converter. It does not contact the registry.
func New(options Options, registry Registry) *Converter {
	return &Converter{options: options, registry: registry}
}

// Encoder implements envelope.Converter. The schema's id is always in the payload.
func (c *Converter) Encoder(topic string, s *schema.Schema) (envelope.Encoder, error) {
	encoder, _, err := c.plan(context.Background(), topic, s, false)
	return encoder, err
}

// Resolve implements envelope.RegistryConverter.
func (c *Converter) Resolve(ctx context.Context, topic string, s *schema.Schema) (envelope.Encoder, []envelope.FixedHeader, error) {
	return c.plan(ctx, topic, s, true)
}

func (c *Converter) plan(ctx context.Context, topic string, s *schema.Schema, withHeaders bool) (envelope.Encoder, []envelope.FixedHeader, error) {
	optional := s.Optional
	s, rawBytes := c.registry.root(s)
	root, id, err := c.compile(ctx, topic, s)
	if err != nil {
		return nil, nil, fmt.Errorf("the Avro schema of the %s: %w", role(c.options.Key), err)
	}
	prefix, headers := c.registry.frame(id, c.options.Key, withHeaders)
	return func(dst []byte, value *schema.Value) ([]byte, error) {
		switch {
		case value.IsNull() && optional:
			return nil, nil
		case rawBytes && !value.IsNull():
			return append(append(dst, prefix...), value.Bytes()...), nil
		}
		return root.append(append(dst, prefix...), value)
	}, headers, nil
}

// compile has two forms of a value's schema to offer: with the readers' defaults and without. The first keeps a new
// column backward compatible, and the second may be all that a registry has. A key has only the second, since the
// schema's id is part of its bytes.
func (c *Converter) compile(ctx context.Context, topic string, s *schema.Schema) (root *node, id int64, err error) {
	withReaderDefaults := !c.options.Key && !c.options.PlainFirst
	own, record, err := c.options.render(s, withReaderDefaults)
	if err != nil {
		return nil, 0, envelope.Unencodable(err)
	}
	name := subject{naming: c.options.Naming, topic: topic, record: record, key: c.options.Key}
	if record == "" && (name.naming == ByRecord || name.naming == ByTopicAndRecord) {
		return nil, 0, fmt.Errorf("it is of type %v, but the naming strategy needs a record: name subjects by topic", s.Type)
	}
	// A schema that cannot be written with is not registered.
	if root, err = c.options.compile(s, own); err != nil {
		return nil, 0, envelope.Unencodable(err)
	}

	c.lock.Lock()
	defer c.lock.Unlock()
	found, known := c.entries.get(name, own)
	if !known {
		found, err = c.registry.resolve(ctx, name, own)
		if err != nil && !c.options.Key && !mayPass(ctx, err) {
			if other, _, _ := c.options.render(s, !withReaderDefaults); other != own {
				found, err = c.resolveInstead(ctx, name, other, err)
			}
		}
		if err != nil {
			return nil, 0, fmt.Errorf("subject %q: %w", name, err)
		}
	}
	if found.text != own {
		if root, err = c.options.compile(s, found.text); err != nil {
			return nil, 0, fmt.Errorf("schema %d of subject %q does not fit the records: %w; register one that does, then restart the connector", found.id, name, err)
		}
	}
	if !known {
		c.entries.put(name, own, found)
	}
	return root, found.id, nil
}

// resolveInstead tries another text after a refusal, which it reports if this one is refused too.
func (c *Converter) resolveInstead(ctx context.Context, name subject, text string, refusal error) (entry, error) {
	found, err := c.registry.resolve(ctx, name, text)
	if err != nil && !mayPass(ctx, err) {
		err = refusal
	}
	return found, err
}

// mayPass tells a failure to reach the registry from its refusal.
func mayPass(ctx context.Context, err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || ctx.Err() != nil
}

// Unframe splits a key or value into its schema's id and its Avro bytes. header
// returns the value of the record's named header, or nil.
func (c *Converter) Unframe(data []byte, header func(name string) []byte) (id int64, payload []byte, ok bool) {
	return c.registry.unframe(data, c.options.Key, header)
}

// SchemaText fetches the schema with an id that Unframe returned.
func (c *Converter) SchemaText(ctx context.Context, id int64) (string, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.registry.text(ctx, id)
}
