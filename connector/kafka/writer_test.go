package kafka

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/offsets"
)

type writerBench struct {
	*testing.T
	cluster *kfake.Cluster
	client  []kgo.Opt
}

func newWriterBench(t *testing.T) writerBench {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "rows", "offsets"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return writerBench{t, cluster, []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}}
}

// start returns a running writer, and a context that ends with Run's error.
func (b writerBench) start(id string, committed func(Commit)) (*Writer, context.Context) {
	writer, err := NewWriter(WriterOptions{Client: b.client, TransactionalID: id, OffsetsTopic: "offsets", OffsetKey: []byte("k"), CommitInterval: time.Hour, Committed: committed})
	b.must(err)
	b.must(writer.Fence(b.Context()))
	ctx, fail := context.WithCancelCause(b.Context())
	done := make(chan struct{})
	go func() { fail(writer.Run(ctx)); close(done) }()
	b.Cleanup(func() { <-done; writer.Close() })
	return writer, ctx
}

func (b writerBench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// visible returns how many rows a read_committed consumer sees, and the stored LSN.
func (b writerBench) visible() (rows int, lsn uint64) {
	b.Helper()
	values, err := offsets.Read(b.Context(), b.client, "rows")
	b.must(err)
	for key, value := range values {
		if !bytes.Equal(value, bytes.Repeat([]byte(key), 100)) {
			b.Errorf("the value of %s was overwritten", key)
		}
	}
	stored, err := offsets.Latest(b.Context(), b.client, "offsets", []byte("k"))
	b.must(err)
	if stored == nil {
		return len(values), 0
	}
	offset, err := offsets.Unmarshal(stored)
	b.must(err)
	return len(values), offset.Position.LSN
}

func addRows(batch *Batch, from, to int) *Batch {
	for i := from; i < to; i++ {
		key := batch.Keep(strconv.AppendInt(batch.Buffer(), int64(i), 10))
		batch.Add(&kgo.Record{Topic: "rows", Partition: -1, Key: key, Value: batch.Keep(append(batch.Buffer(), bytes.Repeat(key, 100)...))})
	}
	return batch
}

func at(lsn uint64) *offsets.Offset { return &offsets.Offset{Position: offsets.Position{LSN: lsn}} }

func TestACommitEndsAtItsCheckpoint(t *testing.T) {
	b := newWriterBench(t)
	writer, ctx := b.start("t", func(Commit) {})
	for i := range 60 {
		b.must(writer.Send(ctx, addRows(writer.NewBatch(), i*500, (i+1)*500)))
	}
	batch := addRows(writer.NewBatch(), 30000, 30002)
	batch.Checkpoint(at(7), CommitNow)
	b.must(writer.Send(ctx, addRows(batch, 30002, 30005)))
	b.must(writer.Abort(ctx, addRows(writer.NewBatch(), 30005, 30009)))
	if rows, lsn := b.visible(); rows != 30002 || lsn != 7 {
		t.Errorf("%d rows are visible at %d", rows, lsn)
	}
}

func TestAFailedRecordFailsTheCommit(t *testing.T) {
	for _, id := range []string{"exactly-once", ""} {
		b := newWriterBench(t)
		var commits atomic.Int32
		writer, ctx := b.start(id, func(Commit) { commits.Add(1) })
		batch := writer.NewBatch()
		batch.Add(&kgo.Record{Topic: "rows", Key: []byte("huge"), Value: make([]byte, 2<<20)})
		if err := writer.Commit(ctx, batch, at(7)); !errors.Is(err, kerr.MessageTooLarge) || Retriable(err) {
			t.Errorf("%q: the commit gave %v", id, err)
		}
		b.start(id, nil)
		if _, lsn := b.visible(); lsn != 0 || commits.Load() != 0 {
			t.Errorf("%q: the offset moved to %d in %d commits", id, lsn, commits.Load())
		}
	}
}

func TestAFencedWriterStops(t *testing.T) {
	b := newWriterBench(t)
	stale, ctx := b.start("t", func(Commit) {})
	b.must(stale.Commit(ctx, addRows(stale.NewBatch(), 0, 1), at(1)))
	b.start("t", nil)
	if err := stale.Commit(ctx, addRows(stale.NewBatch(), 1, 2), at(2)); !errors.Is(err, ErrFenced) {
		t.Errorf("the commit gave %v", err)
	}
	if rows, lsn := b.visible(); rows != 1 || lsn != 1 {
		t.Errorf("%d rows are visible at %d", rows, lsn)
	}
}
