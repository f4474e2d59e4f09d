package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// largestRequest is what a broker takes by default, and largestBatch stays under it.
	largestRequest = 100 << 20
	largestBatch   = 99 << 20
	// A request names up to mostLookedUp topics, or creates up to mostCreated,
	// all of which wait until the last is ready.
	mostLookedUp = 1024
	mostCreated  = 128
	// expectTimeout bounds that wait. The topics that are late are then asked for singly.
	expectTimeout = 5 * time.Second
	// expectLife is how long a topic is kept for its first record. Its settings may change, and
	// the client would ask for a deleted one without end.
	expectLife = 10 * time.Minute
)

// topicCache creates and describes each topic once.
type topicCache struct {
	rules   TopicRules
	client  *kgo.Client
	waiting *stallClock
	limits  *producerLimits

	// expecting keeps a topic that is being looked up from being passed over for creation.
	expecting sync.Mutex

	mu    sync.Mutex
	known map[string]*cachedTopic
	// unused holds the expected topics that nobody has asked for, and lastExpected is when the newest was.
	unused       map[string]bool
	lastExpected time.Time
	unmet        []string // those of which the client knows nothing yet
	// grown holds the partition counts that the client may not know yet.
	grown map[string]int32
}

type cachedTopic struct {
	ready chan struct{}
	topic Topic
	err   error
}

// Topic describes a topic, after creating it if need be. Call it before adding
// the topic's records to a batch. Any goroutine may.
func (c *topicCache) Topic(ctx context.Context, name string) (Topic, error) {
	if !isLegalTopicName(name) {
		return Topic{}, ErrTopicName
	}
	c.waiting.enter()
	defer c.waiting.leave()
	for {
		entry, isNew := c.entry(name)
		if isNew {
			entry.topic, entry.err = c.CurrentTopic(ctx, name)
			close(entry.ready)
		}
		if <-entry.ready; c.use(name, entry) {
			return entry.topic, entry.err
		}
	}
}

// use keeps an entry for good, unless it has been withdrawn.
func (c *topicCache) use(name string, entry *cachedTopic) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[name] != entry {
		return false
	}
	delete(c.unused, name)
	return true
}

// entry returns a topic's entry. The caller must make a new one ready.
func (c *topicCache) entry(name string) (entry *cachedTopic, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry = c.known[name]; entry != nil {
		return entry, false
	}
	entry = &cachedTopic{ready: make(chan struct{})}
	c.known[name] = entry
	return entry, true
}

// CurrentTopic is Topic without the cache.
func (c *topicCache) CurrentTopic(ctx context.Context, name string) (Topic, error) {
	c.waiting.enter()
	defer c.waiting.leave()
	topic, err := ensureTopic(ctx, c.client, name, c.rules.specFor(name), c.rules.creation())
	topic.batchBytes = c.limits.batchBytes(&topic)
	return topic, err
}

// Expect does the work of Topic ahead of time, in a few requests for many topics.
// Missing ones are made only with create. What fails here is left to Topic.
func (c *topicCache) Expect(ctx context.Context, names []string, create bool) {
	c.expecting.Lock()
	defer c.expecting.Unlock()
	how, most := leaveMissing, mostLookedUp
	if create {
		how, most = c.rules.creation(), mostCreated
	}
	for group := range slices.Chunk(names, most) {
		var topics inquiries
		for _, name := range group {
			if _, isNew := c.entry(name); isNew {
				topics = append(topics, &inquiry{name: name, spec: c.rules.specFor(name)})
			}
		}
		briefly, cancel := context.WithTimeout(ctx, expectTimeout)
		topics.settle(briefly, c.client, how)
		cancel()
		c.fulfil(topics)
	}
}

func (c *topicCache) fulfil(topics inquiries) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range topics {
		entry := c.known[t.name]
		if entry.topic, entry.err = t.result(); entry.err == nil {
			entry.topic.batchBytes = c.limits.batchBytes(&entry.topic)
			c.unmet, c.unused[t.name], c.lastExpected = append(c.unmet, t.name), true, time.Now()
		} else {
			delete(c.known, t.name)
		}
		close(entry.ready)
	}
}

// introduceTopics has the client load the expected topics together: for each new one
// it asks the brokers about all that it knows. Only a record makes it take up a topic,
// and one for a partition that does not exist fails before it is sent.
func (c *topicCache) introduceTopics() {
	c.mu.Lock()
	names := c.unmet
	c.unmet = nil
	c.mu.Unlock()
	for _, name := range names {
		c.client.Produce(context.Background(), &kgo.Record{Topic: name, Partition: probePartition}, nil)
	}
}

// forgetUnused withdraws the topics that were expected in vain. Only the goroutine that produces may call it.
func (c *topicCache) forgetUnused(now time.Time) {
	var names []string
	c.mu.Lock()
	if now.Sub(c.lastExpected) > expectLife {
		for name := range c.unused {
			names = append(names, name)
			delete(c.known, name)
		}
		clear(c.unused)
	}
	c.mu.Unlock()
	c.client.PurgeTopicsFromProducing(names...)
}

// batchLimit keeps the client's batches within what the topic takes.
func (c *topicCache) batchLimit(name string) int32 {
	c.mu.Lock()
	entry := c.known[name]
	c.mu.Unlock()
	if entry == nil {
		return int32(c.limits.offsetBytes())
	}
	<-entry.ready
	return int32(max(entry.topic.batchBytes, leastClientBatch))
}
