package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

const (
	// maxRereadWait is how long re-reads may hold up the stream, for all tables together.
	maxRereadWait = 900 * time.Millisecond
	// Probes of a suspended table are at least minProbeGap apart, and all together take about one part in probeShare of the time.
	minProbeGap, maxProbeGap = 100 * time.Millisecond, 15 * time.Second
	probeShare               = 10
	// rereadIdleLimit is how long the connection is kept without use.
	rereadIdleLimit = time.Minute
)

// RereadRequest asks for the current values of some rows that changed.
type RereadRequest struct {
	Relation *Relation
	// Key has the columns that find a row. Nil stands for the replica identity.
	Key []int
	// Columns are the ones to read.
	Columns []int
	Rows    []ChangedRow
	// Bytes ends the answer with the row that reaches it.
	Bytes int
}

// ChangedRow is a row as a transaction left it. Before, which may be nil, has the values that After leaves unchanged.
type ChangedRow struct {
	Before, After schema.Row
	TxID          uint32
}

func (r *ChangedRow) datum(column int) schema.Datum {
	if r.After[column].Presence == schema.Unchanged && r.Before != nil && r.Before[column].Presence == schema.Present {
		return r.Before[column]
	}
	return r.After[column]
}

// RereadRow is what a re-read found of one row.
type RereadRow struct {
	// Values has a datum for each column that was asked for, which is schema.Unchanged where
	// the value cannot be had. It is nil if the row was not read.
	Values schema.Row
	// Missing says why a value cannot be had. It quotes no value.
	Missing error
}

// ErrRowGone says that a row has been deleted, or has another key, since its change.
var ErrRowGone = errors.New("the row is gone")

// Rereader reads rows again for the values that their changes lack. It waits for no lock while it holds one,
// and gives up on a table that would hold up the others. Its methods are safe for concurrent use.
type Rereader struct {
	source *Source

	mu        sync.Mutex
	conn      sideConn
	budget    waitBudget
	suspended map[uint32]*suspension // by Relation.Origin
}

// A suspension makes a table's re-reads fail without a query, until a probe succeeds.
type suspension struct {
	cause error
	probe RereadRequest
	// When Read may next try its own rows, and when Run may next try probe. The two are apart,
	// so that a row which always fails does not keep the table's other rows from being tried.
	nextRead, nextProbe time.Time
	notice              waitingNotice
}

// A waitBudget is used up by waiting, and comes back at the same rate while nothing waits.
type waitBudget struct {
	left time.Duration
	at   time.Time
}

func (b *waitBudget) available(now time.Time) time.Duration {
	return min(b.left+min(now.Sub(b.at), maxRereadWait), maxRereadWait)
}

// spend charges the time since began.
func (b *waitBudget) spend(began time.Time) {
	now := time.Now()
	b.left, b.at = max(b.available(began)-now.Sub(began), 0), now
}

// NewRereader returns a Rereader that has not connected yet. Call its Run.
func (s *Source) NewRereader() *Rereader {
	return &Rereader{source: s, conn: sideConn{source: s}, suspended: map[uint32]*suspension{}}
}

// Run probes the suspended tables, so that their notices end without a further change. It closes the connection when ctx ends.
func (r *Rereader) Run(ctx context.Context) error {
	defer r.closeIfIdle(0)
	for pause(ctx, 500*time.Millisecond) == nil {
		r.mu.Lock()
		tables := slices.Collect(maps.Keys(r.suspended))
		r.mu.Unlock()
		for _, oid := range tables {
			if err := r.probe(ctx, oid); err != nil && ctx.Err() == nil {
				return err
			}
		}
		r.closeIfIdle(rereadIdleLimit)
	}
	return nil
}

func (r *Rereader) closeIfIdle(limit time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.conn.used) >= limit {
		r.conn.close()
	}
}

func (r *Rereader) probe(ctx context.Context, oid uint32) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if suspended := r.suspended[oid]; suspended != nil && time.Now().After(suspended.nextProbe) {
		nextRead := suspended.nextRead
		_, err = r.read(ctx, &suspended.probe)
		suspended.nextRead = nextRead
	}
	return err
}

// Read answers for the first rows of a request, and for one at least. It fails only if the server cannot be reached.
func (r *Rereader) Read(ctx context.Context, request *RereadRequest) ([]RereadRow, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if suspended := r.suspended[request.Relation.Origin]; suspended != nil && time.Now().Before(suspended.nextRead) {
		return unreadRows(len(request.Rows), suspended.cause), nil
	}
	rows, err := r.read(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("re-reading unchanged values of %s: %w", request.Relation.Table.ID, err)
	}
	return rows, nil
}

// read waits for an obstacle to pass, unless the table is suspended already.
func (r *Rereader) read(ctx context.Context, request *RereadRequest) ([]RereadRow, error) {
	began := time.Now()
	deadline := began.Add(r.budget.available(began))
	suspended := r.suspended[request.Relation.Origin]
	var (
		result      rereadResult
		blocked     *obstacle
		lastAttempt time.Time
		metLock     bool
	)
	err := poll(ctx, func() (done bool, err error) {
		lastAttempt = time.Now()
		err = r.conn.useAgainIfLost(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
			ctx, cancel := context.WithTimeout(ctx, silenceLimit)
			defer cancel()
			result, err = rereadOnce(ctx, conn, request, r.source.cfg.Database.User)
			return err
		})
		if blocked, _ = errors.AsType[*obstacle](err); blocked == nil {
			return true, err
		}
		metLock = metLock || blocked.locked != nil
		// The next pause is about as long as all before it, up to poll's limit.
		return suspended != nil || !blocked.passes || time.Until(deadline) < min(time.Since(began), 200*time.Millisecond), nil
	})
	if err != nil {
		return nil, err
	}
	// Waits for commits that became visible are free: they overlap, so they do not add up to a lag.
	if metLock || result.slow || blocked != nil && suspended == nil {
		r.budget.spend(began)
	}
	switch {
	case blocked != nil:
		cause, err := r.suspend(ctx, request, blocked, lastAttempt)
		return unreadRows(len(request.Rows), cause), err
	case result.slow && (r.budget.left == 0 || suspended != nil):
		_, err = r.suspend(ctx, request, errTooSlow, lastAttempt)
	case suspended != nil:
		suspended.notice.withdraw(&r.source.notices)
		delete(r.suspended, request.Relation.Origin)
	}
	return result.rows, err
}

func unreadRows(count int, cause error) []RereadRow {
	return slices.Repeat([]RereadRow{{Missing: cause}}, count)
}

// suspend skips a table's re-reads from here on, and says why.
func (r *Rereader) suspend(ctx context.Context, request *RereadRequest, blocked *obstacle, lastAttempt time.Time) (cause, err error) {
	reason := blocked.reason
	if err := r.conn.useAgainIfLost(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		holders, err := blocked.holders(ctx, conn)
		if holders != "" {
			reason += " (" + holders + ")"
		}
		return err
	}); err != nil {
		return nil, err
	}
	suspended := r.suspended[request.Relation.Origin]
	if suspended == nil {
		suspended = &suspension{}
		r.suspended[request.Relation.Origin] = suspended
	}
	if suspended.cause = errors.New(reason); blocked.passes {
		suspended.cause = transientError{suspended.cause}
	}
	suspended.probe = request.firstRow()
	gap := time.Since(lastAttempt) * time.Duration(probeShare*len(r.suspended))
	suspended.nextProbe = time.Now().Add(min(max(gap, minProbeGap), maxProbeGap))
	suspended.nextRead = suspended.nextProbe
	id := request.Relation.Table.ID
	suspended.notice.show(&r.source.notices, id, fmt.Sprintf("re-reads of %s are skipped, so its unchanged TOAST values are published as unavailable, while %s", id, reason))
	return suspended.cause, nil
}

// firstRow returns a request for the first row alone, which borrows no text. It keeps only values that are short enough to be in a key.
func (q *RereadRequest) firstRow() RereadRequest {
	const longestKey = 8 << 10
	first := &q.Rows[0]
	row := make(schema.Row, len(first.After))
	for column := range row {
		if datum := first.datum(column); len(datum.Text) <= longestKey {
			row[column] = schema.Datum{Text: slices.Clone(datum.Text), Presence: datum.Presence}
		}
	}
	return RereadRequest{Relation: q.Relation, Key: q.Key, Columns: q.Columns, Rows: []ChangedRow{{After: row, TxID: first.TxID}}, Bytes: 1}
}

// ReportUnavailable leaves a lasting notice that values of a table were published as unavailable.
func (r *Rereader) ReportUnavailable(table schema.TableID, cause error) {
	r.source.notices.record(noticeOf(table, "some unchanged TOAST values of %s were published as unavailable, because %s. "+
		"A backfill of the table sends them, and `ALTER TABLE %s REPLICA IDENTITY FULL;` spares later changes the re-read", table, lastingReason(cause), table.SQL()))
}

// ReportWithheld leaves a lasting notice that changes were left out for want of an answer.
func (r *Rereader) ReportWithheld(table schema.TableID, cause error) {
	r.source.notices.record(noticeOf(table, "the changes of rows that one transaction added to %s and removed again were left out. Its key is deferrable, "+
		"so they might have removed older rows from consumers, and the table could not be asked, because %s", table, lastingReason(cause)))
}

// lastingReason names no session, so that a cause that comes back makes no further notice.
func lastingReason(cause error) string {
	if Retriable(cause) {
		return "another session was in the way"
	}
	return cause.Error()
}
