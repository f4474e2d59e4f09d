package connector

import (
	"context"
	"time"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/offsets"
)

// exactView is a snapshot that holds exactly the transactions before a point of the stream.
type exactView struct {
	*snapshot.View
	point   uint64
	visible postgres.Snapshot
}

// openView exports a snapshot from c.conn, which gives way to any session that waits for it.
// Until the view is closed, whoever uses c.conn holds c.connLock.
func (c *copier) openView(imported string) (*snapshot.View, postgres.Snapshot, error) {
	view, err := snapshot.OpenView(c.stopping, c.conn, imported)
	if err != nil {
		return nil, postgres.Snapshot{}, err
	}
	visible, err := postgres.CurrentSnapshot(c.stopping, c.conn)
	if err != nil {
		return nil, visible, err
	}
	view.Watch(&c.connLock)
	return view, visible, nil
}

func (c *copier) importView(slot *newSlot) (*exactView, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	view, visible, err := c.openView(slot.Snapshot)
	if err != nil {
		return nil, err
	}
	return &exactView{view, slot.ConsistentPoint, visible}, nil
}

// exactTurn streams up to a slot's consistent point, and copies under its snapshot for one round.
func (c *copier) exactTurn(ctx context.Context, job *copyJob) error {
	if c.view == nil {
		if locked, err := c.allLocked(ctx, job, job.pending()); err != nil {
			return err
		} else if locked {
			return c.streamFor(ctx, liveRetry)
		}
	}
	if c.follower == nil {
		view, _, err := c.openView("")
		if err != nil {
			return err
		}
		return c.runRound(ctx, job, c.newRound(ctx, job, job.pending(), view))
	}
	if c.view == nil {
		if err := c.awaitView(ctx, job, c.requestSlot()); err != nil || c.view == nil {
			return err
		}
	}
	view, err := c.catchUp(ctx, job)
	if err != nil || view == nil {
		return err
	}
	round := c.newRound(ctx, job, job.pending(), view)
	switch {
	case job.kind == offsets.CopyCreated:
		// The stream comes first here, so the round does not last until there is another slot.
		return c.runShortRound(ctx, job, round)
	case c.config.Snapshot.Rounds:
		return c.runUntilNextSlot(ctx, job, round)
	}
	return c.runRound(ctx, job, round)
}

// catchUp takes c.view, and streams exactly the transactions that it holds. It returns
// nil, and closes the view, if that was released or the job was ended or paused meanwhile.
func (c *copier) catchUp(ctx context.Context, job *copyJob) (*snapshot.View, error) {
	view := c.view
	c.view = nil
	for c.offset.Position.LSN < view.point {
		if err := c.follow(ctx, leg{until: view.point, sees: view.visible.Sees}); err != nil {
			return nil, err
		}
		if err := c.serve(); err != nil {
			return nil, err
		}
	}
	if view.Released() || job.ended || job.paused {
		return nil, view.Close(ctx)
	}
	return view.View, nil
}

// streamFor gives the stream a turn, or just lets the time pass if there is none.
func (c *copier) streamFor(ctx context.Context, length time.Duration) error {
	if c.follower != nil {
		return c.follow(ctx, leg{deadline: time.Now().Add(length)})
	}
	select {
	case <-time.After(length):
	case <-c.stopping.Done():
	}
	return nil
}
