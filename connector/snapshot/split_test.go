package snapshot

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/walfeed/walfeed/offsets"
)

func TestEvenChunksTileAnyRangeOfIntegers(t *testing.T) {
	for _, c := range []struct{ least, most, rows int64 }{
		{1, 1000, 1000}, {-500, 500, 100}, {7, 7, 1}, {1, 50, 1000},
		{math.MaxInt64 - 999, math.MaxInt64, 1000}, {math.MinInt64, math.MinInt64 + 999, 1000}, {math.MinInt64, math.MaxInt64, 1000},
	} {
		s := &splitter{layout: &layout{unique: true}, least: c.least, most: c.most, spread: (float64(distance(c.least, c.most)) + 1) / float64(c.rows)}
		var rest offsets.Range
		chunks, previous := int64(1), c.least
		for ; ; chunks++ {
			chunk, ok := s.nextEven(rest, 100)
			if !ok || !slices.Equal(chunk.Low, rest.Low) || chunk.limit == 0 {
				t.Fatalf("%+v: cut %+v from %+v", c, chunk, rest)
			}
			if chunk.High == nil {
				break
			}
			high, _ := strconv.ParseInt(chunk.High[0], 10, 64)
			if high <= previous || high > c.most {
				t.Fatalf("%+v: bound %d follows %d", c, high, previous)
			}
			rest.Low, previous = chunk.High, high
		}
		if want := (c.rows + 99) / 100; chunks < want || chunks > want+1 {
			t.Errorf("%+v: %d chunks, want about %d", c, chunks, want)
		}
	}
}

func TestPartHoldsJustTheUnfinishedRanges(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	const chunks = 8
	bound := func(n int) offsets.Bound {
		if n%chunks == 0 {
			return nil
		}
		return offsets.Bound{strconv.Itoa(n)}
	}
	for range 50 {
		table := &Table{key: []offsets.KeyColumn{{Name: "id"}}, left: []*span{{}}}
		q := newQueue([]*Table{table}, 0)
		w := q.tables[0]
		var taken []*span
		for n := range chunks {
			taken = append(taken, q.claim(w, w.free(), offsets.Range{Low: bound(n), High: bound(n + 1)}))
		}
		if _, partly := table.Part(); partly {
			t.Fatal("chunks that are only taken count as copied")
		}
		finished := make([]bool, chunks)
		for _, n := range random.Perm(chunks) {
			q.complete(w, taken[n], nil)
			finished[n] = true
			var want []offsets.Range
			for i := range chunks {
				if !finished[i] && (i == 0 || finished[i-1]) {
					want = append(want, offsets.Range{Low: bound(i)})
				}
				if !finished[i] {
					want[len(want)-1].High = bound(i + 1)
				}
			}
			if part, _ := table.Part(); !reflect.DeepEqual(part.Left, want) || table.Done() != (want == nil) {
				t.Fatalf("finished %v: left %v, want %v", finished, part.Left, want)
			}
		}
	}
}

func TestChunksFollowTheSpeedOfReading(t *testing.T) {
	for _, c := range []struct {
		current, rows int
		took          time.Duration
		want          int
	}{
		{8000, 8000, time.Millisecond, 32000},
		{8000, 8000, time.Minute, 4000},
		{8000, 10, time.Millisecond, 8000},
		{leastChunkRows, leastChunkRows, time.Minute, leastChunkRows},
		{3, 3, time.Minute, 3},
	} {
		if got := adaptedRows(c.current, c.rows, c.took, chunkTime); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
