package offsets

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// When partitions are added to a compacted topic, a key moves and leaves its
// old records behind. Kafka Connect takes whichever it happens to read last, so
// an offset is written to every partition that has held its key.

// partitionsHeader lists all the partitions that held a record's key when it was written to each of them.
const partitionsHeader = "walfeed.partitions"

// Place says where the values of a key are written.
type Place struct {
	Topic      string
	Key        []byte
	Partitions []int32
}

// Records returns the records that store a value, or remove the key if it is
// nil. They need a client that respects their partitions. If the Place has no
// partitions, the one record has a negative one.
func (p *Place) Records(value []byte) []*kgo.Record {
	if len(p.Partitions) == 0 {
		return []*kgo.Record{{Topic: p.Topic, Partition: -1, Key: p.Key, Value: value}}
	}
	var list []byte
	for _, partition := range p.Partitions {
		list = strconv.AppendInt(append(list, ','), int64(partition), 10)
	}
	headers, now := []kgo.RecordHeader{{Key: partitionsHeader, Value: list[1:]}}, time.Now()
	records := make([]*kgo.Record, len(p.Partitions))
	for i, partition := range p.Partitions {
		records[i] = &kgo.Record{Topic: p.Topic, Partition: partition, Key: p.Key, Value: value, Headers: headers, Timestamp: now}
	}
	return records
}

// listedPartitions returns those of a record's header, or nil if it has none.
func listedPartitions(record *kgo.Record) (partitions []int32) {
	for _, header := range record.Headers {
		if header.Key != partitionsHeader {
			continue
		}
		for number := range strings.SplitSeq(string(header.Value), ",") {
			if partition, err := strconv.ParseInt(number, 10, 32); err == nil {
				partitions = append(partitions, int32(partition))
			}
		}
	}
	return partitions
}

// lastRecords holds the last record of one key in each partition that has one.
type lastRecords []*kgo.Record

func (l lastRecords) in(partition int32) int {
	return slices.IndexFunc(l, func(record *kgo.Record) bool { return record.Partition == partition })
}

// with adds a record that was read after the others of its partition.
func (l lastRecords) with(record *kgo.Record) lastRecords {
	if at := l.in(record.Partition); at >= 0 {
		l[at] = record
		return l
	}
	return append(l, record)
}

// newest returns the record that was written last, or nil if there is none.
func (l lastRecords) newest() (newest *kgo.Record) {
	for _, record := range l {
		if !l.overwritten(record) && (newest == nil || isLater(record, newest)) {
			newest = record
		}
	}
	return newest
}

// overwritten reports whether another program has written after one of a
// record's copies, which settles their order whatever the clocks said.
func (l lastRecords) overwritten(record *kgo.Record) bool {
	return slices.ContainsFunc(listedPartitions(record), func(partition int32) bool {
		at := l.in(partition)
		return at >= 0 && listedPartitions(l[at]) == nil
	})
}

// isLater orders records of different partitions. Of two with one timestamp, it takes that of the later partition.
func isLater(a, b *kgo.Record) bool {
	return a.Timestamp.After(b.Timestamp) || a.Timestamp.Equal(b.Timestamp) && a.Partition > b.Partition
}

// OnlyNewest wraps the apply of Follow. It holds back a record whose key has a later one in another partition.
func OnlyNewest(apply func(*kgo.Record)) func(*kgo.Record) {
	applied := map[string]*kgo.Record{}
	return func(record *kgo.Record) {
		if last := applied[string(record.Key)]; last == nil || last.Partition == record.Partition || isLater(record, last) {
			applied[string(record.Key)] = &kgo.Record{Partition: record.Partition, Timestamp: record.Timestamp}
			apply(record)
		}
	}
}
