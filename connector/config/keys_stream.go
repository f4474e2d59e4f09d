package config

import (
	"math"
	"sync/atomic"
	"time"
)

// Stream holds the settings of the running task: commits, heartbeats and failures.
type Stream struct {
	CommitInterval time.Duration
	StatusInterval time.Duration
	FlushMode      FlushMode
	// ConfirmDelay makes the slot trail the stored offset.
	ConfirmDelay time.Duration

	HeartbeatInterval time.Duration
	HeartbeatQuery    string
	XminInterval      time.Duration

	MaxRetries   int // negative for no limit
	MaxRetryWait time.Duration

	Tolerance       Tolerance
	DeadLetterTopic string
}

// FlushMode says who advances the slot.
type FlushMode string

// FlushManually leaves the slot to the operator.
const FlushManually FlushMode = "manual"

// Tolerance says what becomes of a record that cannot be published.
type Tolerance string

// TolerateAll reports such a record in the dead-letter topic and carries on.
const TolerateAll Tolerance = "all"

func streamArea(c *Config) area {
	s := &c.Stream
	c.Records.UncheckedText = new(atomic.Bool)
	return area{title: "Streaming and failures", keys: []*key{
		millis("commit.interval.ms", &s.CommitInterval, time.Second,
			"How long records gather in one Kafka transaction while there is a backlog. Without one, each change is committed at once."),
		millis("status.update.interval.ms", &s.StatusInterval, 10*time.Second,
			"How often the offset and the slot move on while the captured tables are quiet."),
		enum("lsn.flush.mode", &s.FlushMode, "connector",
			"`manual` never advances the slot. The other two are the same here: the slot follows the stored offset.",
			"connector", "connector_and_driver", FlushManually).
			formerly("flush.lsn.source").formerValue("true", "connector").formerValue("false", string(FlushManually)),
		millis("heartbeat.interval.ms", &s.HeartbeatInterval, 0,
			"How often to publish a heartbeat; 0 for never. The slot advances without them."),
		text("heartbeat.action.query", &s.HeartbeatQuery, "", "A statement to run at each heartbeat."),
		millis("xmin.fetch.interval.ms", &s.XminInterval, 0, "How often to read the slot's `catalog_xmin` for `source.xmin`; 0 leaves that null."),
		integer("errors.max.retries", &s.MaxRetries, -1, -1, math.MaxInt32,
			"How many times in a row to reconnect after PostgreSQL or Kafka failed; -1 for no limit."),
		millis("retriable.restart.connector.wait.ms", &s.MaxRetryWait, 10*time.Second,
			"The longest wait before reconnecting. Waits start at 100 ms and double."),
		enum("errors.tolerance", &s.Tolerance, "none",
			"`none` stops the connector at a row that cannot be published: a value that its schema cannot hold, a record that is too large for its topic "+
				"or is routed to an illegal one, or one that a transform or converter fails on. "+
				"`all` logs it, writes a reference to it to the dead-letter topic, and carries on.", "none", TolerateAll),
		text("errors.deadletterqueue.topic.name", &s.DeadLetterTopic, "", "The dead-letter topic; `<topic.prefix>.dead-letter` when unset.").
			matching(`[A-Za-z0-9._-]{1,249}`, "a topic name of letters, digits, dots, underscores and hyphens"),
	}, check: func(p *parser) {
		if s.StatusInterval == 0 && c.IsSet("status.update.interval.ms") {
			p.refuse("status.update.interval.ms", "must be at least 1")
		}
		if s.HeartbeatQuery != "" && s.HeartbeatInterval == 0 {
			p.warn("heartbeat.action.query", "never runs without heartbeat.interval.ms")
		}
		if s.DeadLetterTopic == "" {
			s.DeadLetterTopic = c.Records.TopicPrefix + ".dead-letter"
		}
	}}
}
