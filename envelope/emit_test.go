package envelope_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

type change = envelope.Change

func insert(texts ...string) change { return change{Op: envelope.Create, After: row(texts...)} }

func update(before, after schema.Row) change {
	return change{Op: envelope.Update, Before: before, After: after}
}

func keyOnly(c change) change { c.KeyOnly = true; return c }

func remove(texts ...string) change {
	return keyOnly(change{Op: envelope.Delete, Before: row(texts...)})
}

// story is a table's changes and what they are to give: records, then perhaps an error.
type story struct {
	settings []string
	columns  []string
	changes  []change
	want     []string
	wantErr  string
}

func (s story) run(t *testing.T) {
	told := &transcript{t: t}
	plan, err := envelope.NewBuilder(&configure(t, s.settings...).Records, told.sink).Plan(newTable(s.columns...))
	for i := 0; i < len(s.changes) && err == nil; i++ {
		err = plan.Emit(&s.changes[i])
	}
	if (err == nil) != (s.wantErr == "") || err != nil && !strings.Contains(err.Error(), s.wantErr) {
		t.Errorf("error is %v, want %q", err, s.wantErr)
	}
	if diff := cmp.Diff(s.want, told.lines); diff != "" {
		t.Error(diff)
	}
}

func TestEvents(t *testing.T) {
	columns := []string{"id int4 key", "name text notnull", "note text"}
	keyChange := keyOnly(update(row("1", null, null), row("2", "a", null)))
	for name, s := range map[string]story{
		"a delete has filler and a tombstone": {
			changes: []change{remove("1", null, null)},
			want:    []string{"{id:1} d {id:1,name:,note:null} null", "{id:1} -"},
		},
		"a key change is a delete and a create": {
			changes: []change{keyChange},
			want: []string{
				"{id:1} d {id:1,name:,note:null} null __debezium.newkey={id:2}",
				"{id:1} - __debezium.newkey={id:2}",
				"{id:2} c null {id:2,name:a,note:null} __debezium.oldkey={id:1}",
			},
		},
		"each part of a key change is skipped by its own op": {
			settings: []string{"skipped.operations=U, d"},
			changes:  []change{keyChange, update(nil, row("2", "b", null))},
			want:     []string{"{id:2} c null {id:2,name:a,note:null} __debezium.oldkey={id:1}"},
		},
		"an unchanged value comes from the old row, or else is the placeholder": {
			changes: []change{update(row("1", "long", null), row("1", unchanged, "x")), update(nil, row("1", unchanged, "y"))},
			want: []string{
				"{id:1} u {id:1,name:long,note:null} {id:1,name:long,note:x}",
				"{id:1} u null {id:1,name:__debezium_unavailable_value,note:y} __walfeed.unavailable=[name]",
			},
		},
		"a header names what was read again": {
			changes: []change{{Op: envelope.Update, After: row("1", "a", "b"), Reread: []int{1, 2}}, insert("2", "c", null)},
			want:    []string{"{id:1} u null {id:1,name:a,note:b} __walfeed.reread=[name,note]", "{id:2} c null {id:2,name:c,note:null}"},
		},
		"a null from before NOT NULL stays null": {
			changes: []change{insert("1", null, null), remove("1", null, null)},
			want:    []string{"{id:1} c null {id:1,name:null,note:null}", "{id:1} d {id:1,name:,note:null} null", "{id:1} -"},
		},
		"Debezium fills it in": {
			settings: []string{"defaults=debezium"},
			changes:  []change{insert("1", null, null), {Op: envelope.Truncate}},
			want:     []string{"{id:1} c null {id:1,name:,note:null}"},
		},
		"a truncate goes everywhere": {changes: []change{{Op: envelope.Truncate}}, want: []string{"- t null null everywhere"}},
		"only whole old rows show that nothing changed": {
			settings: []string{"skip.messages.without.change=true", "column.exclude.list=.*note"},
			changes:  []change{update(row("1", "a", "x"), row("1", "a", "y")), keyOnly(update(row("1", null, null), row("1", "", null)))},
			want:     []string{"{id:1} u {id:1,name:} {id:1,name:}"},
		},
		"a delete under a key that was not logged stops": {
			settings: []string{"message.key.columns=public.t:name"},
			changes:  []change{keyChange, remove("2", null, null)},
			want:     []string{"{name:a} u {id:1,name:,note:null} {id:2,name:a,note:null}"},
			wantErr:  `ALTER TABLE "public"."t" REPLICA IDENTITY FULL`,
		},
		"or is dropped on request": {
			settings: []string{"message.key.columns=public.t:note,id", "event.processing.failure.handling.mode=ignore"},
			changes:  []change{remove("2", null, null), insert("3", "a", "b")},
			want:     []string{"{note:b,id:3} c null {id:3,name:a,note:b}"},
		},
	} {
		s.columns = columns
		t.Run(name, s.run)
	}
}

func TestNullsInSeveralRequiredColumns(t *testing.T) {
	story{
		columns: []string{"a int4 notnull", "b int4 notnull"},
		changes: []change{insert(null, "1"), insert("1", null), insert(null, null)},
		want:    []string{"- c null {a:null,b:1}", "- c null {a:1,b:null}", "- c null {a:null,b:null}"},
	}.run(t)
}

func TestUnfitValues(t *testing.T) {
	columns, changes := []string{"id int4 key", "n numeric notnull"}, []change{insert("1", "NaN")}
	for name, s := range map[string]story{
		"stop by default": {wantErr: "column public.t.n"},
		"can be text":     {settings: []string{"column.as.text.list=public.t.n"}, want: []string{"{id:1} c null {id:1,n:NaN}"}},
		"can be null":     {settings: []string{"event.converting.failure.handling.mode=skip"}, want: []string{"{id:1} c null {id:1,n:null}"}},
		"but not in a key": {
			settings: []string{"event.converting.failure.handling.mode=skip", "message.key.columns=public.t:n"}, wantErr: "column.as.text.list",
		},
	} {
		s.columns, s.changes = columns, changes
		t.Run(name, s.run)
	}
}

func TestAnUnfitColumnIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	options := &configure(t, "defaults=debezium").Records
	options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	plan, err := envelope.NewBuilder(options, (&transcript{t: t}).sink).Plan(newTable("n numeric notnull"))
	check(t, err)
	for range 3 {
		check(t, plan.Emit(new(insert("NaN"))))
	}
	if strings.Count(log.String(), "public.t.n") != 1 {
		t.Errorf("log: %s", &log)
	}
}

func TestMasks(t *testing.T) {
	const digestOfSecret = "1590a9c2e6ee3fc96982de1ba80c6534" // printf ssecret | md5sum
	columns, changes := []string{"id text key", "pin int4", "name text"}, []change{insert("secret", "1234", "a😀b")}
	for name, s := range map[string]story{
		"any type is masked, whatever other rule names it": {
			settings: []string{"column.mask.with.3.chars=.*pin,.*name", "column.truncate.to.9.chars=.*name", "column.propagate.source.type=.*"},
			want:     []string{"{id:secret} c null {id:secret,pin:***,name:***}"},
		},
		"a hash covers the key": {
			settings: []string{"column.mask.hash.v2.MD5.with.salt.s=.*id", "column.include.list=.*id"},
			want:     []string{"{id:" + digestOfSecret + "} c null {id:" + digestOfSecret + "}"},
		},
		"a cut leaves the key and characters whole": {
			settings: []string{"column.truncate.to.2.chars=.*"},
			want:     []string{"{id:secret} c null {id:se,pin:1234,name:a}"},
		},
		"a masked key is refused":    {settings: []string{"column.mask.with.3.chars=.*id"}, wantErr: "message.key.columns"},
		"an excluded key is refused": {settings: []string{"column.exclude.list=.*id"}, wantErr: "message.key.columns"},
		"unless there is another": {
			settings: []string{"column.exclude.list=.*id,.*name", "message.key.columns=public.t:pin"},
			want:     []string{"{pin:1234} c null {pin:1234}"},
		},
	} {
		s.columns, s.changes = columns, changes
		t.Run(name, s.run)
	}
}

func TestAdjustedNamesMayNotCollide(t *testing.T) {
	story{
		settings: []string{"sanitize.field.names=true"}, columns: []string{"a-b text", "a.b text"},
		wantErr: `columns "a-b" and "a.b" would both be the field "a_b"`,
	}.run(t)
}

func TestAReplayedTransactionCountsOn(t *testing.T) {
	told := &transcript{t: t}
	builder := envelope.NewBuilder(&configure(t, "provide.transaction.metadata=true").Records, told.sink)
	plan, err := builder.Plan(newTable("id int4 key"))
	check(t, err)
	at := func(lsn uint64) envelope.Source { return envelope.Source{TxID: 7, LSN: lsn, Micros: 5000} }

	builder.SetReplaying(true)
	check(t, builder.Begin(new(at(10))))
	check(t, plan.Emit(&change{Op: envelope.Create, After: row("1"), Source: at(10)}))
	builder.SetReplaying(false)
	check(t, plan.Emit(&change{Op: envelope.Create, After: row("2"), Source: at(20)}))
	check(t, builder.Commit(new(at(30))))

	if diff := cmp.Diff([]string{
		"{id:2} c null {id:2} {id:7:20,total_order:2,data_collection_order:2}",
		"{id:7:30} {status:END,id:7:30,event_count:2,data_collections:[{data_collection:public.t,event_count:2}],ts_ms:5}",
	}, told.lines); diff != "" {
		t.Error(diff)
	}
}
