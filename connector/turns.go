package connector

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
)

// copier takes turns between the session's copies and its stream. All but its
// commands and atomic fields belongs to the session's goroutine.
type copier struct {
	*session
	lane     *lane     // for checkpoints and notifications
	follower *follower // nil if the connector does not stream
	catalog  atomic.Pointer[catalog]

	jobs []*copyJob
	// conn holds the round's snapshot. It is nil while there is nothing to copy.
	conn *pgx.Conn
	// connLock is held to use conn while a view is open, since the view's watcher uses it too.
	connLock sync.Mutex
	// copying tells other goroutines whether there is a conn.
	copying atomic.Bool
	pool    snapshot.Pool
	// ordinary opens conn and the pool's connections.
	ordinary dialer[*pgx.Conn]
	// view is the snapshot for the next exact round, if that is at hand.
	view *exactView

	withheld map[uint32]*jobTable
	// unadopted holds the tables that the stream has met before the catalog check: a created one
	// as the table that its copy will take over, and any other as nil.
	unadopted      map[uint32]*jobTable
	withheldEvents withheldEvents
	unseen         []uint32 // streamed transactions that no snapshot has been seen to hold

	desk
	unsaved           bool // the jobs have changed since the last checkpoint
	notifications     []notification
	notificationShape *envelope.Shape
}

// catalog is the captured tables at one time. It is never changed once shared.
type catalog struct {
	tables []postgres.Captured // in the order of the include list
	topics []string            // of tables, before any transform
	rank   map[uint32]int      // position in tables, by OID
}

// setCatalog also plans every table, so that one that cannot be published is
// refused before its first row.
func (c *copier) setCatalog(tables []postgres.Captured) error {
	next := &catalog{tables: tables, rank: make(map[uint32]int, len(tables))}
	for i := range tables {
		plan, err := c.lane.plan(tables[i].Table)
		if err != nil {
			return err
		}
		next.topics, next.rank[tables[i].Table.OID] = append(next.topics, plan.Topic()), i
	}
	if c.catalog.Swap(next) == nil {
		c.expectTopics()
	}
	return nil
}

// run is all of a session's work after open.
func (s *session) run(ctx context.Context) error {
	c := &copier{
		session: s, lane: s.newLane(ctx), withheld: map[uint32]*jobTable{}, unadopted: map[uint32]*jobTable{}, desk: newDesk(),
		notificationShape: notificationShape(s.config.Records.SchemaNames),
	}
	c.ordinary.dial = func(ctx context.Context) (*pgx.Conn, error) { return postgres.DialForCopy(ctx, s.config) }
	c.pool.Dial = c.ordinary.get
	defer c.disconnect()
	defer close(c.closed)

	if err := c.start(ctx); err != nil {
		return err
	}
	s.task.status.forgetSnapshots(c.jobs)
	s.task.copier.Store(c)
	defer s.task.copier.Store(nil)
	if c.follower != nil {
		s.spawn(func() error { return every(ctx, c.watch) })
		c.listen()
	}
	for {
		if done, err := c.turn(ctx); done || err != nil {
			return err
		}
	}
}

// turn copies for one round, or streams until there is something else to do.
func (c *copier) turn(ctx context.Context) (done bool, err error) {
	if err := c.serve(); err != nil {
		return false, err
	}
	jobs := slices.DeleteFunc(slices.Clone(c.jobs), func(job *copyJob) bool { return job.paused })
	if view := c.view; view != nil && !slices.ContainsFunc(jobs, func(job *copyJob) bool { return !job.live }) {
		// The job that it was opened for has just been ended or paused.
		c.view = nil
		if err := view.Close(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case c.stopping.Err() != nil:
		return true, c.stop()
	case len(jobs) == 0 && c.follower == nil:
		c.log.Info("the copy is complete, and the startup mode asks for no stream")
		c.task.markStarted()
		return true, c.lane.commit(&c.offset)
	case len(jobs) == 0:
		c.disconnect()
		c.watchCommits(false)
		c.enter(Streaming)
		return false, c.follow(ctx, leg{})
	}

	if err := c.connect(); err != nil {
		return false, err
	}
	if err := c.measure(jobs); err != nil {
		return false, err
	}
	// An exact copy goes first, because changes are withheld until it ends.
	at := slices.IndexFunc(jobs, func(job *copyJob) bool { return !job.live })
	if at < 0 {
		return false, c.liveTurn(ctx, jobs)
	}
	exact := jobs[at]
	c.enter(exact.phase())
	for _, job := range slices.Delete(jobs, at, at+1) {
		c.wait(job, "the end of snapshot "+exact.id)
	}
	if c.follower != nil {
		c.watchCommits(false)
	}
	return false, c.exactTurn(ctx, exact)
}

// follow streams for a leg, withholding what the exact copies have not copied.
func (c *copier) follow(ctx context.Context, leg leg) error {
	c.withhold()
	return c.follower.follow(ctx, leg)
}

func (c *copier) stop() error {
	if err := c.checkpoint(true); err != nil {
		return err
	}
	return errStopped
}

func (c *copier) connect() (err error) {
	if c.conn == nil {
		c.conn, err = c.ordinary.get(c.stopping)
		c.copying.Store(true)
	}
	return err
}

func (c *copier) disconnect() {
	c.pool.Close()
	c.ordinary.dropUnused()
	if c.conn != nil {
		c.connLock.Lock()
		defer c.connLock.Unlock()
		snapshot.Disconnect(c.conn)
		c.conn = nil
		c.copying.Store(false)
	}
}

// measure estimates and orders the tables of new jobs.
func (c *copier) measure(jobs []*copyJob) error {
	c.connLock.Lock()
	defer c.connLock.Unlock()
	rank := c.catalog.Load().rank
	for _, job := range jobs {
		if job.measured {
			continue
		}
		if err := snapshot.Measure(c.stopping, c.conn, engineTables(job.tables)); err != nil {
			return err
		}
		job.sort(c.config.Snapshot.Order, func(oid uint32) int { return rank[oid] })
		if job.measured = true; job.untouched && len(job.tables) > 0 {
			job.tables[0].First = true
		}
		c.createTopics(job)
	}
	return nil
}

// storeProgress puts the state of the jobs into the session's offset.
func (c *copier) storeProgress() {
	c.offset.Copy = nil
	if len(c.jobs) > 0 {
		c.offset.Copy = &offsets.Progress{}
	}
	for _, job := range c.jobs {
		c.offset.Copy.Copies = append(c.offset.Copy.Copies, job.store())
	}
}
