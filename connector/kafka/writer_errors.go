package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topicConfigError is a refusal of a record that its topic's configuration decides.
type topicConfigError struct {
	topic string
	err   error
}

func (r *topicConfigError) Error() string { return r.err.Error() }
func (r *topicConfigError) Unwrap() error { return r.err }

// refusedRecord explains why a record was not delivered.
func refusedRecord(record *kgo.Record, err error) error {
	switch {
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return &topicConfigError{record.Topic, fmt.Errorf("topic %q refused the batch that holds key %s (%d bytes): raise the topic's max.message.bytes, "+
			"or grant DESCRIBE_CONFIGS on it, or lower producer.override.max.request.size to match it: %w", record.Topic, DescribeKey(record.Key), Size(record), err)}
	case errors.Is(err, kerr.InvalidRecord), errors.Is(err, kerr.InvalidTimestamp):
		return &topicConfigError{record.Topic, fmt.Errorf("writing to topic %q: %w", record.Topic, err)}
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("writing to topic %q is not allowed: grant WRITE on it: %w", record.Topic, err)
	}
	return fmt.Errorf("writing to topic %q: %w", record.Topic, err)
}

// hopeless lists the broker's answers that a new attempt would only repeat.
var hopeless = []*kerr.Error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.UnsupportedCompressionType,
	kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat,
	kerr.InvalidTopicException, kerr.InvalidConfig, kerr.InvalidPartitions, kerr.PolicyViolation, kerr.InvalidTransactionTimeout,
	kerr.InvalidReplicationFactor, kerr.InvalidRequest,
}

// Retriable reports whether err is an answer of Kafka's that a new Writer may not get.
func Retriable(err error) bool {
	answer, fromBroker := errors.AsType[*kerr.Error](err)
	if !fromBroker {
		// The client blames its settings for a connection that closes at once, as one
		// to a dead broker behind a proxy does. The settings have worked by now.
		_, closedAtOnce := errors.AsType[*kgo.ErrFirstReadEOF](err)
		return closedAtOnce || errors.Is(err, ErrTopicChanged) || IsUnreachable(err) || kgo.IsRetryableBrokerErr(err)
	}
	return !errors.Is(err, ErrFenced) && !slices.Contains(hopeless, answer)
}

func explainStart(transactionalID string, err error) error {
	if errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return fmt.Errorf("transactional id %q is not allowed: grant WRITE on it, "+
			"or set exactly.once.source.support=disabled on the worker to deliver at least once: %w", transactionalID, err)
	}
	return fmt.Errorf("starting the Kafka producer %q: %w", transactionalID, err)
}

// CheckTransactionalID asks whether the principal may use an id, without fencing its holder.
func CheckTransactionalID(ctx context.Context, client *kgo.Client, id string) error {
	if id == "" {
		return nil
	}
	// Any other answer, such as that there is no coordinator yet, passes by itself.
	if err := kadm.NewClient(client).FindTxnCoordinators(ctx, id)[id].Err; errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return explainStart(id, err)
	}
	return nil
}
