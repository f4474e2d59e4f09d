package transform_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform"
)

const (
	unwrap      = "ExtractNewRecordState"
	rewrite     = unwrap + " | delete.tombstone.handling.mode=rewrite"
	regexRouter = `RegexRouter | regex=p\.public\.(.*) | replacement=$1`
	kafkaFilter = "org.apache.kafka.connect.transforms.Filter"
	groovy      = "io.debezium.transforms.Filter | language=jsr223.groovy | condition="
)

func TestNullStaysNullUnlessAskedFor(t *testing.T) {
	for _, last := range []string{
		"ReplaceField$Value | exclude=payload", "InsertField$Value | static.field=a | static.value=b", "Cast$Value | spec=id:string",
		"MaskField$Value | fields=id", "SetSchemaMetadata$Value | schema.version=2", "ExtractField$Value | field=kind", "ValueToKey | fields=kind",
		"HeaderFrom$Value | fields=kind | headers=h | operation=copy", "TimestampConverter$Value | field=none | target.type=unix",
	} {
		for option, wants := range map[string][2]bool{"": {false, true}, "true": {true, true}, "false": {false, false}} {
			for i, settings := range []transform.Settings{{}, {ReplaceNull: true}} {
				f := newFeed(t, properties(t, unwrap, last+" | replace.null.with.default="+option), settings, nil)
				if err := f.insert("", ""); err != nil || strings.Contains(f.lines[0], "usual") != wants[i] {
					t.Errorf("%s with %q under %+v gave %v, %v", last, option, settings, f.lines, err)
				}
			}
		}
	}
	through(t, rewrite, "Flatten$Value").expect(t, change(envelope.Create, "", ""), "p.public.t {id=1} {id=1,__deleted=false}")
}

func TestTruncateThatCannotBeToldStopsTheConnector(t *testing.T) {
	for _, last := range []string{unwrap, router, "ExtractField$Value | field=after", "MaskField$Key | fields=id", groovy + "value.op != 't'", groovy + "value.after.id > 0"} {
		err := through(t, regexRouter, last).plan.Emit(change(envelope.Truncate, "", ""))
		if _, skippable := errors.AsType[*transform.RecordError](err); skippable || err == nil || !strings.Contains(err.Error(), "skipped.operations=t") {
			t.Errorf("%s: %v", last, err)
		}
	}
}

func TestTruncatePassesRoutersToEveryPartition(t *testing.T) {
	var partitions []int32
	keys := properties(t, regexRouter, "ByLogicalTableRouter | topic.regex=t | topic.replacement=u", "Flatten$Key",
		"PartitionRouting | partition.payload.fields=source.table | partition.topic.num=4")
	f := newFeed(t, keys, transform.Settings{}, func(r *envelope.Record) error { partitions = append(partitions, r.Partition); return nil })
	if err := f.plan.Emit(change(envelope.Truncate, "", "")); err != nil || !slices.Equal(partitions, []int32{envelope.EveryPartition}) {
		t.Error(partitions, err)
	}
}

func TestTruncateOfADroppedTopicIsDropped(t *testing.T) {
	keys := properties(t, kafkaFilter+" | predicate=p")
	maps.Copy(keys, map[string]string{
		"predicates": "p", "predicates.p.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches", "predicates.p.pattern": ".*",
	})
	newFeed(t, keys, transform.Settings{}, nil).expect(t, change(envelope.Truncate, "", ""))
}

func TestFailuresNameTheCauseAndNoValue(t *testing.T) {
	for last, want := range map[string]string{
		"Cast$Value | spec=payload:int32":                                           `field "payload": the text is not a number of type int32`,
		"TimestampConverter$Value | field=payload | target.type=unix | format=yyyy": `does not match the pattern "yyyy"`,
		"TimestampConverter$Value | field=id | target.type=unix":                    "int32 is not a timestamp",
		"ExtractField$Value | field=nope":                                           `no field "nope" among id, kind, payload`,
		"ReplaceField$Value | renames=kind:id":                                      `two fields named "id"`,
		"MaskField$Value | fields=id | replacement=x":                               `"x" is not a number`,
		"TimestampRouter":                            "no timestamp",
		"ExtractTopic$Header | field=h":              "skip.missing.or.null",
		groovy + "value.payload > 1":                 "a string cannot be compared with a number",
		groovy + "value.payload":                     "neither true nor false",
		groovy + "value.payload.substring(99) == ''": "substring cannot be called",
	} {
		err := through(t, unwrap, last).insert("secret", "secret")
		failure, ok := errors.AsType[*transform.RecordError](err)
		if !ok || failure.Transform != "t1" || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "table public.t") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", last, err)
		}
	}
}

func TestChainGoesOnAfterAFailure(t *testing.T) {
	f := through(t, unwrap, "Cast$Value | spec=payload:int8")
	if f.insert("a", "128") == nil {
		t.Error("128 was taken for an int8")
	}
	f.expect(t, change(envelope.Create, "a", "-128"), "p.public.t {id=1} {id=1,kind=a,payload=-128}")
}

func TestErrorOfTheSinkComesBackAsItIs(t *testing.T) {
	full := errors.New("full")
	err := newFeed(t, properties(t, unwrap), transform.Settings{}, func(*envelope.Record) error { return full }).insert("a", "b")
	if _, skippable := errors.AsType[*transform.RecordError](err); skippable || !errors.Is(err, full) {
		t.Error(err)
	}
}

var steadyChains = map[string][]string{
	"none":              nil,
	"unwrap and router": {unwrap, regexRouter},
	"added fields":      {rewrite + " | add.fields=op,table,lsn,source.ts_ms | add.headers=db", regexRouter},
	"fields": {
		rewrite, "ValueToKey | fields=id", "ExtractField$Key | field=id", "Cast$Value | spec=id:string", "MaskField$Value | fields=kind", "Flatten$Value",
		"HeaderFrom$Value | fields=kind | headers=h | operation=move", "ExtractTopic$Value | field=id",
	},
	"dropped fields": {"ExtractChangedRecordState | header.unchanged.name=u", unwrap + " | drop.fields.header.name=u"},
	"outbox":         {router + " | table.expand.json.payload=true | table.fields.additional.placement=kind:envelope", "TimestampRouter"},
}

const samplePayload = `{"id": 12, "total": 10.5, "lines": [{"sku": "a\n", "n": 1}, {"sku": "b", "n": 2}]}`

func discard(*envelope.Record) error { return nil }

func TestRowsDoNotAllocate(t *testing.T) {
	for name, transforms := range steadyChains {
		f, c := newFeed(t, properties(t, transforms...), transform.Settings{}, discard), change(envelope.Create, "a", samplePayload)
		emit := func() {
			if err := f.plan.Emit(c); err != nil {
				t.Fatal(err)
			}
		}
		for range 5 {
			emit()
		}
		if allocations := testing.AllocsPerRun(100, emit); allocations != 0 {
			t.Errorf("%s: a row allocates %v times", name, allocations)
		}
	}
}

func BenchmarkChains(b *testing.B) {
	chains := maps.Clone(steadyChains)
	chains["condition"] = []string{groovy + "value.op == 'c' && value.after.id < 2"}
	for name, transforms := range chains {
		b.Run(name, func(b *testing.B) {
			f, c := newFeed(b, properties(b, transforms...), transform.Settings{}, discard), change(envelope.Create, "a", samplePayload)
			b.ReportAllocs()
			for b.Loop() {
				if err := f.plan.Emit(c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestMemoryIsBoundedThoughEveryRowHasItsOwnTopicAndSchema(t *testing.T) {
	f := newFeed(t, properties(t, router+" | table.expand.json.payload=true", "InsertField$Value | topic.field=topic"), transform.Settings{}, discard)
	var peaks [2]uint64
	for i := range 140_000 {
		if err := f.insert(fmt.Sprint(i), fmt.Sprintf(`{"f%d": 1}`, i)); err != nil {
			t.Fatal(err)
		}
		if i%10_000 == 0 {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			peaks[i/70_000] = max(peaks[i/70_000], memory.HeapAlloc)
		}
	}
	if peaks[1] > peaks[0]*3/2 {
		t.Errorf("the heap grew from %d to %d bytes", peaks[0], peaks[1])
	}
}

// A cached step must give what a fresh one gives, and whatever a chain makes must fit its Shape.
func TestRandomChainsRememberNothingOfEarlierRecords(t *testing.T) {
	pool := []string{
		unwrap, regexRouter, rewrite + " | add.fields=op,before | add.headers=op | route.by.field=kind", router + " | table.expand.json.payload=true",
		"ExtractChangedRecordState | header.unchanged.name=u", unwrap + " | drop.fields.header.name=u | drop.fields.from.key=true",
		"HeaderToValue | headers=u,id | fields=after.u,x.y.id | operation=move", "TimezoneConverter | converted.timezone=+01:00",
		"ToLogicalTopicRouter | topic.regex=.* | topic.replacement=all", "Flatten$Value", "HoistField$Value | field=kind", "HoistField$Key | field=id",
		"ExtractField$Value | field=kind", "ValueToKey | fields=kind", "Cast$Key | spec=id:string", "Cast$Value | spec=string", "DropHeaders | headers=u",
		"MaskField$Value | fields=kind", "SetSchemaMetadata$Value | schema.name=x.Envelope", "HeaderFrom$Key | fields=id | headers=u | operation=move",
		"PartitionRouting | partition.payload.fields=change.kind | partition.topic.num=5", "ExtractTopic$Value | field=kind | skip.missing.or.null=true",
	}
	random := rand.New(rand.NewPCG(8, 8))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	records := 0
	for range 500 {
		// The event's clock differs between two builders.
		transforms := []string{"ReplaceField$Value | exclude=ts_us,ts_ns", "MaskField$Value | fields=ts_ms | predicate=gone | negate=true", pick(pool...), pick(pool...), pick(pool...)}
		keys := properties(t, transforms...)
		keys["predicates"], keys["predicates.gone.type"] = "gone", "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone"
		used := newFeed(t, keys, transform.Settings{}, nil)
		for range 8 {
			c := change(envelope.Op("cudt"[random.IntN(4)]), pick("", "a", "b"), pick("", "x", `{"kind": "k"}`, `{"id": [1]}`))
			fresh := newFeed(t, keys, transform.Settings{}, nil)
			used.lines = nil
			usedErr, freshErr := used.plan.Emit(c), fresh.plan.Emit(c)
			if got, want := fmt.Sprint(usedErr, used.lines), fmt.Sprint(freshErr, fresh.lines); got != want {
				t.Fatalf("%q\nused:  %s\nfresh: %s", transforms[2:], got, want)
			}
			records += len(used.lines)
		}
	}
	if records < 1000 {
		t.Errorf("only %d records came through", records)
	}
}

func TestAChainSaysWhatItMayHide(t *testing.T) {
	for transforms, want := range map[string][2]bool{
		regexRouter: {false, false}, "ValueToKey | fields=kind": {true, false}, router: {true, false},
		"MaskField$Key | fields=id": {true, true}, "ReplaceField$Value | exclude=kind": {false, true},
	} {
		keys := properties(t, transforms)
		keys["transforms.unlisted.type"] = "org.apache.kafka.connect.transforms.MaskField$Key"
		chain, report := transform.Parse(keys, transform.Settings{})
		if got := [2]bool{chain.ChangesKeys(), chain.HidesFields()}; chain == nil || got != want {
			t.Errorf("%s: ChangesKeys and HidesFields are %v, with %v", transforms, got, report.Faults)
		}
	}
}
