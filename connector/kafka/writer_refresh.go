package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrTopicChanged means that a topic's settings are no longer those that the
// Writer goes by. It takes a new Writer, since the client reads a topic's limit only once.
var ErrTopicChanged = errors.New("its configuration has changed")

// probePartition is the partition of a record that is meant to fail before it is sent.
const probePartition = math.MaxInt32

// Refresh describes a topic anew, and has the writer take up partitions that
// were added. Any other change gives ErrTopicChanged.
func (c *topicCache) Refresh(ctx context.Context, name string) (Topic, error) {
	known, err := c.Topic(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	current, err := c.CurrentTopic(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	if current.topicSettings != known.topicSettings {
		return Topic{}, fmt.Errorf("topic %q: %w", name, ErrTopicChanged)
	}
	if current.Partitions > known.Partitions {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.grown[name] = max(c.grown[name], current.Partitions)
	}
	return current, nil
}

// awaitPartitions returns once the client knows the partitions that Refresh found.
func (w *Writer) awaitPartitions() error {
	w.mu.Lock()
	grown := w.grown
	if len(grown) == 0 {
		w.mu.Unlock()
		return nil
	}
	w.grown = map[string]int32{}
	w.mu.Unlock()
	for name, partitions := range grown {
		for deadline := time.Now().Add(readyTimeout); w.clientPartitions(name) < int(partitions); time.Sleep(20 * time.Millisecond) {
			if err := context.Cause(w.failed); err != nil {
				return err
			}
			if time.Now().After(deadline) {
				return fmt.Errorf("the brokers do not all report the %d partitions of topic %q: %w", partitions, name, kerr.UnknownTopicOrPartition)
			}
			w.client.ForceMetadataRefresh()
		}
	}
	return nil
}

// partitionCountKey finds, in the context of a probe, where the partitioner is to note the topic's partitions.
type partitionCountKey struct{}

// clientPartitions returns how many partitions the client believes a topic to have. Only its partitioner is told.
func (w *Writer) clientPartitions(name string) (partitions int) {
	w.client.ProduceSync(context.WithValue(w.failed, partitionCountKey{}, &partitions), &kgo.Record{Topic: name, Partition: probePartition})
	return partitions
}

func answerProbe(probe *kgo.Record, partitions int) {
	if count, asked := probe.Context.Value(partitionCountKey{}).(*int); asked {
		*count = partitions
	}
}

// recheck tells a refusal that would be repeated from one that came of a change to the topic, such as a lowered limit.
func (w *Writer) recheck(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*topicConfigError](err)
	if !refused || refusal.topic == w.options.OffsetsTopic {
		return err
	}
	if _, refreshErr := w.Refresh(ctx, refusal.topic); Retriable(refreshErr) {
		return refreshErr
	}
	return err
}
