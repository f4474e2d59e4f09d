package connector

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/envelope"
)

const (
	// longestDeadText keeps a reference small even if its key or its topic's name is what is too large.
	longestDeadText = 16 << 10
	// shortestDeadText is as far as its parts are cut for a dead-letter topic with a low limit.
	shortestDeadText = 32
)

// deadLetter refers to a record that was not published.
type deadLetter struct {
	Table     string `json:"table,omitempty"`
	Topic     string `json:"topic"`
	Key       string `json:"key,omitempty"`
	KeyBase64 []byte `json:"key_base64,omitempty"`
	LSN       uint64 `json:"lsn,omitempty"`
	Bytes     int    `json:"bytes,omitempty"`
	Error     string `json:"error"`

	key []byte // nil if it is not known, or may hold what a transform would have hidden
}

func letterFor(record *envelope.Record) *deadLetter {
	letter := &deadLetter{Topic: record.Topic}
	if record.Shape.Table != nil {
		letter.Table = record.Shape.Table.ID.String()
	}
	return letter
}

// locate says which record an error is about.
func (d *deadLetter) locate(cause error) error {
	var place []string
	if d.Table != "" {
		place = append(place, "table "+d.Table)
	}
	if d.Topic != "" {
		place = append(place, fmt.Sprintf("topic %.300q", d.Topic))
	}
	if d.key != nil {
		place = append(place, "key "+kafka.DescribeKey(d.key))
	}
	return fmt.Errorf("%s: %w", strings.Join(place, ", "), cause)
}

// reject stops at a record that cannot be published, or, if that is tolerated,
// reports it in the same Kafka transaction.
func (l *lane) reject(letter *deadLetter, cause error) error {
	s := l.session
	settings := &s.config.Stream
	if settings.Tolerance != config.TolerateAll {
		return fmt.Errorf("%w; errors.tolerance=all skips such a record", letter.locate(cause))
	}
	s.log.Error("skipped a record, as errors.tolerance=all allows", "dead_letter_topic", settings.DeadLetterTopic, "error", letter.locate(cause))
	topic, err := s.writer.Topic(l.ctx, settings.DeadLetterTopic)
	if err != nil {
		return err
	}
	letter.Error = cause.Error()
	record := kgo.Record{Topic: settings.DeadLetterTopic, Partition: envelope.PartitionByKey}
	for longest := longestDeadText; longest >= shortestDeadText; longest /= 2 {
		if record.Key, record.Value, err = letter.encode(longest); err != nil {
			return fmt.Errorf("encoding a dead letter: %w", err)
		}
		if !topic.Fits(&record) {
			err = s.writer.Compress(l.batch, &record, &topic)
		}
		if err == nil {
			l.batch.AfterCommit(s.countDeadLetter)
			return l.add(&record)
		}
	}
	return fmt.Errorf("the dead-letter topic %q takes no letter: %w", settings.DeadLetterTopic, err)
}

func (s *session) countDeadLetter() {
	s.task.status.update(func(status *Status) { status.DeadLetters++ })
}

// encode cuts each text of a letter to a length. The key is unique to the row,
// so that a compacted dead-letter topic keeps every row's last letter.
func (d *deadLetter) encode(longest int) (key, value []byte, err error) {
	cut := *d
	cut.Topic, cut.Error = d.Topic[:min(len(d.Topic), longest)], d.Error[:min(len(d.Error), longest)]
	if start := d.key[:min(len(d.key), longest)]; utf8.Valid(start) {
		cut.Key = string(start)
	} else {
		cut.KeyBase64 = start
	}
	key = fmt.Appendf(nil, "%s %s%x", cut.Topic, cut.Key, cut.KeyBase64)
	if len(d.key) > longest {
		key = fmt.Appendf(key, " %.8x", sha256.Sum256(d.key))
	}
	value, err = json.Marshal(cut)
	return key, value, err
}
