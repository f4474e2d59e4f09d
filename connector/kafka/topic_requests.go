package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// byName indexes answers by their topic.
func byName[Answer any](answers []Answer, name func(*Answer) string) map[string]*Answer {
	index := make(map[string]*Answer, len(answers))
	for i := range answers {
		index[name(&answers[i])] = &answers[i]
	}
	return index
}

// lookUp finds the partitions' leaders.
func (topics inquiries) lookUp(ctx context.Context, client *kgo.Client, autoCreate bool) {
	if len(topics) == 0 {
		return
	}
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = autoCreate
	for _, t := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		for _, t := range topics {
			// A wait that has run out is reported with what it was for.
			if t.pending == nil || ctx.Err() == nil {
				t.note("describe", err)
			}
		}
		return
	}
	answers := byName(response.Topics, func(answer *kmsg.MetadataResponseTopic) string {
		if answer.Topic == nil {
			return ""
		}
		return *answer.Topic
	})
	for _, t := range topics {
		t.takeLeaders(answers[t.name])
	}
}

func (t *inquiry) takeLeaders(answer *kmsg.MetadataResponseTopic) {
	if answer == nil {
		t.pending = kerr.UnknownTopicOrPartition
		return
	}
	t.leaders, t.pending = map[int32]int32{}, nil
	for _, partition := range answer.Partitions {
		t.leaders[partition.Partition] = partition.Leader
	}
	if len(t.leaders) == 0 || slices.ContainsFunc(answer.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }) {
		t.pending = kerr.LeaderNotAvailable
	}
	t.note("describe", kerr.ErrorForCode(answer.ErrorCode))
}

// create also learns the configuration of each topic that nobody else created first.
func (topics inquiries) create(ctx context.Context, client *kgo.Client) {
	if len(topics) == 0 {
		return
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, t := range topics {
		request.Topics = append(request.Topics, t.spec.request(t.name))
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		for _, t := range topics {
			t.takeCreation(nil, err)
		}
		return
	}
	answers := byName(response.Topics, func(answer *kmsg.CreateTopicsResponseTopic) string { return answer.Topic })
	for _, t := range topics {
		if answer := answers[t.name]; answer != nil {
			t.takeCreation(answer.Configs, responseError(answer.ErrorCode, answer.ErrorMessage))
		}
	}
}

func (s *TopicSpec) request(name string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = name, brokerDefault, brokerDefault
	if s.Partitions > 0 {
		topic.NumPartitions = s.Partitions
	}
	if s.ReplicationFactor > 0 {
		topic.ReplicationFactor = s.ReplicationFactor
	}
	for _, key := range slices.Sorted(maps.Keys(s.Configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: kmsg.StringPtr(s.Configs[key])})
	}
	return topic
}

func (t *inquiry) takeCreation(configs []kmsg.CreateTopicsResponseTopicConfig, err error) {
	switch {
	case isDenied(err):
		t.err = fmt.Errorf("topic %q is missing and may not be created: create it, or grant CREATE on it: %w", t.name, err)
	case err != nil && !errors.Is(err, kerr.TopicAlreadyExists):
		t.err = fmt.Errorf("create topic %q: %w", t.name, err)
	}
	for _, config := range configs {
		t.takeConfig(config.Name, config.Value)
	}
}

// wantedConfigs are those that make up a Topic.
var wantedConfigs = []string{
	"cleanup.policy", "max.message.bytes", "segment.bytes", "compression.type",
	"message.timestamp.type", "message.timestamp.after.max.ms", "message.timestamp.before.max.ms",
}

func (t *inquiry) takeConfig(name string, value *string) {
	if value == nil || !slices.Contains(wantedConfigs, name) {
		return
	}
	if t.configs == nil {
		t.configs = map[string]string{}
	}
	t.configs[name] = *value
}

// probeLeaders asks each leader for its partitions' end: a broker appears in
// the metadata as the leader before it has opened the log.
func (topics inquiries) probeLeaders(ctx context.Context, client *kgo.Client) {
	type probes = map[*inquiry][]kmsg.ListOffsetsRequestTopicPartition
	byLeader := map[int32]probes{}
	for _, t := range topics {
		for partition, leader := range t.leaders {
			probe := kmsg.NewListOffsetsRequestTopicPartition()
			probe.Partition, probe.Timestamp = partition, -1
			if byLeader[leader] == nil {
				byLeader[leader] = probes{}
			}
			byLeader[leader][t] = append(byLeader[leader][t], probe)
		}
	}
	for leader, led := range byLeader {
		request := kmsg.NewPtrListOffsetsRequest()
		for t, partitions := range led {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: t.name, Partitions: partitions})
		}
		response, err := request.RequestWith(ctx, client.Broker(int(leader)))
		if err != nil {
			for t := range led {
				t.pending = fmt.Errorf("%w: %w", kerr.LeaderNotAvailable, err)
			}
			continue
		}
		answers := byName(response.Topics, func(answer *kmsg.ListOffsetsResponseTopic) string { return answer.Topic })
		for t := range led {
			if answer := answers[t.name]; answer != nil {
				for _, partition := range answer.Partitions {
					t.note("wait for", kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		}
	}
}

// describeConfigs learns nothing where the principal may not read them.
func (topics inquiries) describeConfigs(ctx context.Context, client *kgo.Client) {
	if len(topics) == 0 {
		return
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range topics {
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, ConfigNames: wantedConfigs})
	}
	response, requestErr := request.RequestWith(ctx, client)
	var answers map[string]*kmsg.DescribeConfigsResponseResource
	if requestErr == nil {
		answers = byName(response.Resources, func(answer *kmsg.DescribeConfigsResponseResource) string { return answer.ResourceName })
	}
	for _, t := range topics {
		err := requestErr
		if answer := answers[t.name]; answer != nil {
			err = responseError(answer.ErrorCode, answer.ErrorMessage)
			for _, config := range answer.Configs {
				t.takeConfig(config.Name, config.Value)
			}
		}
		if err != nil && !isDenied(err) {
			t.err = fmt.Errorf("describe the configuration of topic %q: %w", t.name, err)
		}
	}
}

func isDenied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// responseError keeps the broker's own words, which name the offending value.
func responseError(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || message == nil || *message == "" {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimSuffix(*message, "."), err)
}
