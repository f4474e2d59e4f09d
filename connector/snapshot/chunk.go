package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// chunk is one COPY on its way through a lane.
type chunk struct {
	*reader
	work *work
	span *span
	cut  cut

	ordered   bool  // its rows come in the order of a unique key
	positions []int // in the table, of the selected columns
	change    envelope.Change

	rows, reported int
	rest           offsets.Bound // the first key that was not sent
	firstRow       time.Time     // zero until the chunk counts as being sent
	finished       bool
	holdsHugeRow   bool // other readers may be waiting for the row in hand to go
}

// chunkRows returns the size of a table's next chunk.
func (r *reader) chunkRows(w *work) int {
	rows := min(w.chunkRows, r.ChunkSize)
	if limit := r.Settings.RowsPerSecond; limit > 0 {
		rows = min(rows, max(1, limit/(4*r.Settings.Readers)))
	}
	return rows
}

// copyChunk cuts a chunk and sends it, in the transaction that lock began.
func (r *reader) copyChunk(ctx context.Context, w *work) (err error) {
	var from *span
	var rows int
	r.queue.update(func() { from, rows = w.free(), r.chunkRows(w) })
	c := &chunk{reader: r, work: w, change: envelope.Change{Op: envelope.Read, Source: r.Source}}
	switch {
	case len(w.splitter.leafOIDs) > 0:
		c.cut, err = r.nextOfLeaf(ctx, w, from.Range, rows)
	case w.Select == "":
		c.cut, err = w.splitter.next(ctx, r.conn, *from, rows)
	}
	if err != nil {
		return err
	}
	query, err := c.query(ctx)
	if err != nil {
		return err
	}
	c.span = r.queue.claim(w, from, c.cut.Range)
	if err := c.send(ctx, query); err != nil {
		return err
	}
	r.inTransaction = false
	r.queue.update(func() { w.lockedSince = time.Time{}; c.adapt() })
	return nil
}

// adapt sizes the table's next chunk. Only the time since the first row counts,
// because a smaller chunk is planned and sent for no quicker.
func (c *chunk) adapt() {
	switch w := c.work; {
	case len(w.filters()) > 0 || w.splitter.key != nil && !w.splitter.unique:
		// The time may be that of rows that were passed over.
		w.chunkRows = w.splitter.rowsByBytes()
	case c.rows > 0:
		aim := chunkTime
		// A chunk that is not in key order cannot be cut short for a session that waits.
		if c.Live || w.splitter.key == nil {
			aim = liveChunkTime
		}
		w.chunkRows = adaptedRows(c.chunkRows(w), c.rows, time.Since(c.firstRow), aim)
	}
}

// query returns the statements that copy the chunk and end its transaction.
func (c *chunk) query(ctx context.Context) (string, error) {
	w := c.work
	names, err := c.selectColumns(ctx)
	if err != nil {
		return "", err
	}
	const free = "SET LOCAL enable_seqscan = on; SET LOCAL enable_sort = on; "
	if w.Select != "" {
		return fmt.Sprintf("%sCOPY (SELECT %s FROM %s s) TO STDOUT; %s", free, columnList(names), enclose(w.statement()), c.end()), nil
	}
	key := pageKey
	if w.splitter.key != nil {
		key = keyNames(w.splitter.key)
	}
	from, bounds := w.from(), c.cut.Range
	if c.cut.leaf != "" {
		from, bounds = c.cut.leaf, c.cut.pages
	}
	settings, condition, order := "", within(key, bounds), ""
	for _, filter := range w.filters() {
		settings, condition = "SET LOCAL enable_sort = on; ", condition+" AND "+enclose(filter)
	}
	switch bounded := len(bounds.Low)+len(bounds.High) > 0; {
	case c.cut.limit > 0:
		order = fmt.Sprintf(" ORDER BY %s LIMIT %d", columnList(key), c.cut.limit+1)
	case !bounded:
		settings = free
	case c.cut.counted > 0:
		// The limit ends an index scan that a bound of several columns would not.
		order = fmt.Sprintf(" ORDER BY %s LIMIT %d", columnList(key), c.cut.counted)
	}
	c.ordered = order != ""
	return fmt.Sprintf("%sCOPY (SELECT %s FROM %s WHERE %s%s) TO STDOUT; %s", settings, columnList(names), from, condition, order, c.end()), nil
}

// filters returns the conditions that a published row meets.
func (w *work) filters() []string {
	filters := []string{w.RowFilter, w.Filter}
	if others := w.splitter.otherLeaves; len(others) > 0 {
		filters = append(filters, "tableoid <> ALL ('{"+strings.Join(others, ",")+"}')")
	}
	return slices.DeleteFunc(filters, func(filter string) bool { return filter == "" })
}

// selectColumns picks the columns to read, and readies the row for them.
func (c *chunk) selectColumns(ctx context.Context) (names []string, err error) {
	w := c.work
	var offered []string
	if w.Select != "" {
		described, err := c.conn.PgConn().Prepare(ctx, "", w.statement(), nil)
		if err != nil {
			return nil, err
		}
		for _, field := range described.Fields {
			offered = append(offered, field.Name)
		}
	}
	key := keyNames(w.splitter.key)
	c.change.After = make(schema.Row, len(w.Shape.Columns))
	for i := range w.Shape.Columns {
		switch name := w.Shape.Columns[i].Name; {
		case !c.plan.Publishes(i) && !slices.Contains(key, name):
			c.change.After[i].Presence = schema.Present
		case w.Select == "" || slices.Contains(offered, name):
			names, c.positions = append(names, name), append(c.positions, i)
		case slices.Contains(c.plan.KeyColumns(), i):
			return nil, fmt.Errorf("its statement returns (%s) and so lacks the key column %q", strings.Join(offered, ", "), name)
		}
	}
	return names, nil
}

func (c *chunk) send(ctx context.Context, query string) error {
	if c.in == nil {
		c.in = bufio.NewReaderSize(nil, readBufferBytes)
	}
	// A panic must not keep the lock that checkpoints wait for.
	err := panics.Catch(func() error {
		err := copyOut(ctx, c.conn.PgConn(), c.in, query, lineReceiver{
			receive:    func(line []byte, last bool) error { return c.receive(ctx, line, last) },
			aroundHuge: func(read func() error) error { return c.readHuge(ctx, read) },
		})
		if err == nil && !c.finished {
			return c.finish(false)
		}
		return err
	})
	// A statement can meet a lock that the reader does not hold yet: an index's, or that of a table in a filter.
	if hasCode(err, lockNotAvailable) && c.rows == 0 && !c.onView {
		c.queue.update(func() { c.span.taken = false; c.queue.noteLocked(c.work) })
		err = errYielded
	}
	if err != nil && !errors.Is(err, errYielded) {
		// Before the checkpoint that may be waiting can commit half a chunk.
		c.queue.fail(explain(c.work, err))
	}
	if c.holdsCheckpoints() {
		c.sending.RUnlock()
	}
	return err
}

// A table that is read whole starts over after a crash, so its rows may commit at any time.
func (c *chunk) holdsCheckpoints() bool { return !c.firstRow.IsZero() && c.work.splitter.key != nil }

// receive is the path of every row.
func (c *chunk) receive(ctx context.Context, line []byte, last bool) error {
	if err := splitLine(line, c.positions, c.change.After); err != nil {
		return err
	}
	switch c.rows {
	case 0:
		if err := c.start(ctx); err != nil {
			return err
		}
	case c.cut.limit:
		c.rest = c.keyInHand()
		return nil
	default:
		if c.ordered && c.blockingSince.Load() != nil {
			return c.giveBack()
		}
		if c.ordered && c.pausing.Load() {
			if c.holdsHugeRow {
				// The checkpoint waits for the other readers too, so a pause would never end.
				return c.giveBack()
			}
			if err := c.pause(ctx); err != nil {
				return err
			}
		}
	}
	c.rows++
	switch {
	case last:
		return c.finish(true)
	case c.rows == 1 && !c.work.begun.Load():
		return c.emitFirst()
	case c.rows-c.reported >= c.Settings.FetchSize:
		c.report()
		c.lane.SetClock(time.Now())
		if c.work.splitter.key == nil {
			c.Pool.pace(ctx, nil)
		}
	}
	return c.plan.Emit(&c.change)
}

// readHuge makes the readers take turns at huge rows, and frees each row before the next is loaded.
func (c *chunk) readHuge(ctx context.Context, read func() error) error {
	if c.readers.Load() > 1 {
		// Whoever has the turn must not wait for a checkpoint, so the chunk starts first.
		if err := c.start(ctx); err != nil {
			return err
		}
		c.hugeRow.Lock()
		defer c.hugeRow.Unlock()
		c.holdsHugeRow = true
	}
	err := read()
	c.holdsHugeRow = false
	for _, position := range c.positions {
		c.change.After[position].Text = nil
	}
	debug.FreeOSMemory()
	return err
}

func (c *chunk) keyInHand() (key offsets.Bound) {
	for _, column := range c.work.splitter.key {
		key = append(key, string(c.change.After[c.work.Shape.ColumnIndex(column.Name)].Text))
	}
	return key
}

// accountForRows counts the chunk as copied up to the row in hand.
func (c *chunk) accountForRows() error {
	if err := c.lane.Flush(); err != nil {
		return err
	}
	c.report()
	reached := c.keyInHand()
	c.queue.update(func() { c.span.Low = reached })
	return nil
}

// pause lets a checkpoint pass.
func (c *chunk) pause(ctx context.Context) error {
	if err := c.accountForRows(); err != nil {
		return err
	}
	paused := time.Now()
	c.sending.RUnlock()
	c.sending.RLock()
	c.firstRow = c.firstRow.Add(time.Since(paused)) // the wait says nothing of the chunk's size
	return ctx.Err()
}

// start makes the chunk count as being sent, unless it does already.
func (c *chunk) start(ctx context.Context) error {
	if !c.firstRow.IsZero() {
		return nil
	}
	c.firstRow = time.Now()
	if c.holdsCheckpoints() {
		c.sending.RLock()
		c.firstRow = time.Now()
	}
	c.lane.SetClock(c.firstRow)
	return ctx.Err()
}

func (c *chunk) report() {
	c.work.rows.Add(int64(c.rows - c.reported))
	c.Pool.spend(c.rows-c.reported, c.Settings.RowsPerSecond)
	c.queue.uncommitted.Add(int64(c.rows - c.reported))
	c.reported = c.rows
	c.queue.moved.Store(true)
}

// emitFirst sends what may be a table's first row ahead of other readers' rows.
func (c *chunk) emitFirst() error {
	c.marking.Lock()
	defer c.marking.Unlock()
	return c.emitMarked(false, false)
}

// finish flushes the chunk, with the row in hand if there is one. That row is a
// table's last only if every other chunk has been flushed before it.
func (c *chunk) finish(rowInHand bool) (err error) {
	c.marking.Lock()
	defer c.marking.Unlock()
	if rowInHand {
		err = c.emitMarked(c.queue.closes(c.work))
	} else {
		err = c.lane.Flush()
	}
	if err != nil {
		return err
	}
	c.report()
	c.finished = true
	c.queue.complete(c.work, c.span, c.rest)
	return nil
}

func (c *chunk) emitMarked(lastOfTable, lastOfAll bool) error {
	mark, first := &c.change.Source.Snapshot, !c.work.begun.Load()
	switch {
	case *mark == envelope.SnapshotIncremental:
	case lastOfAll:
		*mark = envelope.SnapshotLast
	case first && c.work.First:
		*mark = envelope.SnapshotFirst
	case lastOfTable:
		*mark = envelope.SnapshotLastInTable
	case first:
		*mark = envelope.SnapshotFirstInTable
	}
	err := c.plan.Emit(&c.change)
	if *mark = c.Source.Snapshot; err == nil {
		err = c.lane.Flush()
	}
	c.work.begun.Store(true)
	return err
}
