package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/config/security"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/internal/panics"
)

const overridePrefix = "producer.override."

// Prepared is a connector's configuration, combined with its worker's.
type Prepared struct {
	Job                Job
	Problems, Warnings config.Problems

	redactor   redactor
	hideSalts  func(string) string // nil if there are none
	unresolved bool
}

// Prepare resolves a connector's placeholders and applies the worker's
// settings to it. It touches neither Kafka nor the source.
func (s *Settings) Prepare(name string, properties map[string]string) *Prepared {
	trimmed := map[string]string{}
	for key, value := range properties {
		trimmed[strings.TrimSpace(key)] = value
	}
	resolved := s.providers.resolve(trimmed)
	p := &Prepared{
		Job:      Job{Name: name, Properties: resolved.properties},
		Problems: resolved.problems, Warnings: resolved.warnings,
		redactor: resolved.redactor, hideSalts: saltHider(properties), unresolved: len(resolved.problems) > 0,
	}
	// The plugin gets the keys as they were written, and reports any fault in translating them.
	canonical, _ := config.Canonical(p.Job.Properties)
	s.mergeConverters(p, canonical)
	read := security.NewSettings(canonical)

	p.Job.OffsetsTopic = read.String("offsets.storage.topic", s.offsets.topic)
	if p.Job.OffsetsTopic == s.configs.topic || p.Job.OffsetsTopic == s.statuses.topic {
		read.Fail("offsets.storage.topic", "must not be the worker's config or status topic")
	}
	if s.exactlyOnce {
		// Kafka Connect's own id, so that a Java task that lingers is fenced too.
		p.Job.TransactionalID = s.Group + "-" + name + "-0"
	} else if strings.EqualFold(read.String("exactly.once.support", ""), "required") {
		read.Fail("exactly.once.support", "this worker does not deliver exactly once: set exactly.once.source.support=enabled on it")
	}

	overrides := read.Under(overridePrefix)
	s.judgeOverrides(p, read, overrides)
	var producerProblems config.Problems
	p.Job.Client, p.Job.Producer, producerProblems = s.producerOptions(name, overrides)

	var err error
	p.Job.Topics, err = kafka.ParseTopicRules(canonical)
	p.Job.Topics.LeaveToBroker = !s.createsTopics
	for _, key := range kafka.IdleTopicKeys(canonical, s.createsTopics) {
		p.Warnings = append(p.Warnings, config.Problem{
			Key: key, Message: "has no effect: it needs the group default or one in topic.creation.groups, and topic.creation.enable=true on the worker",
		})
	}
	p.Problems = slices.Concat(p.Problems, Problems("", read.Err()), producerProblems, Problems("", err))
	return p
}

// Validate returns every problem with the configuration, including those that
// the plugin finds at the source. No message holds a provider's value or a salt.
func (p *Prepared) Validate(ctx context.Context, plugin Plugin) config.Problems {
	problems := slices.Clone(p.Problems)
	if !p.unresolved {
		if err := panics.Catch(func() error {
			problems = append(problems, plugin.Validate(ctx, p.Job.Properties)...)
			return nil
		}); err != nil {
			problems = append(problems, config.Problem{Message: err.Error()})
		}
	}
	for i := range problems {
		problems[i].Message = p.redact(problems[i].Message)
	}
	return problems
}

// Redact returns err, or else its text without any provider's value or salt.
func (p *Prepared) Redact(err error) error {
	if redacted := p.redact(err.Error()); redacted != err.Error() {
		return errors.New(redacted)
	}
	return err
}

func (p *Prepared) redact(message string) string {
	if p.hideSalts != nil {
		message = p.hideSalts(message)
	}
	return p.redactor.redact(message)
}

// mergeConverters follows Kafka Connect: a connector takes a converter whole,
// from itself if it names the class, and else from its worker.
func (s *Settings) mergeConverters(p *Prepared, canonical map[string]string) {
	for _, converter := range []string{"key.converter", "value.converter", "header.converter"} {
		if strings.TrimSpace(canonical[converter]) != "" {
			continue
		}
		inherited := security.WithPrefix(s.Properties, converter+".")
		own := security.WithPrefix(canonical, converter+".")
		if class := s.Properties[converter]; class != "" {
			p.Job.Properties[converter] = class
			for _, option := range slices.Sorted(maps.Keys(own)) {
				if own[option] != inherited[option] {
					p.Warnings = append(p.Warnings, config.Problem{
						Key: converter + "." + option, Message: "is ignored, as in Kafka Connect, unless the connector also sets " + converter,
					})
				}
				delete(p.Job.Properties, converter+"."+option)
			}
			own = nil
		}
		for option, value := range inherited {
			if _, set := own[option]; !set {
				p.Job.Properties[converter+"."+option] = value
			}
		}
	}
}

func (s *Settings) judgeOverrides(p *Prepared, read *security.Settings, overrides map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		switch {
		case !s.overridable(key):
			read.Fail(overridePrefix+key, "may not be overridden under the worker's connector.client.config.override.policy")
		case key == kafka.TokenEndpointKey && !strings.HasPrefix(strings.TrimSpace(overrides[key]), "http"):
			read.Fail(overridePrefix+key, "must be an https: or http: URL; only the worker may name a token file")
		case key == "sasl.jaas.config" && strings.Contains(overrides[key], "oauth.token.endpoint.uri"):
			read.Fail(overridePrefix+key, "must not name the token endpoint: use %s%s", overridePrefix, kafka.TokenEndpointKey)
		case slices.Contains(kafka.KeysWithoutEffect, key):
			p.Warnings = append(p.Warnings, config.Problem{Key: overridePrefix + key, Message: "has no effect here"})
		case !kafka.IsProducerKey(key):
			nearest, _ := config.Nearest(key, slices.Concat(kafka.ConnectionKeys, kafka.ProducerKeys))
			if kafka.Secures(key) {
				read.Fail(overridePrefix+key, "is not a key that walfeed knows, and ignoring it could weaken security: did you mean %s?", nearest)
			} else {
				p.Warnings = append(p.Warnings, config.Problem{Key: overridePrefix + key, Message: "is not a known key and is ignored; the nearest is " + nearest})
			}
		}
	}
}

// producerOptions layers the worker's connection keys, its producer.* keys and
// a connector's overrides.
func (s *Settings) producerOptions(name string, overrides map[string]string) (client, producer []kgo.Opt, problems config.Problems) {
	shared := map[string]string{}
	for _, key := range kafka.ConnectionKeys {
		if value, ok := s.Properties[key]; ok {
			shared[key] = value
		}
	}
	shared["client.id"] = "connector-producer-" + name + "-0"
	maps.Copy(shared, security.WithPrefix(s.Properties, "producer."))
	if overrides[kafka.TokenEndpointKey] != "" {
		// The worker's credentials must not go to an endpoint that a connector chose.
		maps.DeleteFunc(shared, func(key, _ string) bool {
			return key == "sasl.jaas.config" || strings.HasPrefix(key, "sasl.oauthbearer.client.")
		})
	}
	properties := merged(shared, overrides)

	client, clientErr := kafka.ClientOptions(properties)
	producer, producerErr := kafka.ProducerOptions(properties)
	problems = append(Problems("", clientErr), Problems("", producerErr)...)
	if !sameBrokers(properties, s.Properties) {
		problems = append(problems, config.Problem{
			Key: "bootstrap.servers", Message: "must equal the worker's bootstrap.servers, because records and offsets commit together in one cluster",
		})
	}
	for i, problem := range problems {
		prefix := "producer."
		if _, overridden := overrides[problem.Key]; overridden {
			prefix = overridePrefix
		}
		problems[i].Key = prefix + problem.Key
	}
	return client, producer, problems
}

func sameBrokers(a, b map[string]string) bool {
	brokers := func(properties map[string]string) []string {
		return slices.SortedFunc(slices.Values(config.SplitList(properties["bootstrap.servers"])), cmp.Compare)
	}
	return slices.Equal(brokers(a), brokers(b))
}
