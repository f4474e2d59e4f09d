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

// lane takes one goroutine's changes through the builder, the transforms and
// the encoders into batches for the writer. It sends a batch when that is full.
type lane struct {
	ctx     context.Context //nolint:containedctx // an envelope.Sink takes none
	session *session
	builder *envelope.Builder
	entry   envelope.Sink // from the builder
	sink    envelope.Sink // into the transforms, and rejecting what they fail on
	chain   envelope.Sink // the transforms; nil without any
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
		l.chain = s.config.Transforms.Sink(l.write)
		sink = func(record *envelope.Record) error {
			err := l.chain(record)
			if _, rejected := errors.AsType[*transform.RecordError](err); rejected {
				return l.reject(letterFor(record), err)
			}
			return err
		}
	}
	l.sink, l.entry = sink, s.flink.Sink(sink, l.announce)
	if s.flink != nil {
		l.entry = l.rejectingUnencodable(l.entry)
	}
	l.builder = envelope.NewBuilder(&s.config.Records, l.entry)
	l.builder.SetDelivery(l)
	return l
}

// Release starts the transforms afresh, since they keep the values of their last record.
func (l *lane) Release() {
	if l.chain != nil {
		l.chain = l.session.config.Transforms.Sink(l.write)
	}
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
		return l.rejectUnroutable(record, err)
	}
	if record.Partition == envelope.EveryPartition || record.Partition >= route.topic.Partitions {
		if err := l.refresh(route); err != nil {
			return err
		}
	}
	if record.Partition == envelope.EveryPartition && record.Key.IsNull() && route.topic.Compacted {
		return l.writeKeyedTruncate(*record)
	}
	encoded := kgo.Record{Topic: route.name, Partition: record.Partition}
	if l.builder.IsLarge() {
		if err := route.topic.CheckRawSize(record.RawSize()); err != nil {
			return l.rejectUnencoded(route, record, err)
		}
	}
	if err := route.encode(record, l.batch, &encoded); err != nil {
		return l.rejectEncoded(record, &encoded, err)
	}
	if record.Timestamp != 0 {
		if err := route.topic.CheckTimestamp(record.Timestamp); err != nil {
			return l.rejectForTopic(route, record, &encoded, err)
		}
		encoded.Timestamp = time.UnixMilli(record.Timestamp)
	}
	if encoded.Key == nil && route.topic.Compacted {
		return l.rejectForTopic(route, record, &encoded, errors.New("a compacted topic takes no record without a key: "+
			"give the table a primary key, set message.key.columns, or change the topic's cleanup.policy"))
	}
	if record.Partition >= route.topic.Partitions {
		return l.rejectEncoded(record, &encoded, fmt.Errorf("a transform chose partition %d, but the topic has only %d", record.Partition, route.topic.Partitions))
	}
	if !route.topic.Fits(&encoded) {
		if err := l.session.writer.Compress(l.batch, &encoded, &route.topic); err != nil {
			return l.rejectTooLarge(route, record, &encoded, err)
		}
	}
	if record.Partition == envelope.EveryPartition {
		return l.broadcast(&encoded, route.topic.Partitions)
	}
	return l.add(&encoded)
}

// refresh asks the brokers about a route's topic again.
func (l *lane) refresh(route *route) error {
	topic, err := l.session.writer.Refresh(l.ctx, route.name)
	if err == nil {
		route.topic = topic
	}
	return err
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
func (l *lane) broadcast(record *kgo.Record, partitions int32) error {
	// The copies share their bytes, so they stay in one batch.
	for record.Partition = 1; record.Partition < partitions; record.Partition++ {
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
