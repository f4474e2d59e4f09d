package connector

import (
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/offsets"
)

// begin adds a new job.
func (c *copier) begin(job *copyJob) error {
	job.untouched = true
	if err := c.admit(job); err != nil {
		return err
	}
	c.log.Info("starting a copy", "id", job.id, "kind", job.kind, "tables", len(job.tables))
	c.notify(job, notifyStarted, nil)
	return nil
}

// admit adds a job, without the tables that are no longer captured.
func (c *copier) admit(job *copyJob) error {
	if !c.config.Snapshot.Startup.Stream {
		job.live = false
	} else if c.config.Snapshot.Live {
		job.goLive()
	}
	catalog := c.catalog.Load()
	job.tables = slices.DeleteFunc(job.tables, func(t *jobTable) bool {
		_, captured := catalog.rank[t.OID]
		return !captured
	})
	for _, t := range job.tables {
		captured := &catalog.tables[catalog.rank[t.OID]]
		t.Spec, t.Estimate = c.spec(job, t.requested, captured), captured.Rows
		t.name = t.Shape.ID.String()
		if err := t.CheckKeyColumn(c.withholds(job)); err != nil && !job.onRequest() {
			return err
		}
	}
	// Requests wait for the copies that the topics' completeness depends on.
	at := len(c.jobs)
	if job.kind == offsets.CopyRepeat {
		at = 0
	}
	c.jobs, c.unsaved = slices.Insert(c.jobs, at, job), true
	c.task.status.showSnapshot(job.status(time.Now()))
	return nil
}

// withholds reports whether the stream leaves out changes to what a job has not copied.
func (c *copier) withholds(job *copyJob) bool { return job.fresh() && c.config.Snapshot.Startup.Stream }

// spec says what a job reads of a table. Any goroutine may call it.
func (c *copier) spec(job *copyJob, requested string, captured *postgres.Captured) snapshot.Spec {
	settings, shape := &c.config.Snapshot, captured.Table
	name := shape.ID.String()
	spec := snapshot.Spec{
		Shape: shape, Partitioned: captured.Partitioned, RowFilter: captured.RowFilter, Subset: requested != "", KeyColumn: job.keyColumn,
		Hidden: func(column string) bool { return c.config.Records.Hides(shape, column) },
	}
	for _, leaf := range captured.Leaves {
		spec.Leaves = append(spec.Leaves, leaf.OID)
	}
	switch {
	case job.kind == offsets.CopyBackfill:
		spec.Filter = requested
	case requested != "":
		spec.Select = requested
	default:
		spec.Select = settings.Selects[name]
	}
	for _, key := range settings.ChunkKeys {
		applies := key.Tables == nil && shape.ColumnIndex(key.Column) >= 0 || key.Tables != nil && key.Tables.Matches(name)
		if spec.KeyColumn == "" && applies {
			spec.KeyColumn = key.Column
		}
	}
	return spec
}

// end removes a job, and says how it ended.
func (c *copier) end(job *copyJob, state SnapshotState, cause error) {
	job.ended, c.unsaved = true, true
	c.jobs = slices.DeleteFunc(c.jobs, func(other *copyJob) bool { return other == job })
	status := job.status(time.Now())
	status.State, status.Detail = state, ""
	if cause != nil {
		status.Detail = cause.Error()
		c.log.Error("a copy has failed", "id", job.id, "error", cause)
	} else {
		c.log.Info("a copy has ended", "id", job.id, "state", state)
	}
	c.endings = append(c.endings, status)
	if state == SnapshotCompleted {
		c.notify(job, notifyCompleted, nil)
	} else {
		c.notify(job, notifyAborted, nil)
	}
}

// account notes which tables have begun or ended, and which jobs.
func (c *copier) account(now time.Time) {
	for _, job := range slices.Clone(c.jobs) {
		finished := true
		job.unfinishedRows = 0
		for _, t := range job.tables {
			if t.began.IsZero() && (t.Rows() > t.rowsThen || t.Done()) {
				t.began = c.accounted
				c.notify(job, notifyInProgress, t)
			}
			if t.Done() && t.ended.IsZero() {
				t.ended = now
				c.notify(job, notifyTableDone, t)
			}
			if !t.Done() {
				finished, job.unfinishedRows = false, job.unfinishedRows+max(t.Estimate, t.Rows())
			}
		}
		if finished {
			c.end(job, SnapshotCompleted, nil)
		}
	}
	c.accounted = now
}

// checkpoint commits the jobs' state with the rows flushed so far. With wait,
// or when a job has ended, it returns once that is stored.
func (c *copier) checkpoint(wait bool) error {
	now := time.Now()
	c.account(now)
	c.storeProgress()
	if err := c.sendNotifications(); err != nil {
		return err
	}
	var err error
	if wait || len(c.endings) > 0 {
		err = c.lane.commit(&c.offset)
	} else {
		c.lane.checkpoint(&c.offset, kafka.CommitNow)
		err = c.lane.flush()
	}
	if err != nil {
		return err
	}
	for _, status := range c.endings {
		c.task.status.showSnapshot(status)
	}
	for _, job := range c.jobs {
		c.task.status.showSnapshot(job.status(now))
	}
	c.endings, c.unsaved = nil, false
	return nil
}

// wait says why a job cannot go on; an empty reason says that it can.
func (c *copier) wait(job *copyJob, reason string) {
	if reason == job.waiting || job.ended {
		return
	}
	if job.waiting = reason; reason != "" {
		c.log.Info("a copy waits for "+reason, "id", job.id)
	}
	c.task.status.showSnapshot(job.status(time.Now()))
}
