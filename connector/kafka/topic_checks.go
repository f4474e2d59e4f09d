package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

var (
	legalTopicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	// reservedTopicNames are illegal, or Kafka's own.
	reservedTopicNames = []string{".", "..", "__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"}
)

// ErrTopicName refuses a topic's name without quoting it.
var ErrTopicName = fmt.Errorf("a topic's name is up to 249 letters, digits, dots, underscores and hyphens, and is not one of Kafka's own: "+
	"change how records are routed (%w)", kerr.InvalidTopicException)

func isLegalTopicName(name string) bool {
	return legalTopicName.MatchString(name) && !slices.Contains(reservedTopicNames, name)
}

// IsIllegalTopic reports whether err refuses a topic for its name. A broker
// also does so for one that differs from another only in dots and underscores.
func IsIllegalTopic(err error) bool { return errors.Is(err, kerr.InvalidTopicException) }

// CheckTimestamp refuses a record's own timestamp, in milliseconds, if the topic would.
func (t *Topic) CheckTimestamp(timestamp int64) error {
	// A record may be on its way for a while, so one that is nearly too old is refused too.
	const delay = int64(transactionTimeout / time.Millisecond)
	switch ahead := timestamp - time.Now().UnixMilli(); {
	case ahead > t.maxMillisAhead:
		return errors.New("its timestamp is too far in the future: raise message.timestamp.after.max.ms on the topic")
	case -ahead > t.maxMillisBehind-min(delay, t.maxMillisBehind/16):
		return errors.New("its timestamp is too far in the past: raise message.timestamp.before.max.ms on the topic")
	}
	return nil
}
