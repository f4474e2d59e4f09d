package connector

import (
	"context"
	"time"

	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

// readerLane lends a lane to a snapshot reader.
type readerLane struct{ *lane }

func (l readerLane) Plan(table *schema.Table) (*envelope.Plan, error) { return l.plan(table) }
func (l readerLane) SetClock(now time.Time)                           { l.builder.SetClock(now) }
func (l readerLane) Close()                                           { l.session.writer.Recycle(l.batch) }
func (l readerLane) Flush() error                                     { return l.flush() }

// newRound prepares to copy some tables of a job under a view.
func (c *copier) newRound(ctx context.Context, job *copyJob, tables []*jobTable, view *snapshot.View) *snapshot.Round {
	settings := &c.config.Snapshot
	requested := map[uint32]string{}
	for _, t := range tables {
		requested[t.OID] = t.requested
	}
	round := &snapshot.Round{
		Settings: settings, ChunkSize: settings.ChunkSize, Pool: &c.pool, Log: c.log,
		View: view, Tables: engineTables(tables), Fresh: job.fresh(), Withholding: c.withholds(job),
		Source:  envelope.Source{LSN: c.offset.Position.LSN, TxID: view.Horizon, Micros: view.Time.UnixMicro(), Snapshot: envelope.SnapshotMiddle},
		NewLane: func() snapshot.Lane { return readerLane{c.newLane(ctx)} },
		Describe: func(oids []uint32) (map[uint32]*snapshot.Spec, error) {
			// Not a reader's context: a query that is cut off closes the shared connection.
			captured, err := c.source.Current(ctx, oids)
			specs := map[uint32]*snapshot.Spec{}
			for i := range captured {
				oid := captured[i].Table.OID
				specs[oid] = new(c.spec(job, requested[oid], &captured[i]))
			}
			return specs, err
		},
		Checkpoint: c.serveAndCheckpoint,
		Wake:       c.wake,
	}
	if job.incremental() {
		round.ChunkSize = settings.BackfillChunkSize
		round.Source = envelope.Source{Micros: time.Now().UnixMicro(), Snapshot: envelope.SnapshotIncremental}
	}
	return round
}

// runRound runs a round and closes its view.
func (c *copier) runRound(ctx context.Context, job *copyJob, round *snapshot.Round) error {
	abandoned, abandon := context.WithCancel(c.stopping)
	round.Abandon, job.abandon = abandoned.Done(), abandon
	c.wait(job, "")
	c.accounted = time.Now()

	err := round.Run(ctx)
	c.ordinary.dropUnused()
	job.abandon = nil
	abandon()
	if err != nil && job.onRequest() && ctx.Err() == nil && !c.task.retriable(err) {
		// Nothing is withheld for such a job, so half a chunk does no harm.
		if !job.ended {
			c.end(job, SnapshotFailed, err)
		}
		err = c.checkpoint(true)
	}
	if err != nil {
		if !c.task.retriable(err) && ctx.Err() == nil {
			status := job.status(time.Now())
			status.State, status.Detail = SnapshotFailed, err.Error()
			c.task.status.showSnapshot(status)
		}
		return err
	}
	return round.View.Close(ctx)
}
