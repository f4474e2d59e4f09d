package pgoutput

import (
	"testing"

	"github.com/walfeed/walfeed/connector/wal"
)

func TestATypeMessageNamesAColumnsType(t *testing.T) {
	var decoder Decoder
	var event wal.Event
	for _, message := range []string{"59 00004005 00 696e743400", "52 00004001 7300 7400 64 0001 01 696400 00004005 ffffffff"} {
		if err := decoder.Decode(unhex(t, message), &event); err != nil {
			t.Fatal(err)
		}
	}
	if got := event.Relation.Columns[0].Type.Name; got != "pg_catalog.int4" {
		t.Errorf("the type's name is %q", got)
	}
}
