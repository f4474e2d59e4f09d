package connector

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// route is the plan for encoding the records of one shape on one topic.
type route struct {
	shape *envelope.Shape
	name  string
	topic kafka.Topic

	key, value envelope.Encoder   // nil for a part that is absent
	headers    []kgo.RecordHeader // with the values of the constant ones
	varying    []varyingHeader
	// valueHeaders is where the headers begin that describe the value, and that a null one goes without.
	valueHeaders int
}

type varyingHeader struct {
	position int
	encoder  envelope.Encoder
}

func (l *lane) planRoute(record *envelope.Record) (r *route, err error) {
	shape, converters := record.Shape, &l.session.config.Converters
	r = &route{shape: shape, name: strings.Clone(record.Topic)}
	if r.topic, err = l.session.writer.Topic(l.ctx, r.name); err != nil {
		return nil, err
	}
	if notify := l.session.task.job.OnTopic; notify != nil {
		notify(r.name)
	}
	r.headers = make([]kgo.RecordHeader, len(shape.Headers))
	for i := range shape.Headers {
		if err := r.planHeader(l.ctx, converters.Header, i, &record.Headers[i]); err != nil {
			return nil, err
		}
	}
	if r.key, err = r.encoder(l.ctx, converters.Key, shape.Key); err != nil {
		return nil, err
	}
	r.valueHeaders = len(r.headers)
	r.value, err = r.encoder(l.ctx, converters.Value, shape.Value)
	return r, err
}

func (r *route) planHeader(ctx context.Context, converter envelope.Converter, position int, value *schema.Value) error {
	header := r.shape.Headers[position]
	r.headers[position].Key = header.Name
	encoder, err := r.encoder(ctx, converter, header.Schema)
	if err != nil || encoder == nil {
		return err
	}
	if !header.Constant {
		r.varying = append(r.varying, varyingHeader{position, encoder})
	} else if r.headers[position].Value, err = encoder([]byte{}, value); err != nil {
		return envelope.Unencodable(fmt.Errorf("header %s on topic %q: %w", header.Name, r.name, err))
	}
	return nil
}

// encoder also adds the headers that the converter wants, such as a schema's id.
func (r *route) encoder(ctx context.Context, converter envelope.Converter, s *schema.Schema) (envelope.Encoder, error) {
	if s == nil {
		return nil, nil //nolint:nilnil // an absent part needs no encoder
	}
	encoder, headers, err := envelope.PlanEncoder(ctx, converter, r.name, s)
	if err != nil {
		if _, asksRegistry := converter.(envelope.RegistryConverter); !asksRegistry {
			err = envelope.Unencodable(err)
		}
		return nil, fmt.Errorf("topic %q: %w", r.name, err)
	}
	for _, header := range headers {
		r.headers = append(r.headers, kgo.RecordHeader{Key: header.Name, Value: header.Value})
	}
	return encoder, nil
}

func (r *route) encode(record *envelope.Record, batch *kafka.Batch, into *kgo.Record) (err error) {
	if into.Key, err = encodeInto(batch, r.key, &record.Key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	if into.Value, err = encodeInto(batch, r.value, &record.Value); err != nil {
		return fmt.Errorf("value: %w", err)
	}
	into.Headers = r.headers
	if len(r.varying) > 0 {
		into.Headers = batch.Headers(r.headers)
	}
	if into.Value == nil {
		into.Headers = into.Headers[:r.valueHeaders]
	}
	for _, varying := range r.varying {
		header := &into.Headers[varying.position]
		if header.Value, err = encodeInto(batch, varying.encoder, &record.Headers[varying.position]); err != nil {
			return fmt.Errorf("header %s: %w", header.Key, err)
		}
	}
	return nil
}

func encodeInto(batch *kafka.Batch, encoder envelope.Encoder, value *schema.Value) ([]byte, error) {
	if encoder == nil {
		return nil, nil
	}
	encoded, err := encoder(batch.Buffer(), value)
	return batch.Keep(encoded), err
}

// topicOwners refuses two tables whose names give the same topic.
type topicOwners struct {
	mu     sync.Mutex
	tables map[string]schema.TableID
}

func (o *topicOwners) claim(topic string, table schema.TableID) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owner, taken := o.tables[topic]; taken && owner != table {
		return fmt.Errorf("tables %s and %s would share the topic %q: rename or exclude one, or set topic.naming.strategy=io.debezium.schema.SchemaUnicodeTopicNamingStrategy",
			owner.SQL(), table.SQL(), topic)
	}
	if o.tables == nil {
		o.tables = map[string]schema.TableID{}
	}
	o.tables[topic] = table
	return nil
}
