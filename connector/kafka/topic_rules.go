package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config/security"
	"github.com/walfeed/walfeed/schema/java"
)

const (
	topicCreationPrefix = "topic.creation."
	defaultTopicGroup   = "default"
)

// TopicRules are a connector's topic.creation.* settings. The zero value
// creates missing topics with the broker's defaults.
type TopicRules struct {
	// LeaveToBroker relies on the broker's automatic creation alone.
	LeaveToBroker bool

	groups   []topicGroup
	fallback TopicSpec
}

type topicGroup struct {
	include, exclude []*java.Regexp
	spec             TopicSpec
}

func (r TopicRules) creation() creation {
	if r.LeaveToBroker {
		return createByBroker
	}
	return createBySpec
}

func (r TopicRules) specFor(topic string) TopicSpec {
	matches := func(pattern *java.Regexp) bool { return pattern.Matches(topic) }
	for _, group := range r.groups {
		if slices.ContainsFunc(group.include, matches) && !slices.ContainsFunc(group.exclude, matches) {
			return group.spec
		}
	}
	return r.fallback
}

// ParseTopicRules reads the topic.creation.* keys among a connector's
// properties. Its error holds a *security.SettingError for each bad key.
func ParseTopicRules(properties map[string]string) (TopicRules, error) {
	settings := security.NewSettings(properties)
	rules := TopicRules{fallback: readTopicGroup(settings, defaultTopicGroup, TopicSpec{}).spec}
	for _, name := range settings.List(topicCreationPrefix + "groups") {
		if name != defaultTopicGroup {
			rules.groups = append(rules.groups, readTopicGroup(settings, name, rules.fallback))
		}
	}
	return rules, settings.Err()
}

// readTopicGroup inherits the counts of the default group but, as in Kafka
// Connect, none of its topic configuration.
func readTopicGroup(settings *security.Settings, name string, inherited TopicSpec) topicGroup {
	prefix := topicCreationPrefix + name + "."
	spec := ReadTopicSpec(settings, prefix, TopicSpec{Partitions: inherited.Partitions, ReplicationFactor: inherited.ReplicationFactor})
	maps.DeleteFunc(spec.Configs, func(key, _ string) bool { return key == "include" || key == "exclude" })
	return topicGroup{
		include: readPatterns(settings, prefix+"include"),
		exclude: readPatterns(settings, prefix+"exclude"),
		spec:    spec,
	}
}

func readPatterns(settings *security.Settings, key string) []*java.Regexp {
	var patterns []*java.Regexp
	for _, expression := range settings.List(key) {
		pattern, err := java.Compile(expression)
		if err != nil {
			settings.Fail(key, "%v", err)
			continue
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// ReadTopicSpec reads the partitions, the replication factor and, as topic
// configuration, every other key under the prefix.
func ReadTopicSpec(s *security.Settings, prefix string, fallback TopicSpec) TopicSpec {
	count := func(key string, fallback, limit int) int {
		value := s.Int(prefix+key, fallback, brokerDefault, limit)
		if value == 0 && s.Has(prefix+key) {
			s.Fail(prefix+key, "must be positive, or -1 for the broker's default")
		}
		return value
	}
	spec := TopicSpec{
		Partitions:        int32(count("partitions", int(fallback.Partitions), 1<<31-1)),
		ReplicationFactor: int16(count("replication.factor", int(fallback.ReplicationFactor), 1<<15-1)),
		Configs:           map[string]string{},
	}
	for key, value := range s.Under(prefix) {
		if key != "partitions" && key != "replication.factor" {
			spec.Configs[key] = strings.TrimSpace(value)
		}
	}
	return spec
}

// IdleTopicKeys returns the topic.creation.* keys among a connector's properties that belong to no group in force.
func IdleTopicKeys(properties map[string]string, creates bool) (idle []string) {
	settings := security.NewSettings(properties)
	groups := append(settings.List(topicCreationPrefix+"groups"), defaultTopicGroup)
	for _, key := range slices.Sorted(maps.Keys(settings.Under(topicCreationPrefix))) {
		grouped := slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(key, group+".") })
		if !creates || !grouped && key != "groups" {
			idle = append(idle, topicCreationPrefix+key)
		}
	}
	return idle
}
