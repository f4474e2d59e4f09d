package connector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/offsets"
)

const (
	liveRoundLength = 600 * time.Millisecond
	// liveCatchUp bounds the stream's turn, which otherwise lasts until it has caught up.
	liveCatchUp = time.Second
	// unflushedBytes is more than the server holds back of a record that an open transaction has half written.
	unflushedBytes = 64 << 10
	// liveRetry is the stream's turn while no job can go on.
	liveRetry = 200 * time.Millisecond
	// visibilityPatience is how long the stream stands still for a commit to become visible.
	visibilityPatience = 300 * time.Millisecond
	// The stream stands still while a slot is made, so that is tried briefly and seldom.
	slotPatience, slotRetry = 500 * time.Millisecond, 5 * time.Second
)

// liveTurn gives the oldest job that can go on a short round, and then lets the stream catch up.
func (c *copier) liveTurn(ctx context.Context, jobs []*copyJob) error {
	c.enter(jobs[0].phase())
	c.watchCommits(true)
	next := leg{deadline: time.Now().Add(liveRetry)}
	for _, job := range jobs {
		copied, err := c.liveRound(ctx, job)
		if err != nil {
			return err
		}
		if copied {
			if next.until, err = postgres.WALEnd(ctx, c.conn); err != nil {
				return err
			}
			next.deadline = time.Now().Add(liveCatchUp)
			break
		}
		next.deadline = time.Now().Add(liveRetry)
	}
	return c.follow(ctx, next)
}

// watchCommits starts or stops noting the transactions that are streamed.
func (c *copier) watchCommits(on bool) {
	if on {
		c.follower.onCommit = func(txID uint32) { c.unseen = append(c.unseen, txID) }
		return
	}
	c.follower.onCommit, c.unseen = nil, nil
	for _, job := range c.jobs {
		job.watched = false
	}
}

func (c *copier) liveRound(ctx context.Context, job *copyJob) (copied bool, err error) {
	if job.ended || job.paused {
		return false, nil
	}
	tables := job.pending()
	if locked, err := c.allLocked(ctx, job, tables); err != nil || locked {
		return false, cmp.Or(err, c.forgetVisible(ctx))
	}
	if len(tables) > 0 && len(liveTables(job)) == 0 {
		return c.keylessRound(ctx, job)
	}
	view, err := c.openLiveView(ctx, job)
	if err != nil || view == nil {
		return false, err
	}
	round := c.newRound(ctx, job, liveTables(job), view)
	round.Live, round.ExactPossible = true, !job.slotless
	if job.kind == offsets.CopyBlocking {
		return true, c.runRound(ctx, job, round)
	}
	return true, c.runShortRound(ctx, job, round)
}

func liveTables(job *copyJob) []*jobTable {
	return slices.DeleteFunc(job.pending(), func(t *jobTable) bool { return t.NeedsExactRound })
}

func (c *copier) runShortRound(ctx context.Context, job *copyJob, round *snapshot.Round) error {
	bounded, cancel := context.WithTimeout(ctx, liveRoundLength)
	defer cancel()
	round.Until = bounded.Done()
	return c.runRound(ctx, job, round)
}

// forgetVisible keeps the list of streamed transactions short while no view is opened.
func (c *copier) forgetVisible(ctx context.Context) error {
	visible, err := postgres.CurrentSnapshot(ctx, c.conn)
	c.unseen = slices.DeleteFunc(c.unseen, visible.Sees)
	return err
}

// openLiveView returns a snapshot that stands where the stream does, or nil if there is none to be had yet.
// An older one would publish a row after its newer change, and a newer one a row before its older change.
func (c *copier) openLiveView(ctx context.Context, job *copyJob) (*snapshot.View, error) {
	if err := c.outwaitEarlierCommits(ctx, job); err != nil {
		return nil, err
	}
	for deadline, delay := time.Now().Add(visibilityPatience), time.Millisecond; ; delay *= 2 {
		view, visible, err := c.openView("")
		if err != nil {
			return nil, err
		}
		if c.unseen = slices.DeleteFunc(c.unseen, visible.Sees); len(c.unseen) == 0 && len(job.blockers) == 0 {
			if reached, err := c.streamVisible(ctx, job, visible); err != nil || reached && !job.ended && !job.paused {
				return view, err
			}
			return nil, view.Close(ctx)
		}
		if err := view.Close(ctx); err != nil || len(job.blockers) > 0 {
			return nil, err
		}
		if time.Now().After(deadline) {
			c.wait(job, fmt.Sprintf("transaction %d, which is committed but not yet visible, as when a synchronous standby is slow", c.unseen[0]))
			return nil, nil
		}
		time.Sleep(delay)
	}
}

// streamVisible gives the stream a turn at the transactions that a snapshot holds, and reports whether it has passed them.
func (c *copier) streamVisible(ctx context.Context, job *copyJob, visible postgres.Snapshot) (reached bool, err error) {
	c.connLock.Lock()
	end, err := postgres.WALEnd(ctx, c.conn)
	c.connLock.Unlock()
	if err != nil {
		return false, err
	}
	deadline := time.Now().Add(liveCatchUp)
	stopBefore := func(txID uint32) bool {
		reached = !visible.Sees(txID)
		return reached
	}
	if err := c.follow(ctx, leg{until: end, stopBefore: stopBefore, deadline: deadline}); err != nil {
		return false, err
	}
	position := c.offset.Position.LSN
	if reached || position >= end {
		return true, nil
	}
	if time.Now().Before(deadline) {
		return false, nil // a command has interrupted the turn
	}
	// The stream cannot pass a record that is half flushed, and no commit lies beyond that.
	if len(c.unseen) == 0 && end-position < unflushedBytes {
		return true, nil
	}
	c.wait(job, "the stream to catch up")
	return false, nil
}

// outwaitEarlierCommits covers what was streamed before commits were noted,
// perhaps by another process.
func (c *copier) outwaitEarlierCommits(ctx context.Context, job *copyJob) error {
	if job.watched && len(job.blockers) == 0 {
		return nil
	}
	blockers, err := snapshot.Committing(ctx, c.conn, tableOIDs(job.pending()))
	if err != nil {
		return err
	}
	if job.watched {
		if blockers = blockers.Among(job.blockers); len(blockers) > 0 {
			c.wait(job, "the end of "+blockers.String())
		}
	}
	job.blockers, job.watched = blockers, true
	return nil
}

// keylessRound copies tables whose records have no key in one exact round, since
// a change that such a copy already held would count twice.
func (c *copier) keylessRound(ctx context.Context, job *copyJob) (copied bool, err error) {
	if time.Now().Before(job.retryAt) {
		return false, c.forgetVisible(ctx)
	}
	request := c.requestSlot()
	select {
	case <-request.done:
	case <-time.After(slotPatience):
		request.close()
		job.retryAt = time.Now().Add(slotRetry)
		c.wait(job, "a moment without a long transaction, to copy a table that has no key")
		return false, nil
	}
	if err := c.awaitView(ctx, job, request); err != nil || c.view == nil {
		return false, err
	}
	view, err := c.catchUp(ctx, job)
	if err != nil || view == nil {
		return false, err
	}
	return true, c.runRound(ctx, job, c.newRound(ctx, job, job.pending(), view))
}
