package connector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// recordOverhead bounds what Kafka adds around a lone record.
const recordOverhead = 128

// lane takes one goroutine's changes through the builder, the transforms and
// the encoders into batches for the writer. It sends a batch when that is full.
type lane struct {
	ctx     context.Context //nolint:containedctx // an envelope.Sink takes none
	session *session
	builder *envelope.Builder
	entry   envelope.Sink // from the builder
	sink    envelope.Sink // into the transforms
	batch   *kafka.Batch
	routes  routes
	added   uint64 // records, ever
	doomed  bool   // all that it is given will be aborted
	attempt attempt
}

func (s *session) newLane(ctx context.Context) *lane {
	l := &lane{ctx: ctx, session: s, batch: s.writer.NewBatch()}
	sink := l.write
	if s.config.Transforms != nil {
		transformed := s.config.Transforms.Sink(l.write)
		sink = func(record *envelope.Record) error {
			err := transformed(record)
			if _, rejected := errors.AsType[*transform.RecordError](err); rejected {
				return l.reject(record, nil, err)
			}
			return err
		}
	}
	l.sink, l.entry = sink, s.flink.Sink(sink, l.announce)
	l.builder = envelope.NewBuilder(&s.config.Records, l.entry)
	l.builder.SetDelivery(l)
	return l
}

// plan prepares for a table's changes.
func (l *lane) plan(table *schema.Table) (*envelope.Plan, error) {
	plan, err := l.builder.Plan(table)
	if err != nil {
		return nil, err
	}
	return plan, l.session.topics.claim(plan.OwnTopic(), table.ID)
}

func (l *lane) write(record *envelope.Record) error {
	route, err := l.route(record)
	if err != nil {
		return err
	}
	if record.Partition == envelope.EveryPartition && record.Key.IsNull() && route.topic.Compacted {
		return l.writeKeyedTruncate(*record)
	}
	encoded := kgo.Record{Topic: route.name, Partition: record.Partition}
	if err := route.encode(record, l.batch, &encoded); err != nil {
		return l.reject(record, &encoded, err)
	}
	if record.Timestamp != 0 {
		encoded.Timestamp = time.UnixMilli(record.Timestamp)
	}
	if size := kafka.Size(&encoded) + recordOverhead; size > route.topic.MaxMessageBytes {
		if l.attempt.open {
			return errTooLargeToAttempt
		}
		return l.reject(record, &encoded, fmt.Errorf("a record of %d bytes is over the limit of %d: raise max.message.bytes on the topic, "+
			"shorten or exclude the column, or set errors.tolerance=all to skip the record", size, route.topic.MaxMessageBytes))
	}
	if record.Partition == envelope.EveryPartition {
		return l.broadcast(&encoded)
	}
	if encoded.Key == nil && route.topic.Compacted {
		return l.reject(record, &encoded, errors.New("a compacted topic takes no record without a key: "+
			"give the table a primary key, set message.key.columns, or change the topic's cleanup.policy"))
	}
	if record.Partition >= route.topic.Partitions {
		return l.reject(record, &encoded, fmt.Errorf("a transform chose partition %d, but the topic has only %d", record.Partition, route.topic.Partitions))
	}
	return l.add(&encoded)
}

// writeKeyedTruncate gives a truncate the key that a compacted topic insists on.
func (l *lane) writeKeyedTruncate(record envelope.Record) error {
	shape := *record.Shape
	shape.Key = envelope.TruncateKeySchema
	record.Shape, record.Key = &shape, envelope.TruncateKey
	if err := l.write(&record); err != nil {
		return fmt.Errorf("publishing a truncate to a compacted topic (skipped.operations=t leaves truncates out): %w", err)
	}
	return nil
}

// broadcast sends a truncate to every partition, since each holds some of the table's rows.
func (l *lane) broadcast(record *kgo.Record) error {
	topic, err := l.session.writer.CurrentTopic(l.ctx, record.Topic)
	if err != nil {
		return err
	}
	// The copies share their bytes, so they stay in one batch.
	for record.Partition = 1; record.Partition < topic.Partitions; record.Partition++ {
		l.batch.Add(record)
	}
	record.Partition = 0
	return l.add(record)
}

func (l *lane) add(record *kgo.Record) error {
	l.batch.Add(record)
	l.added++
	if l.batch.Full() && !l.attempt.open {
		return l.flush()
	}
	return nil
}

// checkpoint says that offset accounts for all that this lane has been given,
// and all that other lanes have flushed. It takes effect with the next flush.
func (l *lane) checkpoint(offset *offsets.Offset, ending kafka.Ending) {
	l.batch.Checkpoint(offset, ending)
}

// flush hands what has gathered to the writer.
func (l *lane) flush() error {
	if l.batch.Empty() {
		return nil
	}
	return l.session.writer.Send(l.ctx, l.takeBatch())
}

// commit is a checkpoint that returns once it is stored.
func (l *lane) commit(offset *offsets.Offset) error {
	return l.session.writer.Commit(l.ctx, l.takeBatch(), offset)
}

// abort takes back everything since the last commit, of all lanes.
func (l *lane) abort() error { return l.session.writer.Abort(l.ctx, l.takeBatch()) }

func (l *lane) takeBatch() *kafka.Batch {
	batch := l.batch
	l.batch, l.attempt.from = l.session.writer.NewBatch(), 0
	return batch
}
