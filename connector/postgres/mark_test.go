package postgres

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/walfeed/walfeed/schema"
)

func randomMark(random *rand.Rand) *mark {
	m := &mark{publication: random.Uint32(), lists: random.Uint32(), newestTable: random.Uint32(), tables: map[uint32]markedTable{}}
	for range random.IntN(20) {
		m.tables[random.Uint32()] = markedTable{
			parent: random.Uint32(), entry: random.Uint32(), lastColumn: int16(random.IntN(1601)), former: random.IntN(2) == 0,
			id:     []schema.TableID{{}, {Schema: "a.b", Name: "表"}}[random.IntN(2)],
			key:    [][]string{nil, {"id"}, {"a,b", `q"t`}}[random.IntN(3)],
			hidden: [][]hiddenColumn{nil, {{3, "public.t.ssn", true}, {1600, "a.b.表", false}}}[random.IntN(2)],
		}
	}
	if random.IntN(4) > 0 {
		m.terms = &publicationTerms{own: random.IntN(2) == 0, version: random.Uint32(), sent: inserts | truncates, tolerated: deletes,
			entries: map[uint32]entryTerms{random.Uint32(): {random.Uint32(), 0}, random.Uint32(): {0, random.Uint32()}}}
	}
	return m
}

func TestMarkSurvivesItsStoredForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		m := randomMark(random)
		if read, err := parseMark(m.String()); err != nil || !reflect.DeepEqual(read, m) {
			t.Fatalf("%#v came back as %#v, %v", m, read, err)
		}
	}
	for _, stored := range []string{"4:AAAA", "1:", "1:!", randomMark(random).String()[:12]} {
		if _, err := parseMark(stored); err == nil {
			t.Errorf("%q was accepted", stored)
		}
	}
}

func TestMarkOfVersionOneOpensWhole(t *testing.T) {
	want := &mark{publication: 16400, lists: 7, newestTable: 16500, tables: map[uint32]markedTable{
		16410: {id: schema.TableID{Schema: "public", Name: "m"}, lastColumn: 2, key: []string{"a", "b"}},
		16420: {parent: 16410, entry: 16401},
		16430: {entry: 16402, lastColumn: 5, former: true},
	}}
	if read, err := parseMark("1:WtDAxPeikWlLAxMDAwtPQWlSTmYyUy5bIkOSyKIGiDADgwjT5gYmbgYGBkAAAAD//w"); err != nil || !reflect.DeepEqual(read, want) {
		t.Fatalf("it came back as %#v, %v", read, err)
	}
}

func FuzzMark(f *testing.F) {
	f.Add(randomMark(rand.New(rand.NewPCG(3, 4))).String())
	f.Fuzz(func(t *testing.T, stored string) {
		if m, err := parseMark(stored); err == nil {
			if again, err := parseMark(m.String()); err != nil || !reflect.DeepEqual(again, m) {
				t.Fatalf("%#v came back as %#v, %v", m, again, err)
			}
		}
	})
}

func TestSnapshotSeesAcrossWraparound(t *testing.T) {
	snapshot := Snapshot{next: 10, running: []uint32{1<<32 - 2, 5}}
	for xid, want := range map[uint32]bool{1<<32 - 3: true, 1<<32 - 2: false, 4: true, 5: false, 10: false, 11: false} {
		equal(t, oidText(xid), snapshot.Sees(xid), want)
	}
}
