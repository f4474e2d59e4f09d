package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/offsets"
)

// ErrFenced means that another process has taken over the transactional id.
var ErrFenced = errors.New("another process is running this connector: stop one of them, or give each a name of its own")

// markerTime is about how long brokers go on writing a transaction's markers after
// its end. They put the next one off by 20 ms if it begins before that.
const markerTime = 3 * time.Millisecond

// lullTime without a batch shows that the source is busy only with what is not captured.
const lullTime = 100 * time.Millisecond

// transaction is the state of the open Kafka transaction. Without a
// transactional id it is just the records since the last stored offset.
type transaction struct {
	began          time.Time // zero when none is open
	records, bytes int
	offset         offsets.Offset
	ending         Ending // the most urgent one asked for
	whole          bool   // offset accounts for every record
	afterCommit    []func()
}

// Run writes what is sent until ctx ends or something fails. It never returns nil.
func (w *Writer) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { w.fail(context.Cause(ctx)) })()
	due := time.NewTimer(0)
	defer due.Stop()
	for w.failed.Err() == nil {
		if due.Stop(); w.transaction.whole {
			due.Reset(min(w.options.CommitInterval-time.Since(w.transaction.began), lullTime))
		}
		var err error
		select {
		case batch := <-w.queue:
			err = w.write(batch)
		case <-due.C:
			err = w.commit()
		case <-w.failed.Done():
		}
		if err != nil {
			w.fail(err)
		}
	}
	return w.explain(w.recheck(ctx, context.Cause(w.failed)))
}

// explain tells being fenced from outliving the transaction timeout, which the
// broker reports alike.
func (w *Writer) explain(err error) error {
	if !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) {
		return err
	}
	if began := w.transaction.began; !began.IsZero() && time.Since(began) >= w.TransactionTimeout() {
		return fmt.Errorf("the Kafka transaction outlasted its timeout of %s: %w", w.TransactionTimeout(), err)
	}
	return fmt.Errorf("%w (%w)", ErrFenced, err)
}

func (w *Writer) write(batch *Batch) error {
	// The extra count keeps the batch from being recycled while it is read here.
	batch.pending.Store(int32(len(batch.records)) + 1)
	defer w.release(batch)

	if batch.ending != noCheckpoint {
		if err := w.produce(batch, 0, batch.covers); err != nil {
			return err
		}
		open := &w.transaction
		open.offset, open.ending, open.whole = batch.offset, max(open.ending, batch.ending), true
		last := w.checkpoints.Add(-1) == 0
		if open.ending == CommitNow || open.ending == CommitSoon && last || time.Since(open.began) >= w.options.CommitInterval {
			if err := w.commit(); err != nil {
				return err
			}
		}
	}
	if len(batch.records) > batch.covers {
		if err := w.produce(batch, batch.covers, len(batch.records)); err != nil {
			return err
		}
	}
	if w.gathered += batch.charge; w.gathered >= gatherBytes {
		w.sendGathered()
	}
	if batch.abort {
		if err := w.end(kgo.TryAbort); err != nil {
			return err
		}
	}
	if batch.ended != nil {
		close(batch.ended)
	}
	return nil
}

// produce hands a range of a batch's records to the client.
func (w *Writer) produce(batch *Batch, from, to int) error {
	now := time.Now()
	if w.transaction.began.IsZero() {
		if w.options.TransactionalID != "" {
			time.Sleep(markerTime - now.Sub(w.ended))
			if err := w.client.BeginTransaction(); err != nil {
				return fmt.Errorf("beginning a Kafka transaction: %w", err)
			}
		}
		w.transaction.began = now
	}
	w.introduceTopics()
	if err := w.awaitPartitions(); err != nil {
		return err
	}
	open := &w.transaction
	open.whole, open.records = false, open.records+to-from
	for _, awaited := range batch.awaited {
		if from <= awaited.position && awaited.position < to {
			open.afterCommit = append(open.afterCommit, awaited.committed)
		}
	}
	if batch.standIns {
		return w.produceWithStandIns(batch, batch.records[from:to])
	}
	w.produceRecords(batch, batch.records[from:to])
	return nil
}

func (w *Writer) produceRecords(batch *Batch, records []kgo.Record) {
	now := time.Now().Round(0).Truncate(time.Millisecond)
	for i := range records {
		record := &records[i]
		if record.Timestamp.IsZero() {
			record.Timestamp = now
		}
		w.transaction.bytes += len(record.Key) + len(record.Value)
		w.client.Produce(context.Background(), record, batch.delivered)
	}
}

// commit stores the offset with the records. The order is the whole promise:
// every record and the offset are acknowledged, then the transaction commits,
// and only then does anyone hear of it and confirm the slot.
func (w *Writer) commit() error {
	w.waiting.enter()
	defer w.waiting.leave()
	began, open := time.Now(), w.transaction
	value, err := open.offset.Marshal()
	if err != nil {
		return fmt.Errorf("encoding the offset: %w", err)
	}
	if w.options.TransactionalID == "" {
		// Nothing would take the offset back if a record failed after it.
		if err := w.flush(); err != nil {
			return err
		}
	}
	for _, record := range w.offsetPlace.Records(value) {
		w.client.Produce(context.Background(), record, func(record *kgo.Record, err error) {
			if err != nil {
				w.fail(refusedRecord(record, err))
			}
		})
	}
	if err := w.end(kgo.TryCommit); err != nil {
		return err
	}
	for _, committed := range open.afterCommit {
		committed()
	}
	w.options.Committed(Commit{Offset: open.offset, Records: open.records, Bytes: open.bytes, Took: time.Since(began)})
	w.forgetUnused(began)
	return nil
}

// sendGathered ends the client's lingering, without waiting for the results.
func (w *Writer) sendGathered() {
	w.gathered = 0
	over, end := context.WithCancel(context.Background())
	end()
	_ = w.client.Flush(over) // fails as it is meant to
}

// flush waits for every record's result, and returns the first failure.
func (w *Writer) flush() error {
	w.gathered = 0
	_ = w.client.Flush(w.failed) // fails only when w.failed has ended
	return context.Cause(w.failed)
}

func (w *Writer) end(how kgo.TransactionEndTry) error {
	if err := w.flush(); err != nil {
		return err
	}
	if w.options.TransactionalID != "" {
		if err := w.client.EndTransaction(w.failed, how); err != nil {
			return fmt.Errorf("ending a Kafka transaction: %w", err)
		}
	}
	w.transaction, w.ended = transaction{}, time.Now()
	return nil
}

// abandon aborts the open transaction, which would otherwise hold up consumers
// until it times out. If it cannot, the next writer's Fence does.
func (w *Writer) abandon() {
	if w.transaction.began.IsZero() || w.options.TransactionalID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if w.client.AbortBufferedRecords(ctx) == nil {
		_ = w.client.EndTransaction(ctx, kgo.TryAbort)
	}
}
