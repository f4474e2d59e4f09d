package envelope_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/walfeed/walfeed/envelope"
)

func TestUnavailableValuesAreNamed(t *testing.T) {
	columns := []string{"id int4 key", "name text", "n numeric notnull"}
	for name, s := range map[string]story{
		"whatever their type, also in a create": {
			changes: []change{insert("1", unchanged, unchanged)},
			want:    []string{"{id:1} c null {id:1,name:__debezium_unavailable_value,n:null} __walfeed.unavailable=[name,n]"},
		},
		"beside those that were read again, and only on the create of a key change": {
			settings: []string{"tombstones.on.delete=false", "decimal.handling.mode=double"},
			changes:  []change{{Op: envelope.Update, KeyOnly: true, Before: row("1", null, null), After: row("2", "a", unchanged), Reread: []int{1}}},
			want: []string{
				"{id:1} d {id:1,name:null,n:null} null __debezium.newkey={id:2}",
				"{id:2} c null {id:2,name:a,n:null} __debezium.oldkey={id:1} __walfeed.reread=[name] __walfeed.unavailable=[n]",
			},
		},
		"but not masked or excluded ones": {
			settings: []string{"column.mask.with.1.chars=.*name", "column.exclude.list=public.t.n"},
			changes:  []change{update(nil, row("1", unchanged, unchanged))},
			want:     []string{"{id:1} u null {id:1,name:*}"},
		},
		"and not as Debezium": {
			settings: []string{"defaults=debezium", "column.exclude.list=public.t.n"},
			changes:  []change{update(nil, row("1", unchanged, "1"))},
			want:     []string{"{id:1} u null {id:1,name:__debezium_unavailable_value}"},
		},
	} {
		s.columns = columns
		t.Run(name, s.run)
	}
}

// picky delivers to a transcript, but finds the first few records that it is offered too large.
type picky struct {
	*transcript
	refusals int
}

func (p *picky) Attempt(record *envelope.Record) (bool, error) {
	if p.refusals--; p.refusals >= 0 {
		return false, nil
	}
	return true, p.sink(record)
}

func (*picky) Release() {}

func (*picky) Reject(change *envelope.UnfitChange) error { return change.Err }

func TestRereadValuesGiveWayLargestFirst(t *testing.T) {
	const deleted = "{id:1} d {id:1,a:null,b:null} null {id:7:0,total_order:1,data_collection_order:1} __debezium.newkey={id:2}"
	const block = " {id:7:0,total_order:2,data_collection_order:2} __debezium.oldkey={id:1} "
	for refusals, created := range []string{
		"{id:2,a:short,b:longest}" + block + "__walfeed.reread=[a,b]",
		"{id:2,a:short,b:?}" + block + "__walfeed.reread=[a] __walfeed.unavailable=[b]",
		"{id:2,a:?,b:?}" + block + "__walfeed.unavailable=[a,b]",
	} {
		delivery := &picky{&transcript{t: t}, refusals}
		settings := configure(t, "provide.transaction.metadata=true", "tombstones.on.delete=false", "unavailable.value.placeholder=?")
		builder := envelope.NewBuilder(&settings.Records, delivery.sink)
		builder.SetDelivery(delivery)
		plan, err := builder.Plan(newTable("id int4 key", "a text", "b text"))
		check(t, err)
		check(t, plan.Emit(&change{
			Op: envelope.Update, KeyOnly: true, Before: row("1", null, null), After: row("2", "short", "longest"),
			Reread: []int{1, 2}, Source: envelope.Source{TxID: 7},
		}))
		if diff := cmp.Diff([]string{deleted, "{id:2} c null " + created}, delivery.lines); diff != "" {
			t.Error(diff)
		}
	}
}
