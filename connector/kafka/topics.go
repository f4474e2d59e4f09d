package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// brokerDefault leaves a partition count or replication factor to the broker.
	brokerDefault = -1
	// defaultMaxMessageBytes is Kafka's own default for message.max.bytes.
	defaultMaxMessageBytes = 1048588
	// readyTimeout bounds the wait for a topic's leaders.
	readyTimeout = time.Minute
)

// Topic is what a producer must know of a topic. Where the principal may not
// describe its configuration, Kafka's defaults stand in.
type Topic struct {
	Partitions int32
	topicSettings

	batchBytes int // set by a Writer
}

// topicSettings come from a topic's configuration.
type topicSettings struct {
	Compacted       bool
	MaxMessageBytes int

	limitedBySegment bool   // MaxMessageBytes is the topic's segment.bytes
	cleanupPolicy    string // empty when it may not be read
	compression      string
	// These bound how far a record's timestamp may be from the broker's clock.
	maxMillisAhead, maxMillisBehind int64
}

// TopicSpec says how to create a topic. A zero count is left to the broker.
type TopicSpec struct {
	Partitions        int32
	ReplicationFactor int16
	Configs           map[string]string
}

// inquiry is what is known of one topic so far.
type inquiry struct {
	name string
	spec TopicSpec

	leaders map[int32]int32 // by partition
	configs map[string]string
	pending error // why it cannot be written to yet
	err     error // why it never can
}

// inquiries share each request to the brokers.
type inquiries []*inquiry

// creation says what to do about a missing topic.
type creation uint8

const (
	leaveMissing creation = iota
	createBySpec
	createByBroker
)

// ensureTopic describes a topic, after creating it if it is missing.
func ensureTopic(ctx context.Context, client *kgo.Client, name string, spec TopicSpec, how creation) (Topic, error) {
	topic := &inquiry{name: name, spec: spec}
	inquiries{topic}.settle(ctx, client, how)
	return topic.result()
}

// settle leaves each inquiry with its result.
func (topics inquiries) settle(ctx context.Context, client *kgo.Client, how creation) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()

	topics.lookUp(ctx, client, how == createByBroker)
	switch how {
	case leaveMissing:
		for _, t := range topics.unready() {
			t.err = t.pending
		}
	case createBySpec:
		topics.having(func(t *inquiry) bool { return errors.Is(t.pending, kerr.UnknownTopicOrPartition) }).create(ctx, client)
	}
	topics.unready().awaitLeaders(ctx, client)
	topics.having(func(t *inquiry) bool { return len(t.configs) == 0 }).describeConfigs(ctx, client)
}

// awaitLeaders polls closely, because the producer's own back-off after a
// refused first batch is far longer than a new partition takes to open.
func (topics inquiries) awaitLeaders(ctx context.Context, client *kgo.Client) {
	for pause := time.Millisecond; len(topics) > 0; pause = min(pause+pause/2, 250*time.Millisecond) {
		topics.lookUp(ctx, client, false)
		topics.having(func(t *inquiry) bool { return t.pending == nil }).probeLeaders(ctx, client)
		if topics = topics.unready(); len(topics) == 0 {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			for _, t := range topics {
				t.err = fmt.Errorf("topic %q is not ready; create it if walfeed may not: %w (%w)", t.name, t.pending, ctx.Err())
			}
			return
		}
	}
}

// having returns those that pass a test, and have not failed.
func (topics inquiries) having(test func(*inquiry) bool) inquiries {
	return slices.DeleteFunc(slices.Clone(topics), func(t *inquiry) bool { return t.err != nil || !test(t) })
}

func (topics inquiries) unready() inquiries {
	return topics.having(func(t *inquiry) bool { return t.pending != nil })
}

// note takes an answer that may be a reason to wait, or a failure.
func (t *inquiry) note(step string, err error) {
	if kerr.IsRetriable(err) {
		t.pending = err
	} else if err != nil {
		t.err = fmt.Errorf("%s topic %q: %w", step, t.name, err)
	}
}

func (t *inquiry) result() (Topic, error) {
	limit, segment := t.number("max.message.bytes", defaultMaxMessageBytes), t.number("segment.bytes", math.MaxInt64)
	settings := topicSettings{
		Compacted:       strings.Contains(t.configs["cleanup.policy"], "compact"),
		MaxMessageBytes: int(min(limit, segment, largestBatch)), limitedBySegment: segment < limit,
		cleanupPolicy: t.configs["cleanup.policy"], compression: t.configs["compression.type"],
		maxMillisAhead: math.MaxInt64, maxMillisBehind: math.MaxInt64,
	}
	if t.configs["message.timestamp.type"] != "LogAppendTime" {
		settings.maxMillisAhead = t.number("message.timestamp.after.max.ms", math.MaxInt64)
		settings.maxMillisBehind = t.number("message.timestamp.before.max.ms", math.MaxInt64)
	}
	return Topic{Partitions: int32(len(t.leaders)), topicSettings: settings}, t.err
}

func (t *inquiry) number(config string, otherwise int64) int64 {
	if number, err := strconv.ParseInt(t.configs[config], 10, 64); err == nil {
		return number
	}
	return otherwise
}
