package offsets

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Read returns the newest committed value of every key in a compacted topic.
func Read(ctx context.Context, options []kgo.Opt, topic string) (map[string][]byte, error) {
	keys := map[string]lastRecords{}
	log, err := Follow(options, topic, func(record *kgo.Record) {
		keys[string(record.Key)] = keys[string(record.Key)].with(detach(record))
	})
	if err != nil {
		return nil, err
	}
	err = log.CatchUp(ctx)
	if log.Close(); err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for key, last := range keys {
		if value := last.newest().Value; value != nil {
			values[key] = value
		}
	}
	return values, nil
}

// detach copies what orders a record, and its value, so that the fetch that brought it can be freed.
func detach(record *kgo.Record) *kgo.Record {
	copied := &kgo.Record{Partition: record.Partition, Timestamp: record.Timestamp, Value: bytes.Clone(record.Value)}
	for _, header := range record.Headers {
		copied.Headers = append(copied.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	return copied
}

// Latest returns the newest committed value of one key, or nil.
func Latest(ctx context.Context, options []kgo.Opt, topic string, key []byte) ([]byte, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	defer client.Close()
	value, _, err := Find(ctx, client, options, topic, key)
	return value, err
}

// Write stores the value of one key, or removes the key if value is nil.
func Write(ctx context.Context, options []kgo.Opt, topic string, key, value []byte) error {
	client, err := kgo.NewClient(append(slices.Clip(options), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		return fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	defer client.Close()
	_, place, err := Find(ctx, client, options, topic, key)
	if err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, place.Records(value)...).FirstErr(); err != nil {
		return fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	return nil
}

// Find is Latest for a caller that has a client with those options connected,
// and also says where to write the next value. It searches all partitions side
// by side from their ends, because a busy connector leaves millions of offsets
// in the segment that Kafka has not compacted yet.
func Find(ctx context.Context, client *kgo.Client, options []kgo.Opt, topic string, key []byte) ([]byte, Place, error) {
	spans, err := listSpans(ctx, client, topic)
	if err != nil {
		return nil, Place{}, err
	}
	s := search{options: options, topic: topic, key: key, unread: spans, reached: map[int32]time.Time{}}
	for size := int64(256); ; size *= 16 {
		tails := s.nextTails(size)
		if len(tails) == 0 {
			break
		}
		if err := s.read(ctx, tails); err != nil {
			return nil, Place{}, err
		}
	}
	byKey := int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: key}, len(spans)))
	partitions := []int32{byKey}
	for _, record := range s.found {
		partitions = append(partitions, record.Partition)
	}
	slices.Sort(partitions)
	place := Place{Topic: topic, Key: key, Partitions: slices.Compact(partitions)}
	if newest := s.found.newest(); newest != nil {
		return newest.Value, place, nil
	}
	return nil, place, nil
}

// search is the state of a call of Find.
type search struct {
	options []kgo.Opt
	topic   string
	key     []byte

	unread  map[int32]span      // the part of each partition before what has been read
	reached map[int32]time.Time // of the first record that has been read
	found   lastRecords
}

// nextTails takes up to size offsets from the end of what is unread, in each partition that may matter.
func (s *search) nextTails(size int64) map[int32]span {
	tails := map[int32]span{}
	for partition, unread := range s.unread {
		if unread.start < unread.end && s.found.in(partition) < 0 && !s.ruledOut(partition) {
			tail := span{max(unread.start, unread.end-size), unread.end}
			tails[partition], s.unread[partition] = tail, span{unread.start, tail.start}
		}
	}
	return tails
}

// ruledOut reports whether a record's header says that the unread part of a partition lacks the key.
func (s *search) ruledOut(partition int32) bool {
	reached, begun := s.reached[partition]
	return begun && slices.ContainsFunc(s.found, func(record *kgo.Record) bool {
		listed := listedPartitions(record)
		return listed != nil && !slices.Contains(listed, partition) && reached.Before(record.Timestamp)
	})
}

func (s *search) read(ctx context.Context, tails map[int32]span) error {
	starts := map[int32]kgo.Offset{}
	for partition, tail := range tails {
		starts[partition] = kgo.NewOffset().At(tail.start)
	}
	begun := map[int32]bool{}
	log, err := follow(s.options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: starts}), s.topic, func(record *kgo.Record) {
		if !begun[record.Partition] {
			begun[record.Partition], s.reached[record.Partition] = true, record.Timestamp
		}
		if bytes.Equal(record.Key, s.key) {
			s.found = s.found.with(record)
		}
	})
	if err != nil {
		return err
	}
	defer log.Close()
	return log.reach(ctx, tails)
}
