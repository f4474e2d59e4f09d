package kafka

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// largestToCompress bounds the memory that is spent on finding out whether a record fits once compressed.
	largestToCompress = 32 << 20
	// leastClientBatch is the lowest limit on a batch that the client accepts.
	leastClientBatch = 512
	// unlimited stands for a max.request.size that is not set.
	unlimited = math.MaxInt
)

// overhead bounds what Kafka adds around a lone record.
func overhead(record *kgo.Record) int {
	const batchAndRecord, eachHeader = 96, 6
	return batchAndRecord + eachHeader*len(record.Headers)
}

// Fits reports whether a record can be added to a batch as it is. If not, Writer.Compress may make it so.
func (t *Topic) Fits(record *kgo.Record) bool { return Size(record)+overhead(record) <= t.batchBytes }

// batchBytes returns how large the client may make the topic's batches. It is
// zero if the client cannot keep them small enough, so that every record goes alone.
func (l *producerLimits) batchBytes(topic *Topic) int {
	if topic.MaxMessageBytes < leastClientBatch {
		return 0
	}
	return min(topic.MaxMessageBytes, l.maxRequestBytes)
}

// offsetBytes returns the limit for the offsets topic, which is not described. It gets
// one record at a time, so max.request.size can raise the limit without making batches too large.
func (l *producerLimits) offsetBytes() int {
	if l.maxRequestBytes == unlimited {
		return defaultMaxMessageBytes
	}
	return min(max(defaultMaxMessageBytes, l.maxRequestBytes), largestBatch)
}

// CheckRawSize refuses a record whose values have so many bytes that it is not worth encoding.
func (t *Topic) CheckRawSize(size int) error {
	if limit := max(t.MaxMessageBytes, largestToCompress); size > limit {
		return fmt.Errorf("a record of about %d bytes is over the limit of %d before compression: "+
			"shorten or exclude the column, or raise max.message.bytes on the topic (walfeed takes it up to %d)", size, limit, largestBatch)
	}
	return nil
}

// Compress replaces a record that does not fit its topic by one that does, and
// that must then be added to batch. Its error says why the record is too large.
func (w *Writer) Compress(batch *Batch, record *kgo.Record, topic *Topic) error {
	size := Size(record) + overhead(record)
	if size > w.limits.maxRequestBytes {
		return fmt.Errorf("a record of %d bytes is over the producer's limit of %d: raise producer.override.max.request.size, or shorten or exclude the column",
			size, w.limits.maxRequestBytes)
	}
	if err := topic.CheckRawSize(size); err != nil {
		return err
	}
	compressor := w.compressorFor(topic)
	replacement := kgo.Record{Key: record.Key, Value: standInValue(record, compressor)}
	if compressed := Size(&replacement) + overhead(&replacement); compressed > min(topic.MaxMessageBytes, w.limits.maxRequestBytes) {
		sizes := fmt.Sprintf("%d bytes", size)
		if compressor != nil {
			sizes += fmt.Sprintf(", and %d when compressed,", compressed)
		}
		return topic.overLimit(sizes)
	}
	record.Value, record.Headers = replacement.Value, nil
	batch.standIns, batch.weight = true, batch.weight+int64(len(record.Value))
	return nil
}

func (t *Topic) overLimit(sizes string) error {
	message := fmt.Sprintf("a record of %s is over the limit of %d: raise max.message.bytes on the topic", sizes, t.MaxMessageBytes)
	switch {
	case t.cleanupPolicy == "":
		message += " and grant DESCRIBE_CONFIGS on it, without which Kafka's default is assumed"
	case t.limitedBySegment:
		message += " and its segment.bytes"
	}
	return errors.New(message + ", or shorten or exclude the column")
}
