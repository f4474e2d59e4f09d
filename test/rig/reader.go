package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader reads topics from their beginning, in order within each partition. The topics need not exist yet.
type Reader struct {
	t         T
	client    *kgo.Client
	topics    []string
	committed bool
	pending   []*kgo.Record
	next      map[topicPartition]int64
	watched   []*Process
}

type topicPartition struct {
	topic     string
	partition int32
}

// Read returns a read_committed reader.
func (k *Kafka) Read(t T, topics ...string) *Reader {
	t.Helper()
	return k.read(t, kgo.ReadCommitted(), topics)
}

// ReadUncommitted returns a reader that also sees open and aborted transactions.
func (k *Kafka) ReadUncommitted(t T, topics ...string) *Reader {
	t.Helper()
	return k.read(t, kgo.ReadUncommitted(), topics)
}

func (k *Kafka) read(t T, isolation kgo.IsolationLevel, topics []string) *Reader {
	t.Helper()
	// Without the control records, Drain could not tell that it is past a last transaction marker.
	client := k.Client(t, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(250*time.Millisecond), kgo.MetadataMaxAge(time.Second))
	return &Reader{t: t, client: client, topics: topics, committed: isolation == kgo.ReadCommitted(), next: map[topicPartition]int64{}}
}

// From makes the reader fail at once, and not after Patience, if it waits while producer has ended.
func (r *Reader) From(producer *Process) *Reader {
	r.watched = append(r.watched, producer)
	return r
}

// Close ends the reader before its test ends.
func (r *Reader) Close() { r.client.Close() }

// Next returns the next record, waiting for it.
func (r *Reader) Next() *kgo.Record {
	r.t.Helper()
	return r.Take(1)[0]
}

// Take returns the next count records, waiting for them.
func (r *Reader) Take(count int) []*kgo.Record {
	r.t.Helper()
	deadline := time.Now().Add(Patience)
	for len(r.pending) < count {
		if r.poll() {
			deadline = time.Now().Add(Patience)
		} else {
			failIfPeerDied(r.t, fmt.Sprint("records of ", r.topics))
		}
		for _, producer := range r.watched {
			if producer.ended() && r.fetchToEnd() < count {
				r.t.Fatalf("%v: got %d of %d records, and the producer has ended\n%s", r.topics, len(r.pending), count, producer.tail())
			}
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%v: got %d of %d records, then none for %s", r.topics, len(r.pending), count, Patience)
		}
	}
	taken := r.pending[:count:count]
	r.pending = r.pending[count:]
	return taken
}

// Until returns the next records, up to and including the first that last accepts.
func (r *Reader) Until(last func(*kgo.Record) bool) []*kgo.Record {
	r.t.Helper()
	var records []*kgo.Record
	for {
		record := r.Next()
		if records = append(records, record); last(record) {
			return records
		}
	}
}

// Drain returns the records that the topics hold now and that were not yet returned.
func (r *Reader) Drain() []*kgo.Record {
	r.t.Helper()
	return r.Take(r.fetchToEnd())
}

// fetchToEnd returns how many records are then pending.
func (r *Reader) fetchToEnd() int {
	r.t.Helper()
	admin := kadm.NewClient(r.client)
	listEnds := admin.ListEndOffsets
	if r.committed {
		awaitMarkers(admin)
		listEnds = admin.ListCommittedOffsets
	}
	var ends kadm.ListedOffsets
	Eventually(r.t, "the topics' end offsets", func() bool {
		var err error
		ends, err = listEnds(context.Background(), r.topics...)
		ends.Each(func(end kadm.ListedOffset) {
			if !errors.Is(end.Err, kerr.UnknownTopicOrPartition) {
				err = errors.Join(err, end.Err)
			}
		})
		return err == nil
	})
	deadline := time.Now().Add(Patience)
	ends.Each(func(end kadm.ListedOffset) {
		for r.next[topicPartition{end.Topic, end.Partition}] < end.Offset {
			if r.poll() {
				continue
			}
			failIfPeerDied(r.t, "the end of "+end.Topic)
			if time.Now().After(deadline) {
				r.t.Fatalf("%s: could not read partition %d up to offset %d", end.Topic, end.Partition, end.Offset)
			}
		}
	})
	return len(r.pending)
}

// poll reports whether any records arrived.
func (r *Reader) poll() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	before := len(r.pending)
	r.client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
		r.next[topicPartition{record.Topic, record.Partition}] = record.Offset + 1
		if !record.Attrs.IsControl() {
			r.pending = append(r.pending, record)
		}
	})
	return len(r.pending) > before
}

// Watching is From for a producer that replaces the earlier ones.
func (r *Reader) Watching(producer *Process) *Reader {
	r.watched = nil
	return r.From(producer)
}

// awaitMarkers waits for the commits that a producer has been told of, which brokers make visible a little later.
func awaitMarkers(admin *kadm.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	unfinished := func() []string {
		listed, _ := admin.ListTransactions(ctx, nil, []string{"PrepareCommit"}) // none after the timeout
		return listed.TransactionalIDs()
	}
	for awaited := unfinished(); len(awaited) > 0; time.Sleep(time.Millisecond) {
		still := unfinished()
		awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(still, id) })
	}
}
