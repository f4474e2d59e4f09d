package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/walfeed/walfeed/offsets"
)

const (
	// queueBytes bounds what is encoded and not yet acknowledged by the brokers.
	queueBytes = 10 << 20
	// leastBatchBytes is the first size of a slab, and so bounds the queue's length.
	leastBatchBytes = 16 << 10
	// gatherBytes is how much of the queue may linger in the client, which by itself waits for one
	// partition's batch to fill. The queue is too small to fill those of many partitions.
	gatherBytes        = queueBytes / 3
	transactionTimeout = time.Minute
)

// WriterOptions configure a Writer.
type WriterOptions struct {
	Client, Producer []kgo.Opt
	Topics           TopicRules
	// TransactionalID is empty for at-least-once delivery.
	TransactionalID string
	OffsetsTopic    string
	OffsetKey       []byte
	// CommitInterval is how long records gather while the source is busy.
	CommitInterval time.Duration
	// Committed is called from Run after each commit. It must not block.
	Committed func(Commit)
}

// Commit describes a finished commit.
type Commit struct {
	Offset         offsets.Offset
	Records, Bytes int
	Took           time.Duration
}

// Writer delivers batches in the order in which they are sent, and stores an
// offset together with the records that it accounts for. After any failure it
// is of no more use: a new one learns from the stored offset what was delivered.
type Writer struct {
	options WriterOptions
	client  *kgo.Client
	*topicCache

	batches     sync.Pool
	budget      *semaphore.Weighted
	pace        pace
	queue       chan *Batch
	checkpoints atomic.Int32 // in the queue

	failed  context.Context
	fail    context.CancelCauseFunc
	waiting stallClock

	// Run's alone.
	offsetPlace offsets.Place // set by StoredOffset, before Run
	transaction transaction
	ended       time.Time // when the last transaction did
	gathered    int64     // of the queue's budget, since the client was last told to send
}

// NewWriter makes a writer without contacting Kafka.
func NewWriter(options WriterOptions) (*Writer, error) {
	w := &Writer{
		options: options,
		topicCache: &topicCache{
			rules: options.Topics, limits: limitsOf(options.Producer),
			known: map[string]*cachedTopic{}, unused: map[string]bool{}, grown: map[string]int32{},
		},
		offsetPlace: offsets.Place{Topic: options.OffsetsTopic, Key: options.OffsetKey},
		budget:      semaphore.NewWeighted(queueBytes),
		queue:       make(chan *Batch, queueBytes/leastBatchBytes),
	}
	w.failed, w.fail = context.WithCancelCause(context.Background())
	w.batches.New = w.makeBatch

	tuning := []kgo.Opt{
		kgo.WithCompressor(batchCompressor{w.limits.compressor}),
		kgo.BrokerMaxWriteBytes(largestRequest),
		kgo.ProducerLinger(100 * time.Millisecond), // a commit does not wait for it
		kgo.ProducerBatchMaxBytesFn(w.batchLimit),
		kgo.MaxBufferedRecords(queueBytes), // never reached: the queue's budget is the bound
		kgo.TransactionTimeout(transactionTimeout),
		kgo.ConcurrentTransactionsBackoff(time.Millisecond),
	}
	fixed := []kgo.Opt{kgo.RecordPartitioner(javaPartitioner()), kgo.StopProducerOnDataLossDetected()}
	if options.TransactionalID != "" {
		fixed = append(fixed, kgo.TransactionalID(options.TransactionalID))
	}
	client, err := kgo.NewClient(slices.Concat(options.Client, tuning, options.Producer, fixed)...)
	if err != nil {
		return nil, fmt.Errorf("setting up the Kafka producer: %w", err)
	}
	w.client, w.topicCache.client, w.topicCache.waiting = client, client, &w.waiting
	w.pace.timeout = w.TransactionTimeout()
	return w, nil
}

// Fence shuts out every earlier writer with the same transactional id and
// settles its open transaction. Only then can the stored offset be trusted.
func (w *Writer) Fence(ctx context.Context) error {
	if _, _, err := w.client.ProducerID(ctx); err != nil {
		return explainStart(w.options.TransactionalID, err)
	}
	return nil
}

// StoredOffset returns the newest committed offset, or nil. Call Fence first.
func (w *Writer) StoredOffset(ctx context.Context) ([]byte, error) {
	value, place, err := offsets.Find(ctx, w.client, w.options.Client, w.options.OffsetsTopic, w.options.OffsetKey)
	if err == nil {
		w.offsetPlace = place
	}
	return value, err
}

// TransactionTimeout returns the age at which the broker aborts a transaction.
func (w *Writer) TransactionTimeout() time.Duration {
	timeout, _ := w.client.OptValue(kgo.TransactionTimeout).(time.Duration)
	return timeout
}

// NewBatch returns an empty batch.
func (w *Writer) NewBatch() *Batch {
	batch, _ := w.batches.Get().(*Batch)
	return batch
}

func (w *Writer) makeBatch() any {
	batch := &Batch{data: make([]byte, 0, leastBatchBytes)}
	batch.delivered = func(record *kgo.Record, err error) {
		// The client would commit a transaction that holds a failed record.
		if err != nil && w.failed.Err() == nil {
			w.fail(refusedRecord(record, err))
		}
		w.release(batch)
	}
	return batch
}

// release recycles a batch when its last record is done with.
func (w *Writer) release(batch *Batch) {
	if batch.pending.Add(-1) > 0 {
		return
	}
	w.pace.acknowledged(batch.weight, time.Now())
	w.budget.Release(batch.charge)
	w.waiting.leave()
	// The client reads a record once more before it calls back, never after.
	w.Recycle(batch)
}

// Recycle takes back a batch that will not be sent.
func (w *Writer) Recycle(batch *Batch) {
	batch.Reset()
	w.batches.Put(batch)
}

// Send queues a batch, and waits while the queue is full. Any goroutine may call it.
func (w *Writer) Send(ctx context.Context, batch *Batch) error {
	batch.weight = min(batch.weight+int64(cap(batch.data)+cap(batch.records)*recordFootprint), queueBytes)
	batch.charge = w.pace.charge(batch.weight, time.Now())
	if err := w.budget.Acquire(ctx, batch.charge); err != nil {
		return context.Cause(ctx)
	}
	w.waiting.enter()
	if batch.ending != noCheckpoint {
		w.checkpoints.Add(1)
	}
	w.queue <- batch // the budget has kept a place
	return nil
}

// Commit sends a batch, and returns once it is committed with offset.
func (w *Writer) Commit(ctx context.Context, batch *Batch, offset *offsets.Offset) error {
	batch.Checkpoint(offset, CommitNow)
	return w.sendAndWait(ctx, batch)
}

// Abort sends a batch, and then aborts it with all that was sent since the
// last commit. Only consumers that read uncommitted records see those.
func (w *Writer) Abort(ctx context.Context, batch *Batch) error {
	batch.abort, batch.ending = true, noCheckpoint
	return w.sendAndWait(ctx, batch)
}

func (w *Writer) sendAndWait(ctx context.Context, batch *Batch) error {
	ended := make(chan struct{})
	batch.ended = ended
	if err := w.Send(ctx, batch); err != nil {
		return err
	}
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Stalled returns how long the writer has waited for Kafka without progress.
func (w *Writer) Stalled() time.Duration { return w.waiting.stalled() }

// Close abandons whatever is not committed. Run must have returned.
func (w *Writer) Close() {
	w.abandon()
	w.client.Close()
}

// stallClock times the wait since the last progress, while anything is awaited.
type stallClock struct {
	mu      sync.Mutex
	awaited int
	since   time.Time
}

func (c *stallClock) enter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited++; c.awaited == 1 {
		c.since = time.Now()
	}
}

func (c *stallClock) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited, c.since = c.awaited-1, time.Now()
}

func (c *stallClock) stalled() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited == 0 {
		return 0
	}
	return time.Since(c.since)
}
