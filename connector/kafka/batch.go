package kafka

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/offsets"
)

const (
	slabBytes = 320 << 10
	// A slab is full when the next record may not fit. Encoders ask for up to leastRoom beyond what they write.
	leastRoom, mostRoom = 4 << 10, 64 << 10
	fullBatchRecords    = 1024
	// recordFootprint is about what a record costs beyond its bytes.
	recordFootprint = 200
)

// Ending says how the transaction that a batch belongs to may end.
type Ending uint8

// The endings, by rising urgency.
const (
	noCheckpoint Ending = iota
	// CommitWhenDue lets the writer gather more, up to its commit interval.
	CommitWhenDue
	// CommitSoon commits unless a later checkpoint is already waiting.
	CommitSoon
	// CommitNow commits at this very checkpoint.
	CommitNow
)

// Batch is a run of records whose bytes share one recycled slab. It belongs to
// one goroutine until it is sent, and to the writer from then on.
type Batch struct {
	data    []byte
	headers []kgo.RecordHeader
	records []kgo.Record
	largest int // of the keys and values
	// standIns is set if a record may be a stand-in.
	standIns bool
	awaited  []awaitedRecord

	offset offsets.Offset
	covers int // how many records offset accounts for
	ending Ending
	abort  bool
	ended  chan struct{} // closed once the transaction has ended, if anyone waits

	weight    int64
	charge    int64 // what it takes of the queue's budget
	pending   atomic.Int32
	delivered func(*kgo.Record, error) // bound once, so that producing allocates no closure
}

// awaitedRecord is a record whose commit someone wants to hear of.
type awaitedRecord struct {
	position  int
	committed func()
}

// Buffer returns an empty slice to append a key or value to and pass to Keep.
func (b *Batch) Buffer() []byte { return b.data[len(b.data):] }

// Keep reserves what was appended to the last Buffer. It passes nil through.
func (b *Batch) Keep(appended []byte) []byte {
	b.largest = max(b.largest, len(appended))
	if len(appended) <= cap(b.data)-len(b.data) {
		b.data = b.data[:len(b.data)+len(appended)]
	} else {
		// The append moved to memory of its own. Earlier records keep the old
		// slab alive; a larger one makes this rare.
		b.weight += int64(cap(b.data) + cap(appended))
		b.data = make([]byte, 0, min(2*cap(b.data)+len(appended), slabBytes))
	}
	return appended[:len(appended):len(appended)]
}

// Headers returns a copy of template that lives as long as the batch.
func (b *Batch) Headers(template []kgo.RecordHeader) []kgo.RecordHeader {
	start := len(b.headers)
	b.headers = append(b.headers, template...)
	return b.headers[start:len(b.headers):len(b.headers)]
}

// Add appends a record, whose bytes must come from Keep or never change. A
// negative Partition is chosen as Java's producer would.
func (b *Batch) Add(record *kgo.Record) { b.records = append(b.records, *record) }

// AfterCommit has the writer call committed if the next record to be added is committed. It must not block.
func (b *Batch) AfterCommit(committed func()) {
	b.awaited = append(b.awaited, awaitedRecord{len(b.records), committed})
}

// Cut takes back all but the first n records.
func (b *Batch) Cut(n int) {
	clear(b.records[n:])
	b.records = b.records[:n]
	b.awaited = slices.DeleteFunc(b.awaited, func(a awaitedRecord) bool { return a.position >= n })
}

// Full reports whether the batch should be sent.
func (b *Batch) Full() bool {
	room := min(leastRoom+2*b.largest, mostRoom)
	return int(b.weight)+len(b.data)+room >= slabBytes || len(b.records) >= fullBatchRecords
}

// Empty reports whether sending the batch would do nothing.
func (b *Batch) Empty() bool { return len(b.records) == 0 && b.ending == noCheckpoint }

// Checkpoint says that offset accounts for every record sent before this batch
// and added to it so far. It replaces an earlier checkpoint of the batch.
func (b *Batch) Checkpoint(offset *offsets.Offset, ending Ending) {
	b.offset, b.covers, b.ending = *offset, len(b.records), max(b.ending, ending)
}

// Records lends the records added so far.
func (b *Batch) Records() []kgo.Record { return b.records }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.records)
	clear(b.headers)
	b.data, b.headers, b.records, b.largest = b.data[:0], b.headers[:0], b.records[:0], 0
	b.offset, b.covers, b.ending, b.abort, b.ended, b.weight = offsets.Offset{}, 0, noCheckpoint, false, nil, 0
	b.standIns, b.awaited = false, nil
}

// Size returns the bytes of a record's key, value and headers.
func Size(record *kgo.Record) int {
	size := len(record.Key) + len(record.Value)
	for i := range record.Headers {
		size += len(record.Headers[i].Key) + len(record.Headers[i].Value)
	}
	return size
}

// DescribeKey returns a key in a form fit for a message.
func DescribeKey(key []byte) string {
	const longest = 200
	if len(key) > longest {
		// With schemas on, what tells the row is at the end.
		return fmt.Sprintf("…%#q", key[len(key)-longest:])
	}
	return fmt.Sprintf("%#q", key)
}
