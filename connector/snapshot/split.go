package snapshot

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

const (
	// A chunk holds up a commit and the end of a round, so it is kept to about
	// this long. Before any has been timed, bytes stand in for time.
	chunkTime      = 500 * time.Millisecond
	liveChunkTime  = 200 * time.Millisecond
	firstChunkRows = 32768
	chunkBytes     = 8 << 20
	leastChunkRows = 128

	// A chunk made by arithmetic is cut short at this many times its rows.
	evenSlack = 3
	// No page holds more rows than this.
	maxRowsPerPage = 291
)

// cut is the range that a reader takes out of a span.
type cut struct {
	offsets.Range
	// counted is the most rows that the range holds, if that is known.
	counted int
	// limit is the number of rows after which the rest is given back, if any.
	limit int
	// leaf is the partition to read, as it goes in a FROM clause, and pages the part of it.
	// They are set only where a table is read one partition at a time.
	leaf  string
	pages offsets.Range
}

// A splitter cuts one table's spans into chunks, one at a time, so that planning
// needs no memory and reads no further than the chunk.
type splitter struct {
	*layout
	from      string
	tailFirst bool

	// An even key has about spread values for each row, from least to most.
	even        bool
	least, most int64
	spread      float64
}

// measureSpread decides whether arithmetic can split the table.
func (s *splitter) measureSpread(ctx context.Context, conn *pgx.Conn, low, high float64) error {
	if !s.integer || s.rows == 0 {
		return nil
	}
	ends, err := queryBound(ctx, conn, fmt.Sprintf("SELECT min(%[1]s), max(%[1]s) FROM %[2]s", schema.QuoteIdentifier(s.key[0].Name), s.from))
	if err != nil {
		return err
	}
	var leastErr, mostErr error
	s.least, leastErr = strconv.ParseInt(ends[0], 10, 64)
	s.most, mostErr = strconv.ParseInt(ends[1], 10, 64)
	s.spread = (float64(distance(s.least, s.most)) + 1) / float64(s.rows)
	s.even = leastErr == nil && mostErr == nil && s.spread >= low && s.spread <= high
	return nil
}

// distance returns high - low, which may not fit an int64.
func distance(low, high int64) uint64 { return uint64(high) - uint64(low) } //nolint:gosec // wraps on purpose

// rowsByBytes returns how many of the table's rows make up chunkBytes.
func (l *layout) rowsByBytes() int {
	rows := l.rows
	if rows == 0 {
		rows = l.pages * l.leaves * 16
	}
	return int(max(1, float64(chunkBytes)*float64(rows+1)/float64(l.bytes+1)))
}

// tiny reports whether the whole table certainly fits a chunk.
func (l *layout) tiny(rows int) bool {
	return l.pages*l.leaves*maxRowsPerPage <= int64(rows) && l.bytes <= chunkBytes
}

// next returns a chunk of about the given rows from one end of a span.
func (s *splitter) next(ctx context.Context, conn *pgx.Conn, from span, rows int) (cut, error) {
	switch {
	case s.tiny(rows):
		return cut{Range: from.Range}, nil
	case s.key == nil:
		return s.nextPages(from.Range, rows), nil
	case s.tailFirst && len(from.High) == 0:
		return s.tail(ctx, conn, from.Range, rows)
	}
	if s.even && !from.dense {
		if chunk, ok := s.nextEven(from.Range, rows); ok {
			return chunk, nil
		}
	}
	return s.nextUneven(ctx, conn, from.Range, rows)
}

func (s *splitter) nextEven(r offsets.Range, rows int) (chunk cut, ok bool) {
	low, high := s.least, s.most
	if len(r.Low) > 0 {
		bound, err := strconv.ParseInt(r.Low[0], 10, 64)
		if err != nil {
			return chunk, false
		}
		low = max(low, bound)
	}
	if len(r.High) > 0 {
		bound, err := strconv.ParseInt(r.High[0], 10, 64)
		if err != nil || bound == math.MinInt64 {
			return chunk, false
		}
		high = min(high, bound-1)
	}
	chunk.Range = r
	if s.unique {
		chunk.limit = evenSlack * rows
	}
	step := int64(min(max(s.spread*float64(rows), 1), 1<<62))
	if low < high && uint64(step) <= distance(low, high) { //nolint:gosec // step is positive
		chunk.High = offsets.Bound{strconv.FormatInt(low+step, 10)}
	}
	return chunk, true
}

func (s *splitter) nextUneven(ctx context.Context, conn *pgx.Conn, r offsets.Range, rows int) (cut, error) {
	names := keyNames(s.key)
	condition := within(names, r)
	if !s.unique && len(r.Low) > 0 {
		// One value may fill many chunks, and the bound must still advance.
		condition += " AND " + compare(names, ">", r.Low)
	}
	bound, err := s.probe(ctx, conn, condition, "", rows)
	chunk := cut{Range: r}
	if bound != nil {
		chunk.High = bound
	}
	if s.unique {
		chunk.counted = rows
	}
	return chunk, err
}

func (s *splitter) tail(ctx context.Context, conn *pgx.Conn, r offsets.Range, rows int) (cut, error) {
	names, condition := keyNames(s.key), "true"
	if len(r.Low) > 0 {
		condition = compare(names, ">", r.Low)
	}
	bound, err := s.probe(ctx, conn, condition, " DESC", rows-1)
	if bound != nil {
		r.Low = bound
	}
	return cut{Range: r}, err
}

// probe returns the key that follows skip others, or nil.
func (s *splitter) probe(ctx context.Context, conn *pgx.Conn, condition, direction string, skip int) (offsets.Bound, error) {
	names := keyNames(s.key)
	order := joinWith(names, func(name string) string { return schema.QuoteIdentifier(name) + direction })
	return queryBound(ctx, conn, fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s OFFSET %d LIMIT 1",
		columnList(names), s.from, condition, order, skip))
}

// pageKey stands in for the key of a table that has none.
var pageKey = []string{"ctid"}

const pageBound = "(%d,0)"

// nextPages cuts by position in the file, which only holds for one snapshot.
// Under a partitioned table a chunk takes the same pages of every leaf.
func (s *splitter) nextPages(r offsets.Range, rows int) cut {
	var low int64
	if len(r.Low) > 0 {
		_, _ = fmt.Sscanf(r.Low[0], pageBound, &low) // written below
	}
	perPage := int64(maxRowsPerPage / 4)
	if s.rows > 0 {
		perPage = max(1, s.rows/max(s.pages, 1))
	}
	if high := low + max(1, int64(rows)/perPage); high < s.pages && s.tidRanges {
		r.High = offsets.Bound{fmt.Sprintf(pageBound, high)}
	}
	return cut{Range: r}
}

// queryBound returns a query's row as text, or nil if there is none.
func queryBound(ctx context.Context, conn *pgx.Conn, query string) (offsets.Bound, error) {
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, fmt.Errorf("find the end of a chunk: %w", result.Err)
	}
	var bound offsets.Bound
	for _, row := range result.Rows {
		for _, value := range row {
			bound = append(bound, string(value))
		}
	}
	return bound, nil
}

// adaptedRows returns the size of the next chunk, after one of the given rows
// took so long.
func adaptedRows(current, rows int, took, aim time.Duration) int {
	if rows < current/2 && took < aim {
		return current
	}
	fitting := int(float64(max(rows, 1)) * float64(aim) / float64(max(took, time.Millisecond)))
	return min(max(fitting, current/2, min(current, leastChunkRows)), 4*current)
}
