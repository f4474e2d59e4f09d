package connector

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/connectjson"
	"github.com/walfeed/walfeed/schema"
)

// Reject deals with a change that the builder cannot make a record.
func (l *lane) Reject(change *envelope.UnfitChange) error {
	letter := &deadLetter{Topic: change.Topic, LSN: change.LSN}
	if change.Table != nil {
		letter.Table = change.Table.ID.String()
	}
	if !l.session.mayHideKeys() {
		letter.key = keyAsJSON(change.KeySchema, &change.Key)
	}
	return l.reject(letter, change.Err)
}

// mayHideKeys reports whether a key from the builder may hold something that is not published.
func (s *session) mayHideKeys() bool {
	return s.flink != nil || s.config.Transforms.ChangesKeys()
}

// keyAsJSON describes a key without the connector's converter, which may need a
// topic or a registry. It returns nil if it cannot.
func keyAsJSON(s *schema.Schema, key *schema.Value) []byte {
	if s == nil || isHuge(s, key) {
		return nil
	}
	encoder, err := connectjson.Converter{}.Encoder("", s)
	if err != nil {
		return nil
	}
	text, _ := encoder([]byte{}, key)
	return text
}

// isHuge reports whether a key is too large to be encoded only to name its row.
func isHuge(s *schema.Schema, key *schema.Value) bool {
	const limit = 1 << 20
	return (&envelope.Record{Shape: &envelope.Shape{Key: s}, Key: *key}).RawSize() > limit
}

// rejectingUnencodable wraps a Flink job's sink, which may find a value unfit for its declared type.
func (l *lane) rejectingUnencodable(sink envelope.Sink) envelope.Sink {
	return func(record *envelope.Record) error {
		err := sink(record)
		if err != nil && envelope.IsUnencodable(err) && l.session.config.Stream.Tolerance == config.TolerateAll {
			return l.reject(letterFor(record), err)
		}
		return err
	}
}

// rejectUnroutable deals with a failure to plan for a record. One that is not the record's fault is never tolerated.
func (l *lane) rejectUnroutable(record *envelope.Record, cause error) error {
	if !kafka.IsIllegalTopic(cause) && !envelope.IsUnencodable(cause) {
		return cause
	}
	letter := letterFor(record)
	letter.key = keyAsJSON(record.Shape.Key, &record.Key)
	if kafka.IsIllegalTopic(cause) && l.session.config.Transforms.HidesFields() {
		// The name may be the value of a field that was hidden after the routing.
		letter.Topic, cause = "", kafka.ErrTopicName
	}
	return l.reject(letter, cause)
}

// rejectEncoded rejects a record. encoded is as far as its encoding got.
func (l *lane) rejectEncoded(record *envelope.Record, encoded *kgo.Record, cause error) error {
	letter := letterFor(record)
	if letter.key = encoded.Key; encoded.Value != nil {
		letter.Bytes = kafka.Size(encoded)
	}
	return l.reject(letter, cause)
}

// rejectForTopic rejects a record that its topic's configuration rules out, unless that has changed.
func (l *lane) rejectForTopic(route *route, record *envelope.Record, encoded *kgo.Record, cause error) error {
	if err := l.refresh(route); err != nil {
		return err
	}
	return l.rejectEncoded(record, encoded, cause)
}

// rejectTooLarge is rejectForTopic for a record that may have a smaller form.
func (l *lane) rejectTooLarge(route *route, record *envelope.Record, encoded *kgo.Record, cause error) error {
	if !l.attempt.open {
		return l.rejectForTopic(route, record, encoded, cause)
	}
	if err := l.refresh(route); err != nil {
		return err
	}
	return errTooLargeToAttempt
}

// rejectUnencoded rejects a record that is too large to be encoded.
func (l *lane) rejectUnencoded(route *route, record *envelope.Record, cause error) error {
	var encoded kgo.Record
	if !isHuge(record.Shape.Key, &record.Key) {
		encoded.Key, _ = encodeInto(l.batch, route.key, &record.Key) // the letter can do without it
	}
	return l.rejectTooLarge(route, record, &encoded, cause)
}
