package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/schema"
)

// maxCommitWait is how long a description waits for a commit that it can do without.
const maxCommitWait = 500 * time.Millisecond

// visibility goes with Source.visible, and is guarded like it.
type visibility struct {
	taken time.Time // when Source.visible was
	// overdue is a commit that was waited for in vain. While it stays invisible, no other is given time.
	overdue uint32
}

// seen reports whether the last snapshot sees xid. An old snapshot cannot be compared with it, since ids wrap around.
func (s *Source) seen(xid uint32) bool {
	return time.Since(s.history.visibility.taken) < surveyLife && s.visible.Sees(xid)
}

func (s *Source) takeSnapshot(ctx context.Context) (err error) {
	s.visible, err = CurrentSnapshot(ctx, s.conn)
	s.history.visibility.taken = time.Now()
	return err
}

// isVisible reports whether the catalog shows what a transaction of the stream has done. Zero stands for none.
func (s *Source) isVisible(ctx context.Context, xid uint32) (bool, error) {
	if xid == 0 || s.seen(xid) {
		return true, nil
	}
	err := s.takeSnapshot(ctx)
	return s.visible.Sees(xid), err
}

// catalogState says how far the catalog can be trusted for a table's changes in one transaction.
type catalogState int

const (
	// catalogCurrent shows the table as the transaction left it, or later.
	catalogCurrent catalogState = iota
	// catalogBehind may lack what the transaction did to the table's columns, which the stream tells too.
	catalogBehind
	// catalogUnusable may lack the table or have it under another parent, so that its changes would go astray.
	catalogUnusable
)

// A commit keeps its locks until it is visible, so they tell what it may have altered.
const strongLocksSQL = `WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
	SELECT coalesce(bool_or(l.relation = $1::oid AND l.mode = 'AccessExclusiveLock'), false), coalesce(bool_or(c.relkind = 'p'), false),
		EXISTS (SELECT FROM pg_class WHERE oid = $1::oid)
	FROM locks x JOIN locks l USING (virtualtransaction) LEFT JOIN pg_class c ON c.oid = l.relation
	WHERE x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock' AND x.transactionid = $2::text::xid
		AND l.locktype = 'relation' AND l.mode IN ('ShareUpdateExclusiveLock', 'AccessExclusiveLock')`

// catalogStateOf is not catalogCurrent while xid may have altered the table, and is not visible
// yet. A commit reaches the stream first, and stays so while it waits for a synchronous standby.
func (s *Source) catalogStateOf(ctx context.Context, oid, xid uint32) (catalogState, error) {
	if visible, err := s.isVisible(ctx, xid); visible || err != nil {
		return catalogCurrent, err
	}
	var altered, parentAltered, exists bool
	switch err := s.conn.QueryRow(ctx, strongLocksSQL, oid, oidText(xid)).Scan(&altered, &parentAltered, &exists); {
	case err != nil || !altered:
		return catalogCurrent, err
	case parentAltered || !exists:
		return catalogUnusable, nil
	}
	return catalogBehind, nil
}

// awaitCatalog calls attempt with the connection until it is done, and has a notice posted meanwhile.
// Once it has waited long enough, it tells attempt to make do with a catalog that is behind.
func (s *Source) awaitCatalog(ctx context.Context, table schema.TableID, xid uint32, attempt func(ctx context.Context, makeDo bool) (done bool, err error)) error {
	var notice waitingNotice
	defer notice.withdraw(&s.notices)
	began, v := time.Now(), &s.history.visibility
	return poll(ctx, func() (done bool, err error) {
		err = s.useBriefly(ctx, func(ctx context.Context) error {
			late := time.Since(began) > maxCommitWait
			if late {
				v.overdue = xid
			} else if v.overdue != 0 && s.seen(v.overdue) {
				v.overdue = 0
			}
			if done, err = attempt(ctx, v.overdue != 0); done || err != nil || !late {
				return err
			}
			session, err := committer(ctx, s.conn, xid)
			if session != "" {
				notice.show(&s.notices, table, fmt.Sprintf("the stream waits for a commit that altered %s to become visible, "+
					"as when it waits for a synchronous standby (%s)", table, session))
			}
			return err
		})
		return done, err
	})
}

// committer names the session of a transaction that has not ended, as in "pid 812". It is empty if there is none.
func committer(ctx context.Context, conn *pgx.Conn, xid uint32) (name string, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce(min(coalesce('pid ' || pid, 'a prepared transaction')), '') FROM pg_locks
		WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted AND transactionid = $1::text::xid`, oidText(xid)).Scan(&name)
	if err != nil {
		return "", fmt.Errorf("looking for the session of a transaction: %w", err)
	}
	return name, nil
}

// A changeTime places the transaction of a change among the xmin values of the catalog. A frozen row keeps its
// xmin, which looks newer than every transaction once 2^31 more have run. But no row is newer than the present.
type changeTime struct {
	xid  uint32 // zero for none
	next uint32 // no row that was read has this xmin or a later one
}

// precedes reports whether the change is older than a row of the catalog.
func (t changeTime) precedes(xmin uint32) bool {
	const firstNormalXID = 3
	return t.xid != 0 && xmin >= firstNormalXID && precedes(t.xid, xmin) && precedes(t.xid, t.next) && precedes(xmin, t.next)
}

// timeOf places a transaction among some tables and their indexes, which must have been read already.
func (s *Source) timeOf(ctx context.Context, xid uint32, tables relations) (changeTime, error) {
	var versions []uint32
	for _, r := range tables {
		versions = append(versions, r.version, r.joined)
		for _, i := range r.indexes {
			versions = append(versions, i.version)
		}
	}
	t := changeTime{xid, s.visible.next}
	if xid == 0 || !slices.ContainsFunc(versions, func(xmin uint32) bool { return precedes(xid, xmin) && (!s.seen(xid) || !t.precedes(xmin)) }) {
		return t, nil
	}
	// The row is either frozen, or newer than the last snapshot.
	err := s.takeSnapshot(ctx)
	return changeTime{xid, s.visible.next}, err
}
