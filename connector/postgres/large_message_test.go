package postgres

import (
	"runtime"
	"testing"
	"time"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/connector/wal/pgoutput"
	"github.com/walfeed/walfeed/test/rig"
)

func TestTheStreamHoldsOneHugeMessageAtATime(t *testing.T) {
	const size = 40 << 20
	db := newDatabase(t, oneValue)
	s := openSource(t, db)
	publish(t, s)
	createSlot(t, s)
	db.Exec(t, "INSERT INTO t SELECT id, 0, repeat('x', $1) FROM generate_series(2, 4) id", size)
	conn, err := DialReplication(t.Context(), s.cfg)
	rig.Check(t, err)
	stream, err := wal.Start(t.Context(), conn, wal.Options{
		Slot: db.Name, Decoder: &pgoutput.Decoder{Publication: s.PublicationName()}, SenderTimeout: time.Minute, StatusInterval: time.Second,
	})
	rig.Check(t, err)
	defer stream.Close()

	heap := func() int {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	runtime.GC()
	base := heap()
	for {
		event, err := stream.Next(time.Time{})
		rig.Check(t, err)
		switch held := heap() - base; {
		case event.Kind == wal.Commit && held > size/2, held > size*3/2:
			t.Fatalf("%d MB are held at an event of kind %d", held>>20, event.Kind)
		case event.Kind == wal.Commit:
			return
		}
	}
}
