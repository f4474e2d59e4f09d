package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/test/rig"
)

// lap is one side's figures for delivering a whole workload once.
type lap struct {
	Rate       float64 `json:"events_per_second"`
	CPUMicros  float64 `json:"cpu_microseconds_per_event"`
	PeakMemory float64 `json:"peak_megabytes"`

	digest uint64
}

func (l lap) describe(side string, number int) string {
	name := "warm-up"
	if number >= 0 {
		name = fmt.Sprint("lap ", number+1)
	}
	return fmt.Sprintf("%-7s %-8s %8.0f events/s %6.1f µs/event %5.0f MB", name, side, l.Rate, l.CPUMicros, l.PeakMemory)
}

// runLap times from the request that creates the connector to the last committed record.
func (b *bench) runLap(t rig.T, s *side, db *rig.Database, w workload, v variant) lap {
	name := rig.Unique("lap")
	config := b.config(t, s, db, v, name)
	if !v.snapshot {
		db.Exec(t, "SELECT pg_copy_logical_replication_slot($1, $2)", v.plugin(), name)
	}
	topics := rig.Column[string](t, db, "SELECT $1 || '.public.' || tablename || $2 FROM pg_publication_tables", name, v.topicSuffix)
	// The client remembers for so long that a topic is missing.
	client := b.kafka.Client(t, kgo.MetadataMinAge(10*time.Millisecond))
	defer client.Close()
	admin := kadm.NewClient(client)

	if len(topics) > 1 {
		// Else the lap would mostly time the broker's making of them.
		created, err := admin.CreateTopics(context.Background(), 1, 1, nil, topics...)
		rig.Check(t, errors.Join(err, created.Error()))
		rig.Eventually(t, "the topics' leaders", func() bool {
			ends, err := admin.ListEndOffsets(context.Background(), topics...)
			return err == nil && ends.Error() == nil
		})
	}
	awaitQuiet(t)
	began := time.Now()
	c := s.launch(t, name, config)
	end := awaitEnd(t, c, admin, topics, w.rows)
	result := lap{
		Rate:       float64(w.rows) / end.at.Sub(began).Seconds(),
		CPUMicros:  float64((end.cpu - c.cpuBefore).Microseconds()) / float64(w.rows),
		PeakMemory: peakMegabytes(t, c.process.PID()),
	}

	result.digest = check(t, b.kafka.Read(t, topics...), w.rows, v)
	if sample(t, c, admin, topics).offsets != end.offsets {
		t.Fatalf("%s wrote more records after the lap seemed over", s.name)
	}
	c.remove(t)
	dropSlot(t, db, name)
	_, err := admin.DeleteTopics(context.Background(), topics...)
	rig.Check(t, err)
	return result
}

type progress struct {
	at  time.Time
	cpu time.Duration
	// offsets is the sum of the read_committed end offsets, so it also counts transaction markers.
	offsets int64
}

func sample(t rig.T, c *connector, admin *kadm.Client, topics []string) progress {
	var now progress
	// A topic that is still being made has no offsets, and is no fault.
	ends, _ := admin.ListCommittedOffsets(context.Background(), topics...)
	ends.Each(func(end kadm.ListedOffset) { now.offsets += max(0, end.Offset) })
	now.at, now.cpu = time.Now(), cpuTime(t, c.process.PID())
	return now
}

// awaitEnd watches end offsets, since a consumer would take CPU from those it measures.
func awaitEnd(t rig.T, c *connector, admin *kadm.Client, topics []string, events int) progress {
	const settled, suspicious = time.Second, 5 * time.Second
	// Even the shortest lap is timed to within a few percent.
	pause := min(4*time.Millisecond+time.Duration(events)*time.Microsecond/10, 20*time.Millisecond) + time.Duration(len(topics))*400*time.Microsecond
	began := time.Now()
	last, checked := progress{at: began}, began
	// Asking costs the broker too, so it is done seldom while the end is surely far.
	wait := func() time.Duration {
		const seldom = 200 * time.Millisecond
		foreseen := last.at.Sub(began).Seconds() * float64(events) / float64(max(last.offsets, 1))
		if last.offsets > 0 && (time.Since(began)+seldom).Seconds() < foreseen*2/3 {
			return max(pause, seldom)
		}
		return pause
	}
	for ; last.offsets < int64(events) || time.Since(last.at) < settled+2*pause; time.Sleep(wait()) {
		if now := sample(t, c, admin, topics); now.offsets > last.offsets {
			last, checked = now, now.at
		}
		if time.Since(checked) > suspicious {
			c.mustRun(t)
			checked = time.Now()
		}
		if time.Since(last.at) > rig.Patience {
			t.Fatalf("%s stalled at about %d of %d events", c.name, last.offsets, events)
		}
	}
	return last
}

var digestSeed = maphash.MakeSeed()

// check makes sure that each row's key came once. It returns a digest of keys and rows that does
// not depend on their order.
func check(t rig.T, reader *rig.Reader, rows int, v variant) (digest uint64) {
	defer reader.Close()
	seen := make(map[uint64]struct{}, rows)
	for left := rows; left > 0; left -= 1000 {
		for _, record := range reader.Take(min(left, 1000)) {
			key := maphash.Bytes(digestSeed, payload(record.Key))
			seen[key] = struct{}{}
			row := v.comparedPart(payload(record.Value))
			if len(row) == 0 {
				t.Fatalf("no row in %q", record.Value)
			}
			digest += key * maphash.Bytes(digestSeed, row)
		}
	}
	if extra := len(reader.Drain()); extra > 0 || len(seen) != rows {
		t.Fatalf("got %d records with %d different keys for %d rows", rows+extra, len(seen), rows)
	}
	return digest
}

// comparedPart returns what both sides must agree on. From the source block on,
// a record holds clocks and names that differ from lap to lap.
func (v variant) comparedPart(value []byte) []byte {
	if v.avro {
		// The source block opens with the version, after the byte of its length.
		return value[:max(0, bytes.LastIndex(value, []byte("3.7.1."))-1)]
	}
	_, value, _ = bytes.Cut(value, []byte(v.compareFrom))
	value, _, _ = bytes.Cut(value, []byte(cmp.Or(v.compareTo, `,"source":{`)))
	return value
}

func payload(text []byte) []byte {
	if bytes.HasPrefix(text, []byte(`{"schema":`)) {
		_, text, _ = bytes.Cut(text, []byte(`,"payload":`))
	}
	return text
}
