package connector

import (
	"context"
	"time"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
)

// duties are the times at which a follower must act without an event. A zero
// time is none.
type duties struct {
	flush     time.Time // send a batch that is not full
	store     time.Time // store a position that moved without a record
	split     time.Time // commit inside a long transaction
	heartbeat time.Time
	xmin      time.Time // read the slot's again, at the next transaction
	abandon   time.Time // stop without waiting for the transaction's end
}

// attend runs between reads from the network. It does what is due, and returns
// when to come back at the latest.
func (f *follower) attend(ctx context.Context, stopping bool) (time.Time, error) {
	f.lane.builder.SetClock(f.now)
	d := &f.duties
	var next time.Time
	var err error
	if f.inTransaction {
		next, err = f.attendInside(ctx, stopping)
	} else {
		next, err = f.attendBetween(ctx)
	}
	if err != nil {
		return next, err
	}
	waiting := !f.lane.batch.Empty() || len(f.held.steps) > 0
	if f.due(&d.flush, waiting, flushAfter) || waiting && f.caughtUp && !f.stream.Buffered() {
		d.flush, f.caughtUp = time.Time{}, false
		if err := f.settle(ctx); err != nil {
			return next, err
		}
		err = f.lane.flush()
	}
	return earliest(next, d.flush), err
}

// attendInside splits a transaction that would outlast Kafka's timeout, or a stop.
func (f *follower) attendInside(ctx context.Context, stopping bool) (time.Time, error) {
	split, abandon := f.splitDue(stopping)
	if !split {
		return earliest(f.duties.split, f.duties.abandon), nil
	}
	if err := f.settle(ctx); err != nil {
		return time.Time{}, err
	}
	return f.now, f.split(&f.source, f.changes, abandon)
}

// splitDue reports whether to commit inside the transaction that is being published, and whether to stop there.
func (f *follower) splitDue(stopping bool) (split, abandon bool) {
	if abandon = f.due(&f.duties.abandon, stopping, stopGrace/2); abandon {
		f.duties.abandon = f.now // it stays due while held steps are published
	}
	return f.due(&f.duties.split, true, f.session.writer.TransactionTimeout()/4) || abandon, abandon
}

// split commits a transaction whose first changes have been published.
func (f *follower) split(source *envelope.Source, changes uint64, abandon bool) error {
	if f.replay == (offsets.Split{}) {
		f.session.offset.Position.Split = offsets.Split{TxID: uint32(source.TxID), Changes: changes}
		f.session.offset.Position.Micros = source.Micros
	}
	if abandon {
		return f.stop()
	}
	f.checkpoint(kafka.CommitNow)
	return f.lane.flush()
}

// readClock is for long stretches of work without a read from the network. It reports whether the task is told to stop.
func (f *follower) readClock() (stopping bool) {
	f.now = time.Now()
	f.lane.builder.SetClock(f.now)
	return f.session.stopping.Err() != nil
}

func (f *follower) attendBetween(ctx context.Context) (time.Time, error) {
	d, settings := &f.duties, &f.session.config.Stream
	beat := f.due(&d.heartbeat, settings.HeartbeatInterval > 0, settings.HeartbeatInterval)
	if !f.due(&d.store, f.position.LSN > f.storedLSN, settings.StatusInterval) && !beat {
		return earliest(d.store, d.heartbeat), nil
	}
	if err := f.settle(ctx); err != nil {
		return time.Time{}, err
	}
	if beat {
		d.heartbeat = f.now.Add(settings.HeartbeatInterval)
		if err := f.heartbeat(); err != nil {
			return time.Time{}, err
		}
	}
	f.checkpoint(kafka.CommitSoon)
	return d.heartbeat, f.lane.flush()
}

func (f *follower) heartbeat() error {
	if f.heartbeatQuery != nil {
		f.heartbeatQuery.Request()
	}
	return f.lane.builder.Heartbeat()
}

// due runs a timer for as long as it is wanted, and reports, once, that it has run out.
func (f *follower) due(at *time.Time, wanted bool, after time.Duration) bool {
	if wanted && at.IsZero() {
		*at = f.now.Add(after)
	}
	if wanted && f.now.Before(*at) {
		return false
	}
	*at = time.Time{}
	return wanted
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
