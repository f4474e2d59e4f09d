package offsets

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Read returns the newest committed value of every key in a compacted topic.
func Read(ctx context.Context, options []kgo.Opt, topic string) (map[string][]byte, error) {
	values := map[string][]byte{}
	log, err := Follow(options, topic, func(record *kgo.Record) {
		if record.Value == nil {
			delete(values, string(record.Key))
		} else {
			values[string(record.Key)] = bytes.Clone(record.Value)
		}
	})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := log.CatchUp(ctx); err != nil {
		return nil, err
	}
	return values, nil
}

// Latest returns the newest committed value of one key, or nil. It searches
// the key's partition from the end, because a busy connector leaves millions of
// offsets in the segment that Kafka has not compacted yet.
func Latest(ctx context.Context, options []kgo.Opt, topic string, key []byte) ([]byte, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	defer client.Close()
	return LatestThrough(ctx, client, options, topic, key)
}

// LatestThrough is Latest for a caller that has a client with those options connected.
func LatestThrough(ctx context.Context, client *kgo.Client, options []kgo.Opt, topic string, key []byte) ([]byte, error) {
	spans, err := listSpans(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	partition := int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: key}, len(spans)))
	whole := spans[partition]
	for tail, size := (span{whole.end, whole.end}), int64(256); tail.start > whole.start; size *= 16 {
		tail.start = max(whole.start, whole.end-size)
		record, err := lastInSpan(ctx, options, topic, partition, tail, key)
		if err != nil {
			return nil, err
		}
		if record != nil {
			return record.Value, nil
		}
	}
	return nil, nil
}

func lastInSpan(ctx context.Context, options []kgo.Opt, topic string, partition int32, tail span, key []byte) (*kgo.Record, error) {
	var last *kgo.Record
	from := kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(tail.start)}})
	log, err := follow(options, from, topic, func(record *kgo.Record) {
		if bytes.Equal(record.Key, key) {
			last = record
		}
	})
	if err != nil {
		return nil, err
	}
	err = log.reach(ctx, map[int32]span{partition: tail})
	log.Close()
	return last, err
}
