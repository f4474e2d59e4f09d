package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Log follows the committed records of a compacted topic.
type Log struct {
	client *kgo.Client
	topic  string
	done   chan struct{}

	mu       sync.Mutex
	next     map[int32]int64 // per partition, the offset after the last one applied
	failure  error           // of the latest fetch
	advanced chan struct{}   // closed and replaced after every fetch
}

// Follow reads topic from its start and goes on reading until Close. It calls
// apply from one goroutine, in order per partition.
func Follow(options []kgo.Opt, topic string, apply func(*kgo.Record)) (*Log, error) {
	return follow(options, kgo.ConsumeTopics(topic), topic, apply)
}

func follow(options []kgo.Opt, partitions kgo.Opt, topic string, apply func(*kgo.Record)) (*Log, error) {
	client, err := kgo.NewClient(append(slices.Clip(options), partitions,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A partition may end in a transaction marker, which must be seen for its end to be reached.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4<<20),
	)...)
	if err != nil {
		return nil, fmt.Errorf("reading topic %s: %w", topic, err)
	}
	log := &Log{client: client, topic: topic, done: make(chan struct{}), next: map[int32]int64{}, advanced: make(chan struct{})}
	go log.consume(apply)
	return log, nil
}

func (l *Log) consume(apply func(*kgo.Record)) {
	defer close(l.done)
	for {
		fetches := l.client.PollFetches(context.Background())
		fetches.EachRecord(func(record *kgo.Record) {
			if !record.Attrs.IsControl() {
				apply(record)
			}
		})
		l.mu.Lock()
		fetches.EachRecord(func(record *kgo.Record) { l.next[record.Partition] = record.Offset + 1 })
		l.failure = fetches.Err()
		close(l.advanced)
		l.advanced = make(chan struct{})
		l.mu.Unlock()
		if fetches.IsClientClosed() {
			return
		}
	}
}

// CatchUp returns once everything written before the call has been applied. It
// waits for transactions that are still open.
func (l *Log) CatchUp(ctx context.Context) error {
	spans, err := listSpans(ctx, l.client, l.topic)
	if err != nil {
		return err
	}
	return l.reach(ctx, spans)
}

func (l *Log) reach(ctx context.Context, spans map[int32]span) error {
	for {
		l.mu.Lock()
		behind, failure, advanced := false, l.failure, l.advanced
		for partition, span := range spans {
			behind = behind || max(l.next[partition], span.start) < span.end
		}
		l.mu.Unlock()
		if !behind {
			return nil
		}
		if refusal, ok := errors.AsType[*kerr.Error](failure); ok && !refusal.Retriable || errors.Is(failure, kgo.ErrClientClosed) {
			return fmt.Errorf("reading topic %s: %w", l.topic, failure)
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("reading topic %s: %w", l.topic, context.Cause(ctx))
		}
	}
}

// Close stops reading. No call of apply follows it.
func (l *Log) Close() {
	l.client.Close()
	<-l.done
}

// span is the range of a partition's offsets, open transactions included.
type span struct{ start, end int64 }

func listSpans(ctx context.Context, client *kgo.Client, topic string) (map[int32]span, error) {
	admin := kadm.NewClient(client)
	var starts kadm.ListedOffsets
	var startsErr error
	var listing sync.WaitGroup
	listing.Go(func() { starts, startsErr = admin.ListStartOffsets(ctx, topic) })
	ends, err := admin.ListEndOffsets(ctx, topic)
	listing.Wait()
	if err := errors.Join(startsErr, starts.Error()); err != nil {
		return nil, fmt.Errorf("finding the start of topic %s: %w", topic, err)
	}
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("finding the end of topic %s: %w", topic, err)
	}
	spans := make(map[int32]span, len(ends[topic]))
	for partition, end := range ends[topic] {
		spans[partition] = span{starts[topic][partition].Offset, end.Offset}
	}
	if len(spans) == 0 {
		return nil, fmt.Errorf("finding the end of topic %s: %w", topic, kerr.UnknownTopicOrPartition)
	}
	return spans, nil
}
