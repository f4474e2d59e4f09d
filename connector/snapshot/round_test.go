package snapshot

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// keyLane hands the keys of its rows to flushed.
type keyLane struct {
	*envelope.Builder
	keys    []string
	flushed func(keys []string)
}

func (l *keyLane) Flush() error {
	l.flushed(l.keys)
	l.keys = nil
	return nil
}

func (*keyLane) Close() {}

// roundOver prepares a round over table t, whose one column is a text key. Its lanes call onRow for each row.
func roundOver(t *testing.T, db *rig.Database, onRow func(), flushed func(keys []string)) *Round {
	t.Helper()
	view, err := OpenView(t.Context(), db.Connect(t), "")
	rig.Check(t, err)
	oid := rig.Scalar[uint32](t, db, "SELECT 't'::regclass::oid")
	spec := Spec{Hidden: func(string) bool { return false }, Shape: &schema.Table{
		OID: oid, ID: schema.TableID{Schema: "public", Name: "t"}, Key: []int{0},
		Columns: []schema.Column{{Name: "id", Type: &schema.ColumnType{OID: 25, Name: "text", Kind: schema.KindBase}, Modifier: -1, NotNull: true}},
	}}
	round := &Round{
		Settings: &config.Snapshot{Readers: 2, FetchSize: 1024, TableGroup: 2}, ChunkSize: 10_000, Log: slog.New(slog.DiscardHandler),
		Pool: &Pool{Dial: func(ctx context.Context) (*pgx.Conn, error) { return pgx.Connect(ctx, db.URL()) }},
		View: view, Tables: []*Table{{OID: oid, Spec: spec}}, Fresh: true,
		Describe:   func([]uint32) (map[uint32]*Spec, error) { return map[uint32]*Spec{oid: &spec}, nil },
		Checkpoint: func(bool) error { return nil },
	}
	t.Cleanup(round.Pool.Close)
	round.NewLane = func() Lane {
		lane := &keyLane{flushed: flushed}
		lane.Builder = envelope.NewBuilder(&envelope.Options{}, func(record *envelope.Record) error {
			lane.keys = append(lane.keys, string(record.Key.Items()[0].Bytes()))
			onRow()
			return nil
		})
		return lane
	}
	return round
}

func TestACheckpointInsideChunksHoldsWhatWasFlushed(t *testing.T) {
	const rows = 40_000
	db := rig.SharedPostgres(t).NewDatabase(t,
		fmt.Sprintf("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT md5(n::text) || E'\\t''' FROM generate_series(1, %d) n; ANALYZE t", rows))
	var mu sync.Mutex
	var flushed []string
	random, wake := rand.New(rand.NewPCG(1, 2)), make(chan struct{}, 1)
	round := roundOver(t, db, func() {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(1500) == 0 {
			raise(wake)
		}
	}, func(keys []string) {
		mu.Lock()
		defer mu.Unlock()
		flushed = append(flushed, keys...)
	})

	inside := 0
	round.Wake, round.Checkpoint = wake, func(bool) error {
		table := round.Tables[0]
		part, partly := table.Part()
		left := []string{fmt.Sprint(!partly && !table.Done())}
		for _, r := range part.Left {
			left = append(left, "("+within([]string{"id"}, r)+")")
		}
		copied := rig.Column[string](t, db, "SELECT id FROM t WHERE NOT ("+strings.Join(left, " OR ")+")")
		mu.Lock()
		defer mu.Unlock()
		slices.Sort(copied)
		if slices.Sort(flushed); !slices.Equal(flushed, copied) || table.Rows() != int64(len(copied)) {
			t.Errorf("%d rows were flushed and %d counted, but the ranges hold %d", len(flushed), table.Rows(), len(copied))
		}
		if len(copied)%round.ChunkSize != 0 {
			inside++
		}
		return nil
	}
	rig.Check(t, round.Run(t.Context()))
	if len(flushed) != rows || inside == 0 {
		t.Errorf("%d rows were flushed, with %d checkpoints inside a chunk", len(flushed), inside)
	}
}

func TestATableWhoseTypeChangedSinceItsDescriptionWaits(t *testing.T) {
	db := rig.SharedPostgres(t).NewDatabase(t, "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a')")
	round := roundOver(t, db, func() { t.Error("a row was read") }, func([]string) {})
	db.Exec(t, "ALTER TABLE t ALTER id TYPE varchar") // which rewrites nothing
	rig.Check(t, round.Run(t.Context()))
	if round.Tables[0].Done() {
		t.Error("the table counts as copied")
	}
}
