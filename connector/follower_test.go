package connector

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/connector/wal/pgoutput"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// wire feeds pgoutput messages about one table to a follower, whose records stay in its batch.
type wire struct {
	testing.TB
	follower *follower
	decoder  pgoutput.Decoder
	event    wal.Event
}

var everydayColumns = []struct {
	name, typeName string
	oid            uint32
	modifier       int32
	text           string
}{
	{"id", "int8", pgtype.Int8OID, -1, ""},
	{"customer", "int4", pgtype.Int4OID, -1, "7919"},
	{"total", "numeric", pgtype.NumericOID, 12<<16 + 2 + 4, "1234.56"},
	{"rate", "numeric", pgtype.NumericOID, -1, "0.0725"},
	{"weight", "float8", pgtype.Float8OID, -1, "142.85714285714286"},
	{"paid", "bool", pgtype.BoolOID, -1, "t"},
	{"token", "uuid", pgtype.UUIDOID, -1, "c4ca4238-a0b9-2382-0dcc-509a6f75849b"},
	{"note", "text", pgtype.TextOID, -1, "leave at the \"back\" door 😀"},
	{"photo", "bytea", pgtype.ByteaOID, -1, `\x89504e47`},
	{"attrs", "jsonb", pgtype.JSONBOID, -1, `{"items": 1, "channel": "web"}`},
	{"due", "date", pgtype.DateOID, -1, "2026-01-31"},
	{"slot", "time", pgtype.TimeOID, -1, "13:45:00"},
	{"packed_at", "timestamp", pgtype.TimestampOID, -1, "2026-01-01 08:00:00"},
	{"created_at", "timestamptz", pgtype.TimestamptzOID, -1, "2026-01-01 00:00:01.000123+00"},
}

const ordersOID = 16385

func newWire(tb testing.TB, from offsets.Position, settings map[string]string) *wire {
	tb.Helper()
	w := &wire{TB: tb}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	w.must(err)
	tb.Cleanup(cluster.Close)
	properties := map[string]string{
		"database.hostname": "localhost", "database.user": "u", "database.dbname": "shop", "topic.prefix": "shop",
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable": "false",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
	}
	maps.Copy(properties, settings)
	task, err := New(Job{Name: "shop", Properties: properties, Client: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}, Logger: slog.New(slog.DiscardHandler)})
	w.must(err)
	s := &session{task: task, config: task.config, log: task.job.Logger, offset: offsets.Offset{Position: from}}
	w.must(s.newWriter())
	tb.Cleanup(s.writer.Close)

	table := &schema.Table{OID: ordersOID, ID: schema.TableID{Schema: "public", Name: "orders"}, Key: []int{0}, Identity: schema.IdentityDefault}
	for i, c := range everydayColumns {
		table.Columns = append(table.Columns, schema.Column{
			Name: c.name, Type: &schema.ColumnType{OID: c.oid, Name: c.typeName, Kind: schema.KindBase}, Modifier: c.modifier, NotNull: i == 0, InIdentity: i == 0,
		})
	}
	w.follower = &follower{session: s, lane: s.newLane(tb.Context()), position: from}
	w.must(w.follower.learn(table, postgres.Relation{Captured: true, Table: table}))
	return w
}

func (w *wire) must(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

// message is a pgoutput message at its place in the WAL.
type message struct {
	lsn     uint64
	payload []byte
}

func (w *wire) send(messages ...message) {
	for _, m := range messages {
		w.event.Kind, w.event.LSN = wal.Nothing, m.lsn
		w.must(w.decoder.Decode(m.payload, &w.event))
		w.must(w.follower.receive(w.Context(), &w.event))
	}
}

func (w *wire) keepalive(lsn uint64) {
	w.must(w.follower.receive(w.Context(), &wal.Event{Kind: wal.Keepalive, LSN: lsn}))
}

func (w *wire) ids() (ids []int) {
	for _, record := range w.follower.lane.batch.Records() {
		var key struct{ ID int }
		w.must(json.Unmarshal(record.Key, &key))
		ids = append(ids, key.ID)
	}
	return ids
}

func begin(txID uint32) message {
	return message{1, binary.BigEndian.AppendUint32(append([]byte{'B'}, make([]byte, 16)...), txID)}
}

func commit(end uint64) message {
	return message{end, append(binary.BigEndian.AppendUint64(append([]byte{'C'}, make([]byte, 9)...), end), make([]byte, 8)...)}
}

// row makes a message of a kind from tuples, each a tag and the id of its row.
func row(lsn uint64, kind byte, tags string, ids ...int) message {
	payload := binary.BigEndian.AppendUint32([]byte{kind}, ordersOID)
	for i, tag := range []byte(tags) {
		payload = binary.BigEndian.AppendUint16(append(payload, tag), uint16(len(everydayColumns)))
		for j, c := range everydayColumns {
			if j == 0 {
				c.text = fmt.Sprint(ids[i])
			} else if tag == 'K' {
				payload = append(payload, 'n')
				continue
			}
			payload = append(binary.BigEndian.AppendUint32(append(payload, 't'), uint32(len(c.text))), c.text...)
		}
	}
	return message{lsn, payload}
}

func insert(lsn uint64, id int) message { return row(lsn, 'I', "N", id) }

func TestNoAllocationFromWireToRecord(t *testing.T) {
	transaction := []message{begin(7), insert(10, 1), row(20, 'U', "N", 1), row(30, 'U', "KN", 1, 2), row(40, 'U', "ON", 2, 2), row(50, 'D', "K", 2), commit(60)}
	for _, schemas := range []string{"false", "true"} {
		w := newWire(t, offsets.Position{}, map[string]string{"key.converter.schemas.enable": schemas, "value.converter.schemas.enable": schemas})
		publish := func() {
			w.follower.lane.batch.Reset()
			w.send(transaction...)
		}
		for range 10 {
			publish()
		}
		if allocations := testing.AllocsPerRun(1000, publish); allocations != 0 {
			t.Errorf("schemas.enable=%s: a transaction allocates %v times", schemas, allocations)
		}
		if records := len(w.follower.lane.batch.Records()); records != 8 {
			t.Errorf("schemas.enable=%s: %d records, want 8", schemas, records)
		}
	}
}

func TestResumingInsideATransaction(t *testing.T) {
	// Rows 2 to 4 share an LSN, as those of a COPY do. The next transaction began earlier.
	stream := []message{begin(7), insert(10, 1), insert(20, 2), insert(20, 3), insert(20, 4), insert(30, 5), commit(40), begin(6), insert(5, 6), commit(50)}
	for name, c := range map[string]struct {
		split offsets.Split
		want  []int
	}{
		"whole":                  {offsets.Split{}, []int{1, 2, 3, 4, 5, 6}},
		"counted":                {offsets.Split{TxID: 7, Changes: 3}, []int{4, 5, 6}},
		"all but the commit":     {offsets.Split{TxID: 7, Changes: 5}, []int{6}},
		"Debezium's, in a COPY":  {offsets.Split{TxID: 7, Changes: 2, AtLSN: 20}, []int{4, 5, 6}},
		"Debezium's, overstated": {offsets.Split{TxID: 7, Changes: 9, AtLSN: 20}, []int{5, 6}},
		"one that is not resent": {offsets.Split{TxID: 3, Changes: 2}, []int{1, 2, 3, 4, 5, 6}},
	} {
		w := newWire(t, offsets.Position{LSN: 2, Split: c.split}, nil)
		w.keepalive(3)
		w.send(stream...)
		if got := w.ids(); !slices.Equal(got, c.want) {
			t.Errorf("%s: published %v, want %v", name, got, c.want)
		}
		if got := w.follower.session.offset.Position; got.LSN != 50 || got.Split != (offsets.Split{}) {
			t.Errorf("%s: ended at %+v", name, got)
		}
	}
}

func TestKeepalivesMoveThePositionOnlyForwardAndBetweenTransactions(t *testing.T) {
	w := newWire(t, offsets.Position{LSN: 100}, nil)
	expect := func(lsn uint64) {
		t.Helper()
		if got := w.follower.session.offset.Position.LSN; got != lsn {
			t.Errorf("the position is %d, want %d", got, lsn)
		}
	}
	w.keepalive(90)
	expect(100)
	w.send(begin(7), insert(80, 1))
	w.keepalive(150)
	expect(100)
	w.send(commit(160))
	w.keepalive(200)
	expect(200)
}

func BenchmarkWireToRecord(b *testing.B) {
	w := newWire(b, offsets.Position{}, nil)
	w.send(begin(7))
	message := insert(123456789, 123456)
	for b.Loop() {
		w.follower.lane.batch.Reset()
		w.send(message)
	}
}
