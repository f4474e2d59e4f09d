package connector

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

type pair struct{ ID, V int }

func (p pair) row() schema.Row {
	return schema.Row{{Text: []byte(strconv.Itoa(p.ID)), Presence: schema.Present}, {Text: []byte(strconv.Itoa(p.V)), Presence: schema.Present}}
}

// pairs is a table keyed by ID, which also answers re-reads.
type pairs map[int]int

func (p pairs) Read(_ context.Context, request *postgres.RereadRequest) ([]postgres.RereadRow, error) {
	id, err := strconv.Atoi(string(request.Rows[0].After[0].Text))
	if _, exists := p[id]; exists {
		return []postgres.RereadRow{{}}, err
	}
	return []postgres.RereadRow{{Missing: postgres.ErrRowGone}}, err
}

func (pairs) ReportUnavailable(schema.TableID, error) {}
func (pairs) ReportWithheld(schema.TableID, error)    {}

// duplicatingTransaction makes random changes among few keys and values, and then deletes rows until the keys are unique.
func duplicatingTransaction(random *rand.Rand) (before, after pairs, events []wal.Event) {
	anyPair := func() pair { return pair{random.IntN(5), random.IntN(3)} }
	before, after = pairs{}, pairs{}
	var rows []pair
	for id := range 5 {
		if random.IntN(3) > 0 {
			before[id], rows = id%3, append(rows, pair{id, id % 3})
		}
	}
	for range random.IntN(12) {
		next := anyPair()
		if len(rows) == 0 || random.IntN(4) == 0 {
			rows, events = append(rows, next), append(events, wal.Event{Kind: wal.Insert, After: next.row()})
			continue
		}
		at := random.IntN(len(rows))
		if random.IntN(4) == 0 {
			events, rows = append(events, wal.Event{Kind: wal.Delete, Before: rows[at].row()}), slices.Delete(rows, at, at+1)
			continue
		}
		if random.IntN(2) == 0 {
			next.ID = rows[at].ID
		}
		events, rows[at] = append(events, wal.Event{Kind: wal.Update, Before: rows[at].row(), After: next.row()}), next
	}
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	for _, row := range rows {
		if _, taken := after[row.ID]; taken {
			events = append(events, wal.Event{Kind: wal.Delete, Before: row.row()})
		} else {
			after[row.ID] = row.V
		}
	}
	return before, after, events
}

// stopAfter is a gate that withholds all but a transaction's first changes, as a stop after a split does.
type stopAfter uint64

func (stopAfter) concerns(*schema.Table) bool { return true }

func (s stopAfter) judge(_ context.Context, steps []step) error {
	for i := range steps {
		if steps[i].table != nil && steps[i].number > uint64(s) {
			steps[i].kind = wal.Nothing
		}
	}
	return nil
}

type upsert struct {
	ID    int
	After *pair
	LSN   uint64
}

// publishDeferrable sends one transaction through a new follower.
func (w *wire) publishDeferrable(events []wal.Event, after pairs, split offsets.Split, gate gate) (records []upsert, changes uint64) {
	f := &follower{session: w.follower.session, lane: w.follower.lane, rereader: after, gate: gate, position: offsets.Position{Split: split}}
	f.session.stopping = w.Context()
	f.lane.batch.Reset()
	integer := &schema.ColumnType{OID: pgtype.Int4OID, Name: "int4", Kind: schema.KindBase}
	table := &schema.Table{OID: 1, ID: schema.TableID{Schema: "public", Name: "pairs"}, Key: []int{0}, Identity: schema.IdentityFull, Columns: []schema.Column{
		{Name: "id", Type: integer, Modifier: -1, InIdentity: true}, {Name: "v", Type: integer, Modifier: -1, InIdentity: true},
	}}
	w.must(f.learn(table, postgres.Relation{Captured: true, Table: table}))
	f.tables.byOID[1].defersRows = true
	for i, event := range slices.Concat([]wal.Event{{Kind: wal.Begin, TxID: 7}}, events, []wal.Event{{Kind: wal.Commit}}) {
		event.Table, event.LSN = 1, uint64(100*(i+1))
		w.must(f.receive(w.Context(), &event))
	}
	w.must(f.settle(w.Context()))
	for _, record := range f.lane.batch.Records() {
		if record.Value == nil {
			continue
		}
		var key pair
		var value struct {
			After  *pair
			Source struct{ LSN uint64 }
		}
		w.must(json.Unmarshal(record.Key, &key))
		w.must(json.Unmarshal(record.Value, &value))
		records = append(records, upsert{key.ID, value.After, value.Source.LSN})
	}
	return records, f.changes
}

func TestAConsumerEndsWithTheTableThoughKeysWereDuplicated(t *testing.T) {
	w := newWire(t, offsets.Position{}, nil)
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		before, after, events := duplicatingTransaction(random)
		records, changes := w.publishDeferrable(events, after, offsets.Split{}, nil)
		byLSN := slices.SortedStableFunc(slices.Values(records), func(a, b upsert) int { return int(a.LSN) - int(b.LSN) })
		for order, records := range map[string][]upsert{"offset": records, "source.lsn": byLSN} {
			consumer := maps.Clone(before)
			for _, record := range records {
				if delete(consumer, record.ID); record.After != nil {
					consumer[record.ID] = record.After.V
				}
			}
			if !maps.Equal(consumer, after) {
				t.Fatalf("seed %d: in the order of %s, the consumer has %v and the table %v", seed, order, consumer, after)
			}
		}
		split := random.Uint64N(changes + 1)
		first, _ := w.publishDeferrable(events, after, offsets.Split{}, stopAfter(split))
		rest, _ := w.publishDeferrable(events, after, offsets.Split{TxID: 7, Changes: split}, nil)
		if diff := cmp.Diff(records, append(first, rest...)); diff != "" {
			t.Fatalf("seed %d: a restart after %d of %d changes alters the records (-whole +split):\n%s", seed, split, changes, diff)
		}
	}
}

func FuzzChangeLog(f *testing.F) {
	f.Add([]byte("text"), uint16(1), uint64(7))
	f.Add([]byte{}, uint16(3), uint64(1<<63))
	f.Add(make([]byte, maxLogMemory/100), uint16(250), uint64(0))
	f.Fuzz(func(t *testing.T, text []byte, count uint16, lsn uint64) {
		change := func(i int) *loggedChange {
			c := &loggedChange{row: uint32(i), kind: wal.Update, keyOnly: i%2 == 0, lsn: lsn, after: schema.Row{
				{Text: append([]byte{}, text...), Presence: schema.Present}, {}, {Presence: schema.Unchanged},
			}}
			if i%3 == 0 {
				c.before = pair{i, i}.row()
			}
			return c
		}
		var log changeLog
		defer log.close()
		want := int(count % 256)
		for i := range want {
			if err := log.add(change(i)); err != nil {
				t.Fatal(err)
			}
		}
		read := 0
		if err := log.each(func(c *loggedChange) error {
			if diff := cmp.Diff(change(read), c, cmp.AllowUnexported(loggedChange{})); diff != "" {
				return fmt.Errorf("change %d (-want +got):\n%s", read, diff)
			}
			read++
			return nil
		}); err != nil || read != want {
			t.Fatalf("read %d of %d changes: %v", read, want, err)
		}
	})
}
