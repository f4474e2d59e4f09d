package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
)

var copyEscaper = strings.NewReplacer("\\", `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`)

func TestSplitLineUndoesTheServersEscapes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"\\", "N", "\t", "\n", "\r", "\b", "\f", "\v", "t", "é", "plain"}
	for range 5000 {
		want := make(schema.Row, random.IntN(6))
		positions, fields := random.Perm(len(want)), []string{}
		for _, position := range positions {
			if random.IntN(5) == 0 {
				fields = append(fields, `\N`)
				continue
			}
			value := ""
			for range random.IntN(5) {
				value += pieces[random.IntN(len(pieces))]
			}
			want[position], fields = schema.Datum{Text: []byte(value), Presence: schema.Present}, append(fields, copyEscaper.Replace(value))
		}
		line, got := strings.Join(fields, "\t")+"\n", make(schema.Row, len(want))
		err := splitLine([]byte(line), positions, got)
		if err != nil || !slices.EqualFunc(got, want, func(a, b schema.Datum) bool { return a.Presence == b.Presence && bytes.Equal(a.Text, b.Text) }) {
			t.Fatalf("%q: got %q, %v", line, got, err)
		}
	}
	for _, line := range []string{"", "a\tb", "a\n", "a\tb\tc\n"} {
		if err := splitLine([]byte(line), []int{0, 1}, make(schema.Row, 2)); !errors.Is(err, errMalformedRow) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func copyStream(lines ...string) (stream []byte) {
	messages := []pgproto3.BackendMessage{&pgproto3.CopyOutResponse{}}
	for _, line := range lines {
		messages = append(messages, &pgproto3.CopyData{Data: []byte(line)})
	}
	for _, message := range append(messages, &pgproto3.CopyDone{}, &pgproto3.CommandComplete{}, &pgproto3.ReadyForQuery{TxStatus: 'I'}) {
		stream, _ = message.Encode(stream)
	}
	return stream
}

func TestReadCopyTellsTheLastLineWhateverTheBuffer(t *testing.T) {
	const buffer = 32
	for length := range 2 * buffer {
		want := []string{"a\n", strings.Repeat("b", length) + "\n", strings.Repeat("c", length) + "\n"}
		stream, got := copyStream(want...), []string{}
		err := readCopy(bufio.NewReaderSize(bytes.NewReader(stream), buffer), lineReceiver{receive: func(line []byte, last bool) error {
			if got = append(got, string(line)); last != (len(got) == len(want)) {
				t.Errorf("length %d: line %d has last=%t", length, len(got), last)
			}
			return nil
		}})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("length %d: got %q, %v", length, got, err)
		}
		err = readCopy(bufio.NewReaderSize(bytes.NewReader(stream[:length]), buffer), lineReceiver{receive: func([]byte, bool) error { return nil }})
		if length < len(stream) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: got %v", length, err)
		}
	}
}

func FuzzSplitLine(f *testing.F) {
	f.Add([]byte("a\\tb\t\\N\t\\\\\n"))
	f.Fuzz(func(t *testing.T, line []byte) {
		row, tabs := make(schema.Row, 3), bytes.Count(line, []byte("\t"))
		if err := splitLine(line, []int{0, 1, 2}, row); err == nil && tabs != 2 {
			t.Errorf("took %d fields for three", tabs+1)
		}
	})
}

type builderLane struct{ *envelope.Builder }

func (builderLane) Flush() error { return nil }

func (builderLane) Close() {}

func TestNoAllocationPerRow(t *testing.T) {
	shape := &schema.Table{Key: []int{0}, Columns: []schema.Column{
		{Name: "id", Type: &schema.ColumnType{OID: 20, Name: "int8", Kind: schema.KindBase}, Modifier: -1},
		{Name: "note", Type: &schema.ColumnType{OID: 25, Name: "text", Kind: schema.KindBase}, Modifier: -1},
	}}
	records := 0
	lane := builderLane{envelope.NewBuilder(&envelope.Options{}, func(*envelope.Record) error { records++; return nil })}
	plan, err := lane.Plan(shape)
	if err != nil {
		t.Fatal(err)
	}
	w := &work{Table: &Table{}, splitter: &splitter{layout: &layout{}}}
	w.begun.Store(true)
	round := &Round{Settings: &config.Snapshot{FetchSize: 10}, Pool: &Pool{}, queue: newQueue(nil, 0)}
	c := &chunk{
		reader: &reader{Round: round, lane: lane, plan: plan}, work: w, positions: []int{0, 1},
		change: envelope.Change{Op: envelope.Read, After: make(schema.Row, 2)}, firstRow: time.Now(),
	}
	stream := copyStream(slices.Repeat([]string{"1\ta\\tb\n", "2\t\\N\n"}, 50)...)
	source, in := bytes.NewReader(nil), bufio.NewReader(nil)
	receive := func(line []byte, _ bool) error { return c.receive(t.Context(), line, false) }
	allocations := testing.AllocsPerRun(10, func() {
		source.Reset(stream)
		in.Reset(source)
		err = readCopy(in, lineReceiver{receive: receive})
	})
	if err != nil || allocations > 0 || records != 1100 {
		t.Errorf("%d records, with %v allocations for each 100: %v", records, allocations, err)
	}
}
