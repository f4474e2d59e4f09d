package snapshot

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

const (
	// Checkpoints come often enough that a crash costs about a chunk for each reader,
	// but no more often than leastCheckpointRows or checkpointEvery ask.
	leastCheckpointRows = 4096
	checkpointEvery     = 500 * time.Millisecond
	pollEvery           = 50 * time.Millisecond
)

// Lane takes one reader's rows towards Kafka.
type Lane interface {
	Plan(*schema.Table) (*envelope.Plan, error)
	SetClock(time.Time)
	// Flush puts the rows so far ahead of any later checkpoint.
	Flush() error
	// Close gives up the lane, and what was not flushed.
	Close()
}

// Round copies as much as it can of some tables under one View.
type Round struct {
	Settings  *config.Snapshot
	ChunkSize int
	Pool      *Pool
	Log       *slog.Logger

	View   *View
	Tables []*Table // in the order to copy them
	// Source is that of every row. Unless it is marked incremental, rows are
	// marked with their place in the copy.
	Source envelope.Source
	// Live says that the view may hold changes that are yet to be streamed.
	Live bool
	// ExactPossible lets a live round leave a table to an exact one.
	ExactPossible bool
	// Fresh says that the topics hold nothing of what is not copied, Loose tables aside.
	Fresh bool
	// Withholding says that the stream leaves out changes to what is not copied.
	Withholding bool

	// Describe returns tables as they are now, without those that are no longer
	// captured. Readers call it shortly before they start on them.
	Describe func(oids []uint32) (map[uint32]*Spec, error)
	NewLane  func() Lane
	// Checkpoint commits the state of Tables, which accounts for exactly the rows
	// that were flushed. With wait it returns only once that is stored.
	Checkpoint func(wait bool) error

	// Until ends the round after the chunks in flight. A table that cannot be
	// split by key is finished first.
	Until <-chan struct{}
	// Abandon does the same without finishing such a table.
	Abandon <-chan struct{}
	// Wake asks for a checkpoint.
	Wake <-chan struct{}
	// Poll, if set, is called many times a second on the goroutine of Run.
	Poll func() error

	queue *queue
	specs specCache
	// readers counts those that have not left for want of a connection.
	readers     atomic.Int32
	stopReading func()
	// interrupted is set when the readers were cut off while a chunk may have been half sent.
	interrupted atomic.Bool
	// sending is held, shared, while a chunk has sent rows that the state of Tables does not account for.
	sending sync.RWMutex
	// pausing asks the chunks that come in key order to let go of sending before their end.
	pausing atomic.Bool
	// marking orders the rows that may be the first or last of a table.
	marking sync.Mutex
	// hugeRow is held by the one reader that has a row of over hugeRowBytes in memory.
	hugeRow sync.Mutex
}

// Run copies until nothing is left that the view can serve, the view is released, the
// remaining tables are all locked, or it is told to end. It ends on a checkpoint. After an error, rows may have been flushed that
// the state of Tables does not account for.
func (r *Round) Run(ctx context.Context) error {
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	r.queue = newQueue(r.Tables, max(leastCheckpointRows, (r.Settings.Readers+1)*r.ChunkSize/2))
	defer context.AfterFunc(reading, r.queue.close)()

	r.stopReading = cancel
	r.readers.Store(int32(r.Settings.Readers))
	if r.Source.Snapshot != envelope.SnapshotIncremental {
		(&reader{Round: r}).findEmptyTables(reading)
	}
	var readers sync.WaitGroup
	for range r.Settings.Readers {
		readers.Go(func() { (&reader{Round: r}).run(reading) })
	}
	idle := make(chan struct{})
	go func() { readers.Wait(); close(idle) }()

	err := r.supervise(idle)
	cancel()
	<-idle
	r.queue.giveUp()
	if r.interrupted.Load() {
		return ErrInterrupted
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	return r.checkpoint(false)
}

func (r *Round) supervise(idle <-chan struct{}) error {
	tick, poll := time.NewTicker(checkpointEvery), time.NewTicker(pollEvery)
	defer tick.Stop()
	defer poll.Stop()
	until := r.Until
	for {
		var err error
		select {
		case <-idle:
			return nil
		case <-r.queue.failed:
			return r.queue.err
		case <-until:
			until = nil
			r.queue.end()
		case <-r.Abandon:
			r.abandon()
			return nil
		case <-r.View.watcher.released:
			r.Log.Info("the copy has given up its snapshot, because another session waited for it")
			r.abandon()
			return nil
		case <-poll.C:
			if r.Poll != nil {
				err = r.Poll()
			}
		case <-r.queue.wantOpening:
			err = r.checkpoint(true)
		case <-r.Wake:
			err = r.checkpoint(false)
		case <-r.queue.wantCheckpoint:
			err = r.checkpoint(false)
			tick.Reset(checkpointEvery)
		case <-tick.C:
			if r.queue.moved.Load() {
				err = r.checkpoint(false)
			}
		}
		if err != nil {
			return err
		}
	}
}

// lockSending waits for the chunks that are being sent to pause or end.
func (r *Round) lockSending() {
	r.pausing.Store(true)
	r.sending.Lock()
	r.pausing.Store(false)
}

// abandon stops the readers at a point where the state of Tables accounts for what they have flushed.
func (r *Round) abandon() {
	r.lockSending()
	defer r.sending.Unlock()
	r.closeQuietly()
}

// closeQuietly stops the readers. The caller holds sending, so no chunk is half sent, and what they make of it is no failure.
func (r *Round) closeQuietly() {
	r.queue.close()
	r.stopReading()
}

// checkpoint commits the progress. With open it also marks the next tables
// as opened, which must be stored before any row of theirs goes out.
func (r *Round) checkpoint(open bool) error {
	r.lockSending()
	defer r.sending.Unlock()
	if r.interrupted.Load() {
		return ErrInterrupted
	}
	q := r.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return q.err
	}
	if open {
		q.open(r.Settings.TableGroup)
	}
	q.noteCheckpoint()
	if err := r.Checkpoint(open); err != nil {
		q.closed = true
		return err
	}
	return nil
}
