package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema/java"
)

// The ways in which a request about snapshots is refused.
var (
	ErrBadBackfill    = errors.New("invalid backfill")
	ErrNoSuchSnapshot = errors.New("no such snapshot")
	// ErrSnapshotConflict means that the connector or the snapshot is in no state for the request.
	ErrSnapshotConflict = errors.New("not possible now")
)

// Backfill asks for tables to be copied again.
type Backfill struct {
	// Tables are regular expressions for schema.table, as in table.include.list.
	Tables []string `json:"tables"`
	// Filter is an SQL condition on the rows of each table.
	Filter string `json:"filter,omitempty"`
	// KeyColumn is the column to split by, in place of the key.
	KeyColumn string `json:"key_column,omitempty"`

	// What only a signal can ask for.
	id        string
	signalled bool // a name that matches nothing is passed over, as Debezium does
	blocking  bool
	filters   []tableFilter
}

type tableFilter struct {
	Table string `json:"data-collection"`
	SQL   string `json:"filter"`
}

// StartBackfill returns once the request is stored, so that it survives a crash.
func (t *Task) StartBackfill(ctx context.Context, request Backfill) (Snapshot, error) {
	c, err := t.streamingCopier()
	if err != nil {
		return Snapshot{}, err
	}
	job, err := c.planBackfill(ctx, &request)
	if err != nil {
		return Snapshot{}, err
	}
	if err := c.submit(ctx, func() error { return c.beginBackfill(job) }); err != nil {
		return Snapshot{}, err
	}
	return t.Snapshot(job.id)
}

// Snapshot returns the progress of an unfinished or recently ended snapshot.
func (t *Task) Snapshot(id string) (Snapshot, error) {
	all := t.Status().Snapshots
	if i := slices.IndexFunc(all, func(s Snapshot) bool { return s.ID == id }); i >= 0 {
		return all[i], nil
	}
	return Snapshot{}, fmt.Errorf("%w: %q", ErrNoSuchSnapshot, id)
}

// SteerSnapshot pauses, resumes or cancels a backfill, by putting it in that state.
func (t *Task) SteerSnapshot(ctx context.Context, id string, state SnapshotState) (Snapshot, error) {
	if _, err := t.Snapshot(id); err != nil {
		return Snapshot{}, err
	}
	c, err := t.streamingCopier()
	if err != nil {
		return Snapshot{}, err
	}
	err = c.submit(ctx, func() error {
		i := slices.IndexFunc(c.jobs, func(job *copyJob) bool { return job.id == id })
		switch {
		case i < 0:
			return fmt.Errorf("%w: snapshot %s has ended", ErrSnapshotConflict, id)
		case !c.jobs[i].steerable():
			return fmt.Errorf("%w: snapshot %s is part of the connector's start, so pause or stop the connector instead", ErrSnapshotConflict, id)
		}
		c.steer(c.jobs[i], state)
		return nil
	})
	if err != nil {
		return Snapshot{}, err
	}
	return t.Snapshot(id)
}

func (t *Task) streamingCopier() (*copier, error) {
	if c := t.copier.Load(); c != nil && c.follower != nil {
		return c, nil
	}
	return nil, errNotStreaming
}

var errNotStreaming = fmt.Errorf("%w: the connector has no stream at present; see its status", ErrSnapshotConflict)

// planBackfill checks a request against the database. Any goroutine may call it.
func (c *copier) planBackfill(ctx context.Context, request *Backfill) (*copyJob, error) {
	if len(request.Tables) == 0 {
		return nil, fmt.Errorf("%w: it names no tables", ErrBadBackfill)
	}
	tables, err := c.findTables(request.Tables, request.signalled)
	if err != nil {
		return nil, err
	}
	kind := offsets.CopyBackfill
	if request.blocking {
		kind = offsets.CopyBlocking
	}
	job := newCopyJob(cmp.Or(request.id, uuid.NewString()), kind, nil)
	job.keyColumn = strings.TrimSpace(request.KeyColumn)
	filters := map[uint32]string{}
	for _, filter := range request.filters {
		narrowed, err := c.findTables([]string{filter.Table}, false)
		if err != nil {
			return nil, err
		}
		for _, t := range narrowed {
			filters[t.Table.OID] = cmp.Or(filters[t.Table.OID], filter.SQL)
		}
	}
	for _, captured := range tables {
		t := &jobTable{requested: strings.TrimSpace(cmp.Or(filters[captured.Table.OID], request.Filter))}
		t.OID, t.Spec = captured.Table.OID, c.spec(job, t.requested, captured)
		job.tables = append(job.tables, t)
	}
	return job, c.checkBackfill(ctx, job)
}

func (c *copier) checkBackfill(ctx context.Context, job *copyJob) error {
	for _, t := range job.tables {
		if err := cmp.Or(t.CheckKeyColumn(false), c.pool.Check(ctx, &t.Spec)); err != nil {
			if postgres.Retriable(err) {
				return err
			}
			return fmt.Errorf("%w: %w", ErrBadBackfill, err)
		}
	}
	return nil
}

// findTables returns the captured tables that some expressions match. Each must
// match one, unless lenient is set and another does.
func (c *copier) findTables(expressions []string, lenient bool) (found []*postgres.Captured, err error) {
	tables := c.catalog.Load().tables
	wanted := make([]bool, len(tables))
	var unmatched error
	for _, expression := range expressions {
		expression = strings.TrimSpace(expression)
		pattern, invalid := java.CompileFold(expression)
		matched := false
		for i := range tables {
			id := tables[i].Table.ID
			literal := strings.ReplaceAll(expression, `"`, "") == id.String() || expression == id.SQL()
			if literal || invalid == nil && (pattern.Matches(id.String()) || pattern.Matches(c.config.Database.Name+"."+id.String())) {
				wanted[i], matched = true, true
			}
		}
		if !matched {
			unmatched = fmt.Errorf("%w: %w", ErrBadBackfill, cmp.Or(invalid, fmt.Errorf("%q matches no captured table; write it as schema.table", expression)))
		}
	}
	if unmatched != nil {
		if !lenient || !slices.Contains(wanted, true) {
			return nil, unmatched
		}
		c.log.Warn("a part of a signal was ignored", "error", unmatched)
	}
	for i := range tables {
		if wanted[i] {
			found = append(found, &tables[i])
		}
	}
	return found, nil
}

// beginBackfill drops a signal that is delivered twice, and keeps ids unique.
func (c *copier) beginBackfill(job *copyJob) error {
	for _, other := range c.jobs {
		if other.id != job.id {
			continue
		}
		same := func(t *jobTable) bool {
			return slices.ContainsFunc(other.tables, func(o *jobTable) bool { return o.OID == t.OID && o.requested == t.requested })
		}
		if !slices.ContainsFunc(job.tables, func(t *jobTable) bool { return !same(t) }) {
			return nil
		}
		job.id += "-" + uuid.NewString()[:8]
	}
	return c.begin(job)
}

// steer puts a job in a state: running, paused or cancelled.
func (c *copier) steer(job *copyJob, state SnapshotState) {
	switch paused := state == SnapshotPaused; {
	case state == SnapshotCancelled:
		c.end(job, state, nil)
	case paused == job.paused:
		return
	case paused:
		c.notify(job, notifyPaused, nil)
	default:
		c.notify(job, notifyResumed, nil)
	}
	if job.fresh() {
		// A created table's changes cannot be withheld for as long as its copy is paused.
		job.goLive()
	}
	job.paused, c.unsaved = state == SnapshotPaused, true
	job.interrupt()
}
