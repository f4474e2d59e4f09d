package connector

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/offsets"
)

// start settles where the stream begins and what is to be copied, and stores that.
func (c *copier) start(ctx context.Context) (err error) {
	var replication *pgconn.PgConn
	startup := c.config.Snapshot.Startup
	c.config.NoteOffset(c.resumed)
	switch {
	case !startup.Stream:
		err = c.startWithoutStream()
	case c.offset.CopyAbandoned && !startup.Copy:
		err = errors.New("the stored offset is from a snapshot that Debezium did not finish, so the topics are incomplete: " +
			"set snapshot.mode=initial to copy the tables again, or delete the offset to stream without them")
	case c.offset.CopyAbandoned:
		c.log.Warn("Debezium did not finish its snapshot, so the tables are copied from the start")
		replication, err = c.startAfresh(ctx, startup.Copy, true)
	case !c.resumed:
		replication, err = c.startAfresh(ctx, startup.Copy, false)
	default:
		err = c.resume()
		if gap, lost := errors.AsType[*postgres.GapError](err); lost && startup.CopyWhenLost {
			replication, err = c.startOver(ctx, gap)
		}
	}
	if err != nil {
		return err
	}
	c.spawn(func() error { return every(ctx, c.guard) })
	server := c.source.Server()
	c.offset.SystemID, c.offset.Timeline, c.offset.CopyAbandoned = server.SystemID, server.Timeline, false
	if startup.Stream {
		if c.follower, err = c.startStream(ctx, replication); err != nil {
			return err
		}
		c.follower.onTable = c.noteTable
	}
	if !c.copiesAtStart() {
		c.notify(&copyJob{id: uuid.NewString(), kind: offsets.CopyFirst}, notifySkipped, nil)
	}
	if err := c.openFirstTables(); err != nil {
		return err
	}
	if err := c.checkpoint(true); err != nil {
		return err
	}
	c.task.copyBegun = true
	return nil
}

// openFirstTables spares a copy that can begin at once the commit that would mark them.
func (c *copier) openFirstTables() error {
	if c.view == nil {
		return nil
	}
	if err := c.measure(c.jobs[:1]); err != nil {
		return err
	}
	snapshot.OpenNext(engineTables(c.jobs[0].tables), c.config.Snapshot.TableGroup)
	return nil
}

func (c *copier) copiesAtStart() bool {
	return slices.ContainsFunc(c.jobs, func(job *copyJob) bool { return !job.steerable() })
}

// resume goes on from the stored offset, which beats the startup mode.
func (c *copier) resume() error {
	stored := &c.offset
	lsn, err := c.source.CheckPosition(c.stopping, c.slot, stored.Position.LSN, stored.SystemID, stored.Timeline)
	if err != nil {
		return err
	}
	if lsn != stored.Position.LSN {
		stored.Position = offsets.Position{LSN: lsn}
	}
	if err := c.storeBaseline(); err != nil {
		return err
	}
	if err := c.source.Resume(stored.Publication, stored.Position.Split != offsets.Split{}); err != nil {
		return err
	}
	publication, err := c.source.Publish(c.stopping)
	if err != nil {
		return err
	}
	if err := c.setCatalog(publication.Tables); err != nil {
		return err
	}
	if err := c.resumeJobs(); err != nil {
		return err
	}
	if err := c.repeatCopy(publication.Tables); err != nil {
		return err
	}
	return c.adopt(&publication)
}

// storeBaseline adds to an offset of Debezium's which tables it covers, before any is added.
func (c *copier) storeBaseline() (err error) {
	if c.offset.Publication != "" {
		return nil
	}
	if c.offset.Publication, err = c.source.Baseline(c.stopping); err != nil || c.offset.Publication == "" {
		return err
	}
	return c.lane.commit(&c.offset)
}

func (c *copier) resumeJobs() error {
	if c.offset.Copy == nil {
		return nil
	}
	for i := range c.offset.Copy.Copies {
		job := resumeCopyJob(&c.offset.Copy.Copies[i])
		if err := c.admit(job); err != nil {
			return err
		}
		c.log.Info("resuming a copy", "id", job.id, "kind", job.kind, "tables", len(job.tables))
	}
	return nil
}

// repeatCopy serves snapshot.mode=always, once for each start of the task.
func (c *copier) repeatCopy(tables []postgres.Captured) error {
	if !c.config.Snapshot.Startup.CopyAlways || c.task.copyBegun || c.copiesAtStart() {
		return nil
	}
	return c.begin(newCopyJob(uuid.NewString(), offsets.CopyRepeat, c.toCopy(tables)))
}

// startOver follows a lost position with a new slot and a new copy.
func (c *copier) startOver(ctx context.Context, gap *postgres.GapError) (*pgconn.PgConn, error) {
	if err := c.checkRenames(); err != nil {
		return nil, err
	}
	c.log.Warn("the stored position is lost, so each table gets a truncate event and is copied again", "cause", gap.Reason)
	if err := c.source.DropSlot(c.stopping); err != nil {
		return nil, err
	}
	// The old one remembers what was captured before the gap.
	source, err := postgres.Open(c.stopping, c.config, c.log)
	if err != nil {
		return nil, err
	}
	c.source.Close()
	c.source, c.slot = source, nil
	c.task.status.attach(c.writer, source)
	return c.startAfresh(ctx, true, true)
}

// checkRenames fails on a rename that would unmask a column, which a new start could no longer tell.
func (c *copier) checkRenames() error {
	if c.offset.SystemID != c.source.Server().SystemID {
		return nil // its tables have other OIDs
	}
	if err := c.source.Resume(c.offset.Publication, false); err != nil {
		return err
	}
	_, err := c.source.Tables(c.stopping)
	return err
}

// startAfresh starts a connector without a position. With stale, its topics
// already hold rows. It returns the connection that made the slot, if it made one.
func (c *copier) startAfresh(ctx context.Context, copying, stale bool) (replication *pgconn.PgConn, err error) {
	publication, err := c.source.Publish(c.stopping)
	if err != nil {
		return nil, err
	}
	if err := c.setCatalog(publication.Tables); err != nil {
		return nil, err
	}
	c.offset.Publication = publication.Mark
	var job *copyJob
	if copying {
		if job, err = c.beginFirstCopy(publication.Tables, stale); err != nil {
			return nil, err
		}
	}
	if c.slot != nil {
		err = c.startOnOldSlot(ctx, job, publication.Since)
	} else if replication, err = c.startOnNewSlot(job); err != nil {
		return nil, err
	}
	if err == nil && copying {
		err = c.adoptLatecomers()
	}
	if err != nil && replication != nil {
		snapshot.Disconnect(replication)
	}
	return replication, err
}

func (c *copier) beginFirstCopy(tables []postgres.Captured, stale bool) (*copyJob, error) {
	if lostPosition := c.resumed && !c.offset.CopyAbandoned; lostPosition && !c.config.Snapshot.Startup.CopyAlways {
		tables = c.withoutOutboxes(tables)
	}
	job := newCopyJob(uuid.NewString(), offsets.CopyFirst, c.toCopy(tables))
	for _, t := range job.tables {
		t.Stale = stale
	}
	if len(job.tables) > 0 {
		c.ordinary.dialAhead(c.stopping, c.config.Snapshot.Readers+1)
	}
	if err := c.begin(job); err != nil {
		return nil, err
	}
	c.createTopics(job)
	return job, nil
}

// withoutOutboxes leaves out the tables whose rows are events that were sent already.
func (c *copier) withoutOutboxes(tables []postgres.Captured) []postgres.Captured {
	return slices.DeleteFunc(slices.Clone(tables), func(t postgres.Captured) bool {
		outbox := c.config.Transforms.IsOutbox(t.Table)
		if outbox {
			c.noteSkippedOutbox(t.Table, "the position was lost")
		}
		return outbox
	})
}

func needsView(job *copyJob) bool { return job != nil && !job.live && len(job.tables) > 0 }

func (c *copier) startOnNewSlot(job *copyJob) (*pgconn.PgConn, error) {
	conn, err := c.replication.get(c.stopping)
	if err != nil {
		return nil, err
	}
	slot, err := c.createSlot(c.stopping, conn, false)
	if err != nil {
		return nil, err
	}
	c.offset.Position = offsets.Position{LSN: slot.ConsistentPoint}
	if needsView(job) {
		if c.view, err = c.importView(slot); err != nil {
			snapshot.Disconnect(slot.conn)
			return nil, err
		}
	}
	return slot.conn, nil
}

// startOnOldSlot starts on a slot that was made beforehand, or whose offset was deleted.
func (c *copier) startOnOldSlot(ctx context.Context, job *copyJob, since uint64) error {
	slot := c.slot
	if _, err := c.source.CheckPosition(c.stopping, slot, slot.Confirmed, "", 0); err != nil {
		return err
	}
	skip := job != nil || c.config.Snapshot.Startup.SkipBacklog
	message, lsn := "the slot exists already, and its backlog will be published", slot.Confirmed
	if skip {
		message, lsn = "the slot exists already, and its backlog will be skipped", slot.Confirmed+uint64(slot.Lag()) //nolint:gosec // not negative
	}
	c.log.Info(message, "slot", slot.Name, "backlog_bytes", slot.Lag())
	c.offset.Position = offsets.Position{LSN: max(lsn, since)}
	if !needsView(job) {
		return nil
	}
	if err := c.awaitView(ctx, job, c.requestSlot()); err != nil || c.view == nil {
		return err
	}
	c.offset.Position.LSN = c.view.point
	return nil
}

// adoptLatecomers copies the tables that appeared while the slot was being
// made. Their first rows lie before the stream's start.
func (c *copier) adoptLatecomers() error {
	report, err := c.source.Check(c.stopping)
	if err != nil || report.Publication == nil {
		return err
	}
	earlier := c.catalog.Load().rank
	report.Publication.Added = slices.DeleteFunc(slices.Clone(report.Publication.Tables), func(t postgres.Captured) bool {
		_, known := earlier[t.Table.OID]
		return known
	})
	for _, t := range report.Publication.Added {
		report.Publication.Created = append(report.Publication.Created, t.Table.OID)
	}
	return c.adopt(report.Publication)
}

// startWithoutStream readies a copy that needs neither a slot nor a publication.
func (c *copier) startWithoutStream() error {
	tables, err := c.source.Tables(c.stopping)
	if err != nil {
		return err
	}
	if err := c.setCatalog(tables); err != nil {
		return err
	}
	if c.offset.Copy.FirstCopy() {
		c.log.Warn("the copy goes on under a new snapshot and no stream follows, so its parts are from different moments")
	}
	if err := c.resumeJobs(); err != nil {
		return err
	}
	if c.resumed && !c.offset.CopyAbandoned {
		return c.repeatCopy(tables)
	}
	if c.config.Snapshot.Startup.Copy {
		if _, err := c.beginFirstCopy(tables, c.offset.CopyAbandoned); err != nil {
			return err
		}
	}
	if err := c.connect(); err != nil {
		return err
	}
	c.offset.Position.LSN, err = postgres.WALEnd(c.stopping, c.conn)
	return err
}

func (c *copier) toCopy(tables []postgres.Captured) (oids []uint32) {
	for _, t := range tables {
		if c.includedInCopies(t.Table.ID) {
			oids = append(oids, t.Table.OID)
		}
	}
	return oids
}
