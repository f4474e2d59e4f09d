package kafka

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// safeReplicationFactor is Kafka Connect's default for its own topics.
const safeReplicationFactor = 3

// EnsureCompacted creates a topic that stores state, and refuses an existing
// one that would delete it. An unset replication factor is three, or the
// number of brokers where there are fewer.
func EnsureCompacted(ctx context.Context, client *kgo.Client, name string, spec TopicSpec) (Topic, error) {
	// Nothing else would try again for a process that starts while a broker fails.
	for deadline := time.Now().Add(readyTimeout); ; time.Sleep(250 * time.Millisecond) {
		if topic, err := ensureCompacted(ctx, client, name, spec); !Retriable(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return topic, err
		}
	}
}

func ensureCompacted(ctx context.Context, client *kgo.Client, name string, spec TopicSpec) (Topic, error) {
	if spec.ReplicationFactor == 0 {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		cluster, err := request.RequestWith(ctx, client)
		if err != nil {
			return Topic{}, fmt.Errorf("list the brokers: %w", err)
		}
		spec.ReplicationFactor = int16(min(len(cluster.Brokers), safeReplicationFactor))
	}
	configs := map[string]string{}
	maps.Copy(configs, spec.Configs)
	configs["cleanup.policy"] = "compact"
	spec.Configs = configs

	topic, err := ensureTopic(ctx, client, name, spec, createBySpec)
	if err == nil && topic.cleanupPolicy != "" && topic.cleanupPolicy != "compact" {
		return Topic{}, fmt.Errorf("topic %q has cleanup.policy=%s, so Kafka would delete the state stored in it: set cleanup.policy=compact", name, topic.cleanupPolicy)
	}
	return topic, err
}
