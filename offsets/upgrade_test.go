package offsets

import (
	"bytes"
	"os"
	"reflect"
	"testing"
)

// A build that wrote version 2 of the table list was killed in the middle of these copies. Never write the files again.
func TestCopiesOfAnEarlierBuildCarryOn(t *testing.T) {
	parts := func(text, collation uint32, textLow Bound, textRows int64, whole uint32, wholeLow string, wholeRows int64) []Part {
		return []Part{
			{Table: text, Key: []KeyColumn{{"k", 25, collation}, {"id", 23, 0}}, Left: []Range{{Low: textLow}}, Rows: textRows},
			{Table: whole, Key: []KeyColumn{{"id", 23, 0}}, Left: []Range{{Low: Bound{wholeLow}}}, Rows: wholeRows},
		}
	}
	for name, want := range map[string]Copy{
		"first_copy": {
			ID: "10cfbbf6-9822-4510-aaaf-2d917f9c7e06", Kind: CopyFirst, Pending: TableSet{16398, 16434, 16447, 16466},
			Parts: parts(16447, 16427, Bound{"19bc916108fc6938f52cb96f7e087941", "712"}, 333, 16434, "38", 37),
		},
		"added_tables": {
			ID: "13bce780-7315-442e-9841-90236455f750", Kind: CopyAdded, Pending: TableSet{16943, 16948, 16967},
			Parts: parts(16948, 16942, Bound{"19bc916108fc6938f52cb96f7e087941", "712"}, 333, 16943, "75", 74),
		},
		"backfill": {
			ID: "one", Kind: CopyBackfill, Pending: TableSet{16882, 16887}, Filters: []Filter{{TableSet{16887}, "id > 0"}},
			Parts: parts(16887, 16881, Bound{"1d49780520898fe37f0cd6b41c5311bf", "2735"}, 370, 16882, "112", 111),
		},
	} {
		t.Run(name, func(t *testing.T) {
			value, err := os.ReadFile("testdata/earlier_build/" + name + ".json")
			if err != nil {
				t.Fatal(err)
			}
			offset, err := Unmarshal(value)
			if err != nil {
				t.Fatal(err)
			}
			want.Opened = want.Pending
			if offset.CopyAbandoned || offset.Inherited || !reflect.DeepEqual(offset.Copy.Copies, []Copy{want}) {
				t.Errorf("got %+v with %+v, want %+v", offset, offset.Copy.Copies, want)
			}
			if again, err := offset.Marshal(); err != nil || !bytes.Equal(again, bytes.TrimSpace(value)) {
				t.Errorf("it is stored again as %s, %v", again, err)
			}
		})
	}
}
