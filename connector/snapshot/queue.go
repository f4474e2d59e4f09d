package snapshot

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/walfeed/walfeed/offsets"
)

const (
	// lockRetry is the pause between two attempts to lock a table.
	lockRetry = 20 * time.Millisecond
	// lockPatience is how long a round keeps its snapshot for tables that are all locked.
	lockPatience = 200 * time.Millisecond
)

// work is a table within one round.
type work struct {
	*Table
	splitter *splitter // nil until a reader has prepared the table
	// planning is set while one reader has the right to cut the next chunk.
	planning bool
	// postponed tables wait for the next round.
	postponed bool
	retryAt   time.Time // when to try its lock again
	empty     bool
	begun     atomic.Bool // a row has been flushed
}

// whole reports whether the table is being read in a way that cannot resume.
func (w *work) whole() bool { return w.splitter != nil && w.key == nil }

func (w *work) free() *span {
	if i := slices.IndexFunc(w.left, func(s *span) bool { return !s.taken }); i >= 0 {
		return w.left[i]
	}
	return nil
}

// queue hands tables to readers. Its lock guards every Table of the round.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	tables  []*work // not done
	busy    int     // readers that hold a table or a chunk

	tried, ending, closed bool
	err                   error
	failed                chan struct{}
	wantOpening           chan struct{}
	wantCheckpoint        chan struct{}
	checkpointRows        int64 // after so many, the end of a chunk asks for a checkpoint
	uncommitted           atomic.Int64
	moved                 atomic.Bool // there is something new to commit
}

func newQueue(tables []*Table, checkpointRows int) *queue {
	q := &queue{
		failed: make(chan struct{}), wantOpening: make(chan struct{}, 1), wantCheckpoint: make(chan struct{}, 1),
		checkpointRows: int64(checkpointRows),
	}
	q.changed.L = &q.mu
	for _, t := range tables {
		if !t.done {
			t.lockedSince = time.Time{}
			w := &work{Table: t}
			w.begun.Store(t.Rows() > 0)
			q.tables = append(q.tables, w)
		}
	}
	return q
}

func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Broadcast()
}

func (q *queue) end()   { q.update(func() { q.ending = true }) }
func (q *queue) close() { q.update(func() { q.closed = true }) }

// fail keeps the first error, unless the round was closed before it.
func (q *queue) fail(err error) {
	q.update(func() {
		if !q.closed {
			q.closed, q.err = true, err
			close(q.failed)
		}
	})
}

// take returns the table to cut a chunk from, or nil when the round is over. The
// caller must call release.
func (q *queue) take() *work {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		i := slices.IndexFunc(q.tables, q.available)
		switch {
		case i < 0 && q.busy == 0 && !slices.ContainsFunc(q.tables, q.awaitsLock):
			return nil
		case i < 0:
		case q.tables[i].Opened:
			q.busy++
			q.tables[i].planning = true
			return q.tables[i]
		default:
			raise(q.wantOpening)
		}
		q.changed.Wait()
	}
	return nil
}

// wanted reports whether the round may still cut a chunk from a table. However short the round, something is tried.
func (q *queue) wanted(w *work) bool { return !w.postponed && !(q.ending && q.tried && !w.whole()) }

func (q *queue) available(w *work) bool {
	if w.planning || !q.wanted(w) || w.Locked() && time.Now().Before(w.retryAt) {
		return false
	}
	if w.scope == oneReader && slices.ContainsFunc(w.left, func(s *span) bool { return s.taken }) {
		return false
	}
	return w.splitter == nil || w.free() != nil
}

// awaitsLock reports whether the round should go on for a table whose lock may soon be free.
func (q *queue) awaitsLock(w *work) bool {
	return q.wanted(w) && w.Locked() && w.retryAt.Sub(w.lockedSince) < lockPatience
}

// upcoming lists up to most opened tables that no reader has begun, w first.
func (q *queue) upcoming(w *work, most int) []uint32 {
	q.mu.Lock()
	defer q.mu.Unlock()
	oids := []uint32{w.OID}
	for _, other := range q.tables {
		if len(oids) < most && other != w && other.Opened && other.splitter == nil && !other.postponed {
			oids = append(oids, other.OID)
		}
	}
	return oids
}

// readsWhole reports whether a table is under way that must be finished in this round.
func (q *queue) readsWhole() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.tables, (*work).whole)
}

func (q *queue) release() { q.update(func() { q.busy--; q.tried = true }) }

// open marks the next tables as opened. The lock must be held.
func (q *queue) open(most int) {
	tables := make([]*Table, len(q.tables))
	for i, w := range q.tables {
		tables[i] = w.Table
	}
	OpenNext(tables, most)
	lower(q.wantOpening)
	q.changed.Broadcast()
}

// claim takes a range at either end of a span, and lets others cut the rest.
func (q *queue) claim(w *work, from *span, r offsets.Range) *span {
	chunk := &span{Range: r, taken: true, dense: from.dense}
	pieces := []*span{chunk}
	if !slices.Equal(r.Low, from.Low) {
		pieces = []*span{{Range: offsets.Range{Low: from.Low, High: r.Low}}, chunk}
	} else if !slices.Equal(r.High, from.High) {
		pieces = append(pieces, &span{Range: offsets.Range{Low: r.High, High: from.High}, dense: from.dense})
	}
	q.update(func() {
		i := slices.Index(w.left, from)
		w.left, w.planning = slices.Replace(w.left, i, i+1, pieces...), false
	})
	return chunk
}

// closes reports whether a chunk is all that is left of its table, and of the copy.
func (q *queue) closes(w *work) (table, all bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	table = len(w.left) == 1
	return table, table && !slices.ContainsFunc(q.tables, func(other *work) bool { return other != w && !other.empty })
}

// complete notes that a chunk was flushed, up to rest if that is not nil.
func (q *queue) complete(w *work, chunk *span, rest offsets.Bound) {
	q.update(func() {
		if q.uncommitted.Load() >= q.checkpointRows {
			raise(q.wantCheckpoint)
		}
		if rest != nil {
			*chunk = span{Range: offsets.Range{Low: rest, High: chunk.High}, dense: true}
		} else if w.left = slices.DeleteFunc(w.left, func(s *span) bool { return s == chunk }); len(w.left) == 0 {
			q.remove(w)
		}
	})
	q.moved.Store(true)
}

// noteCheckpoint says that all so far is accounted for. The lock must be held.
func (q *queue) noteCheckpoint() {
	q.uncommitted.Store(0)
	q.moved.Store(false)
	lower(q.wantCheckpoint)
}

// remove ends a table's copy. The lock must be held.
func (q *queue) remove(w *work) {
	w.done = true
	q.tables = slices.DeleteFunc(q.tables, func(other *work) bool { return other == w })
}

// retry offers a table to the readers again.
func (q *queue) retry(w *work) { q.update(func() { w.planning = false }) }

// retryLater moves a locked table behind the others.
func (q *queue) retryLater(w *work) {
	q.update(func() {
		w.planning = false
		q.noteLocked(w)
		q.tables = append(slices.DeleteFunc(q.tables, func(other *work) bool { return other == w }), w)
	})
}

// noteLocked keeps the readers from a table for a moment. The queue's lock must be held.
func (q *queue) noteLocked(w *work) {
	if !w.Locked() {
		w.lockedSince = time.Now()
	}
	w.retryAt = time.Now().Add(lockRetry)
	time.AfterFunc(lockRetry, func() { q.update(func() {}) })
}

func (q *queue) postpone(w *work) { q.update(func() { w.planning, w.postponed = false, true }) }

// giveUp leaves the unfinished tables ready for another round, once the readers are gone.
func (q *queue) giveUp() {
	for _, w := range q.tables {
		for _, s := range w.left {
			s.taken = false
		}
		if w.whole() {
			w.left, w.Tainted = nil, true
			w.rows.Store(0)
		}
	}
}

func raise(flag chan struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

func lower(flag chan struct{}) {
	select {
	case <-flag:
	default:
	}
}
