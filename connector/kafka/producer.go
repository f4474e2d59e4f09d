package kafka

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config/security"
)

// ProducerOptions translates those of the Java producer's keys that are set,
// so that they can follow the writer's own defaults. Its error holds a
// *security.SettingError for each bad key.
func ProducerOptions(properties map[string]string) ([]kgo.Opt, error) {
	settings := security.NewSettings(properties)
	var options []kgo.Opt
	if settings.Has("compression.type") {
		compressor := newCompressor(settings.Choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd"), settings.Int("compression.gzip.level", -1, -1, 9))
		options = append(options, limitOption{kgo.WithCompressor(batchCompressor{compressor}), func(l *producerLimits) { l.compressor = compressor }})
	}
	if settings.Has("linger.ms") {
		options = append(options, kgo.ProducerLinger(min(settings.Millis("linger.ms", 0), time.Minute)))
	}
	if settings.Has("transaction.timeout.ms") {
		options = append(options, kgo.TransactionTimeout(settings.Millis("transaction.timeout.ms", 0)))
	}
	if settings.Has("max.request.size") {
		size := settings.Int("max.request.size", 0, 1024, math.MaxInt32)
		options = append(options, limitOption{kgo.BrokerMaxWriteBytes(largestRequest), func(l *producerLimits) { l.maxRequestBytes = size }})
	}
	refuseJavaClasses(settings, "partitioner.class", "interceptor.classes")
	if settings.Bool("partitioner.ignore.keys", false) {
		settings.Fail("partitioner.ignore.keys", "would scatter a row's changes over partitions: remove it")
	}
	return options, settings.Err()
}

// producerLimits are the producer's settings that decide whether a record fits a topic.
type producerLimits struct {
	compressor      kgo.Compressor // nil for none
	maxRequestBytes int
}

// limitOption is an option of the client's that the writer must know of too.
type limitOption struct {
	kgo.Opt
	set func(*producerLimits)
}

func limitsOf(options []kgo.Opt) *producerLimits {
	limits := &producerLimits{compressor: framedSnappy{}, maxRequestBytes: unlimited}
	for _, option := range options {
		if limit, ok := option.(limitOption); ok {
			limit.set(limits)
		}
	}
	return limits
}
