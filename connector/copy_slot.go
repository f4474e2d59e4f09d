package connector

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// slotPoll is how often the stream is given a turn while a slot's creation waits.
	slotPoll = 50 * time.Millisecond
	// slotReleaseWait lets the server free the slots and connections that were just closed.
	slotReleaseWait = 200 * time.Millisecond
)

// newSlot is a slot whose snapshot can still be imported.
type newSlot struct {
	postgres.NewSlot
	conn *pgconn.PgConn
}

// slotRequest makes a temporary slot in the background, since that waits for
// every open transaction.
type slotRequest struct {
	cancel func()
	pid    atomic.Uint32 // of the session that makes it; zero until that is connected
	done   chan struct{}
	slot   *newSlot
	err    error
}

func (c *copier) createSlot(ctx context.Context, conn *pgconn.PgConn, temporary bool) (*newSlot, error) {
	slot, err := c.source.CreateSlot(ctx, conn, temporary)
	if err != nil {
		snapshot.Disconnect(conn)
		return nil, err
	}
	return &newSlot{slot, conn}, nil
}

func (c *copier) requestSlot() *slotRequest {
	ctx, cancel := context.WithCancel(c.stopping)
	request := &slotRequest{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(request.done)
		request.err = panics.Catch(func() error {
			conn, err := c.replication.get(ctx)
			if err != nil {
				return err
			}
			request.pid.Store(conn.PID())
			request.slot, err = c.createSlot(ctx, conn, true)
			return err
		})
	}()
	return request
}

func (r *slotRequest) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// close drops the slot, by ending its connection.
func (r *slotRequest) close() {
	r.cancel()
	if <-r.done; r.slot != nil {
		snapshot.Disconnect(r.slot.conn)
	}
}

func noSlotToSpare(err error) bool {
	return errors.Is(err, postgres.ErrNoFreeSlot) || errors.Is(err, postgres.ErrNoFreeConnection)
}

// awaitView sets c.view from a requested slot, unless the job no longer needs one. If the
// server has no slot or WAL sender to spare, the job goes on in live rounds.
func (c *copier) awaitView(ctx context.Context, job *copyJob, request *slotRequest) error {
	err := c.importWhenReady(ctx, job, request)
	if noSlotToSpare(err) {
		// The idle readers may be what the role's limit of connections is spent on.
		c.pool.Close()
		time.Sleep(slotReleaseWait)
		err = c.importWhenReady(ctx, job, c.requestSlot())
	}
	if !noSlotToSpare(err) {
		return err
	}
	c.log.Warn("there is no slot to spare for an exact snapshot, so the copy goes on beside the stream, "+
		"and a row may be followed by a change that it already holds", "cause", err)
	job.goLive()
	job.slotless, c.unsaved = true, true
	return nil
}

func (c *copier) importWhenReady(ctx context.Context, job *copyJob, request *slotRequest) (err error) {
	defer request.close()
	var streamedTo uint64
	for !request.finished() {
		select {
		case <-request.done:
		case <-c.wake:
			if err := c.serve(); err != nil {
				return err
			}
		case <-time.After(slotPoll):
			reached, err := c.streamWhileBlocked(ctx, request)
			if err != nil {
				return err
			}
			streamedTo = max(streamedTo, reached)
		}
		if job.ended || job.paused {
			return nil
		}
	}
	if request.err != nil {
		return request.err
	}
	if request.slot.ConsistentPoint < streamedTo {
		// The blocker was seen in the instant between its end and the release of its locks. The next turn asks again.
		return nil
	}
	c.view, err = c.importView(request.slot)
	return err
}

// streamWhileBlocked keeps the other tables flowing while a slot's creation waits for a transaction. The slot's
// consistent point will lie after the end of that transaction, and so after all the WAL that there is now.
// It returns the position that it streamed towards.
func (c *copier) streamWhileBlocked(ctx context.Context, request *slotRequest) (until uint64, err error) {
	if c.follower == nil {
		return 0, nil
	}
	var stopBefore func(txID uint32) bool
	if c.source.Plugin() != config.Pgoutput {
		// It does not say where a transaction commits, but one that is visible now has committed before that point.
		visible, err := postgres.CurrentSnapshot(ctx, c.conn)
		if err != nil {
			return 0, err
		}
		stopBefore = func(txID uint32) bool { return !visible.Sees(txID) }
	}
	if until, err = postgres.WALEnd(ctx, c.conn); err != nil {
		return 0, err
	}
	if blocked, err := postgres.IsBlocked(ctx, c.conn, request.pid.Load()); err != nil || !blocked {
		return 0, err
	}
	return until, c.follow(ctx, leg{until: until, stopBefore: stopBefore, deadline: time.Now().Add(liveRetry)})
}
