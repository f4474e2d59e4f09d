package connector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
)

// exactView is a snapshot that holds exactly the transactions before a point of the stream.
type exactView struct {
	*snapshot.View
	point uint64
}

// newSlot is a slot whose snapshot can still be imported.
type newSlot struct {
	postgres.NewSlot
	conn *pgconn.PgConn
}

// slotRequest makes a temporary slot in the background, since that waits for
// every open transaction.
type slotRequest struct {
	hurry  func() // ends the delay
	cancel func()
	usable chan struct{} // closed if the slot was made
	done   chan struct{}
	slot   *newSlot
	err    error
}

func (c *copier) createSlot(ctx context.Context, temporary bool) (*newSlot, error) {
	conn, err := c.replication.get(ctx)
	if err != nil {
		return nil, err
	}
	slot, err := c.source.CreateSlot(ctx, conn, temporary)
	if err != nil {
		snapshot.Disconnect(conn)
		return nil, err
	}
	return &newSlot{slot, conn}, nil
}

func (c *copier) requestSlot(delay time.Duration) *slotRequest {
	ctx, cancel := context.WithCancel(c.stopping)
	hurried := make(chan struct{})
	request := &slotRequest{hurry: sync.OnceFunc(func() { close(hurried) }), cancel: cancel, usable: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(request.done)
		select {
		case <-time.After(delay):
		case <-hurried:
		case <-ctx.Done():
		}
		switch request.slot, request.err = c.createSlot(ctx, true); {
		case request.err == nil:
			close(request.usable)
		case ctx.Err() == nil && delay > 0:
			c.log.Warn("no slot can be made for the next round, so this one goes on and the connector's slot stands still", "cause", request.err)
		}
	}()
	return request
}

// close drops the slot, by ending its connection.
func (r *slotRequest) close() {
	r.cancel()
	if <-r.done; r.slot != nil {
		snapshot.Disconnect(r.slot.conn)
	}
}

func (r *slotRequest) noneToSpare() bool {
	const tooManyConnections = "53300"
	refusal, refused := errors.AsType[*pgconn.PgError](r.err)
	return errors.Is(r.err, postgres.ErrNoFreeSlot) || refused && refusal.Code == tooManyConnections
}

func (c *copier) importView(slot *newSlot) (*exactView, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	view, err := snapshot.OpenView(c.stopping, c.conn, slot.Snapshot)
	return &exactView{view, slot.ConsistentPoint}, err
}

// awaitView sets c.view from a requested slot. If the server has none to spare,
// the job goes on in live rounds.
func (c *copier) awaitView(job *copyJob, request *slotRequest) (err error) {
	defer request.close()
	request.hurry()
	for waiting := true; waiting; {
		select {
		case <-request.done:
			waiting = false
		case <-c.wake:
			if err := c.serve(); err != nil {
				return err
			}
		}
	}
	switch {
	case request.noneToSpare():
		c.log.Warn("there is no slot to spare for an exact snapshot, so the copy goes on beside the stream, "+
			"and a row may be followed by a change that it already holds", "cause", request.err)
		job.goLive()
		job.slotless, c.unsaved = true, true
		return nil
	case request.err != nil:
		return request.err
	}
	c.view, err = c.importView(request.slot)
	return err
}

// exactTurn streams up to a slot's consistent point, and copies under its snapshot
// until the next slot is ready.
func (c *copier) exactTurn(ctx context.Context, job *copyJob) error {
	if c.follower == nil {
		view, err := snapshot.OpenView(c.stopping, c.conn, "")
		if err != nil {
			return err
		}
		return c.runRound(ctx, job, c.newRound(ctx, job, job.pending(), view))
	}
	if c.view == nil {
		if err := c.awaitView(job, c.requestSlot(0)); err != nil || c.view == nil {
			return err
		}
	}
	view := c.view
	c.view = nil
	if err := c.catchUp(ctx, job, view); err != nil {
		return err
	}
	round := c.newRound(ctx, job, job.pending(), view.View)
	if !c.config.Snapshot.Rounds {
		return c.runRound(ctx, job, round)
	}
	next := c.requestSlot(max(c.config.Snapshot.RoundLength, time.Millisecond))
	round.Until = next.usable
	if err := c.runRound(ctx, job, round); err != nil || job.ended || c.stopping.Err() != nil {
		next.close()
		return err
	}
	return c.awaitView(job, next)
}

// catchUp streams exactly the transactions that a view holds.
func (c *copier) catchUp(ctx context.Context, job *copyJob, view *exactView) error {
	visible, err := postgres.CurrentSnapshot(ctx, c.conn)
	if err != nil {
		return err
	}
	for c.offset.Position.LSN < view.point {
		if err := c.follow(ctx, job, leg{until: view.point, sees: visible.Sees}); err != nil {
			return err
		}
		if err := c.serve(); err != nil {
			return err
		}
	}
	return nil
}
