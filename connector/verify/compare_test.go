package verify

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"testing"
)

// A model consumer and a model table drift apart at random. The outcome must not depend on how
// often the buckets are split.
func TestComparisonAgainstModel(t *testing.T) {
	for _, bucketLimit := range []int64{1 << 30, 2000, 0} {
		random, seed := rand.New(rand.NewPCG(1, 2)), maphash.MakeSeed()
		rows, events := &spill{seed: seed}, &spill{seed: seed}
		c := comparison{topics: make([]Topic, 1), names: &names{}, truncates: newTruncates(), finishedReads: []bool{true}, bucketLimit: bucketLimit, listLimit: 3}
		column := c.names.id("value")
		add := func(to *spill, key int, kind kind, hash uint64) {
			if err := to.add(&entry{Key: fmt.Sprint(key), Kind: kind, Cells: []cell{{column, hash}}}); err != nil {
				t.Fatal(err)
			}
		}
		const keys = 400
		held, closed := map[int]uint64{}, map[int]bool{}
		for range 10 * keys {
			key, value := random.IntN(keys), 2+random.Uint64N(2)
			switch dice := random.IntN(20); {
			case dice == 0:
				closed[key] = true
				add(events, key, later, value)
			case dice < 5:
				if add(events, key, deleted, 0); !closed[key] {
					delete(held, key)
				}
			case dice < 8 && held[key] != 0:
				add(events, key, present, unchangedHash)
			default:
				if add(events, key, present, value); !closed[key] {
					held[key] = value
				}
			}
		}
		var missing, extra, differing int64
		for key := range keys {
			inTable, value := random.IntN(4) > 0, 2+random.Uint64N(2)
			if inTable {
				add(rows, key, present, value)
			}
			switch {
			case inTable && held[key] == 0:
				missing++
			case inTable && held[key] != value:
				differing++
			case !inTable && held[key] != 0:
				extra++
			}
		}
		if err := c.spills(rows, events, 0); err != nil {
			t.Fatal(err)
		}
		rows.close()
		events.close()
		if got := c.topics[0]; got.Missing.Count != missing || got.Extra.Count != extra || got.Differing.Count != differing || len(got.Extra.Keys) != 3 {
			t.Errorf("limit %d: got %+v, want %d missing, %d extra, %d differing", bucketLimit, got, missing, extra, differing)
		}
	}
}
