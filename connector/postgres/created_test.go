package postgres

import (
	"os"
	"testing"

	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

func TestTablesInAnEarlierBuildsOffsetAreNotNew(t *testing.T) {
	value, err := os.ReadFile("../../offsets/testdata/earlier_build/first_copy.json")
	if err != nil {
		t.Fatal(err)
	}
	offset, err := offsets.Unmarshal(value)
	if err != nil {
		t.Fatal(err)
	}
	m, err := parseMark(offset.Publication)
	if err != nil {
		t.Fatal(err)
	}
	for _, oid := range offset.Copy.Copies[0].Pending {
		if _, captured := m.current(oid); !captured || m.isNew(oid) {
			t.Errorf("table %d is not known as captured", oid)
		}
	}
	parent := m.tables[16447]
	equal(t, "name", parent.id, schema.TableID{Schema: "public", Name: "p"})
	equal(t, "key", parent.key, []string{"k", "id"})
	equal(t, "its masked column is known", isKnown(parent.hidden, 4, "public.p.ssn"), true)
}
