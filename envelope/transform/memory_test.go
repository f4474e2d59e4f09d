package transform_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/transform"
	"github.com/walfeed/walfeed/schema"
)

const expandingRouter = router + " | table.expand.json.payload=true"

func memoryStats() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

// joined returns count items, each made from its number.
func joined(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestCachesAreBoundedInBytes(t *testing.T) {
	const script = "debezium.transforms.Filter | language=jsr223.groovy | condition=topic =~ /outbox/"
	members := joined(50, `"@-%d":1`)
	for name, c := range map[string]struct {
		transforms    []string
		kind, payload string // in which @ stands for the row's number
	}{
		"keys that are ids": {[]string{expandingRouter, "Flatten$Value", script}, "order", "{" + members + "}"},
		"long topics":       {[]string{router, "RegexRouter | regex=.* | replacement=x$0"}, strings.Repeat("k", 10_000) + "@", "{}"},
		"a cache per topic": {[]string{"ContentBasedRouter | language=jsr223.groovy | topic.expression=value.after.kind", expandingRouter}, "@", "{" + members + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			published := 0
			f := newFeed(t, properties(t, c.transforms...), transform.Settings{}, func(*envelope.Record) error { published++; return nil })
			before := memoryStats()
			const rows = 4000
			for i := range rows {
				if err := f.insert(strings.ReplaceAll(c.kind, "@", fmt.Sprint(i)), strings.ReplaceAll(c.payload, "@", fmt.Sprint(i))); err != nil {
					t.Fatal(err)
				}
			}
			if after := memoryStats(); after.HeapAlloc > before.HeapAlloc+24<<20 || published != rows || f.log.Len() > 0 {
				t.Errorf("%d records left %d MiB and the log %q", published, (after.HeapAlloc-before.HeapAlloc)>>20, f.log.String())
			}
			runtime.KeepAlive(f)
		})
	}
}

func TestPayloadsTakeMemoryInProportionToTheirText(t *testing.T) {
	long := strings.Repeat("k", 17_000)
	for name, c := range map[string]struct{ payload, refusal string }{
		"unlike objects":           {`{"a":[` + joined(3000, `{"k%d":1}`) + `]}`, "too much room"},
		"a long name in an array":  {`{"a":[{"` + long + `":1}` + strings.Repeat(",{}", 6000) + `]}`, "too much room"},
		"objects under a long key": {`{"` + long + `":{` + joined(1500, `"k%d":{}`) + `}}`, "paths of its members"},
		"deep long keys":           {strings.Repeat(`{"`+long[:120]+`":`, 290) + "1" + strings.Repeat("}", 290), "paths of its members"},
		"too many values":          {`{"a":[1` + strings.Repeat(",1", 600_000) + `]}`, "524288 values"},
		"too many fields":          {`{` + joined(70_000, `"member%d":1`) + `}`, "65536 fields"},
		"deep":                     {strings.Repeat(`{"a":`, 290) + "1" + strings.Repeat("}", 290), ""},
		"some unlike objects":      {`{"a":[` + joined(200, `{"k%d":1}`) + `]}`, ""},
		"like objects":             {`{"` + long + `":[` + joined(3000, `{"k":{"l":%d}}`) + `]}`, ""},
		"commas in a string":       {`{"a":"\"` + strings.Repeat(",", 600_000) + `"}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got schema.Type
			f := newFeed(t, properties(t, expandingRouter), transform.Settings{}, func(r *envelope.Record) error { got = r.Shape.Value.Type; return nil })
			before := memoryStats()
			if err := f.insert("order", c.payload); err != nil {
				t.Fatal(err)
			}
			if bytes := memoryStats().TotalAlloc - before.TotalAlloc; bytes > 12<<20+100*uint64(len(c.payload)) {
				t.Errorf("%d bytes took %d MiB", len(c.payload), bytes>>20)
			}
			if (got == schema.Struct) != (c.refusal == "") || !strings.Contains(f.log.String(), c.refusal) {
				t.Errorf("got a %v and the log %q", got, f.log.String())
			}
		})
	}
}
