package connector

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/internal/panics"
)

func TestBacklogKeepsItsAgeInBoundedMemory(t *testing.T) {
	var meter Meter
	began, seconds := time.Now(), 10*maxWALSamples
	for i := range seconds {
		meter.backlog = addSample(meter.backlog, walSample{uint64(100 + i), began.Add(time.Duration(i) * time.Second)}, 99)
	}
	now := began.Add(time.Duration(seconds) * time.Second)
	if status, _ := meter.read(99, now); len(meter.backlog) > maxWALSamples || *status.Lag != now.Sub(began) || status.LagBytes != nil {
		t.Errorf("%d samples give %s and %v bytes", len(meter.backlog), status.Lag, status.LagBytes)
	}
	if status, _ := meter.read(uint64(100+seconds), now); status.Lag != nil {
		t.Errorf("without a backlog or a measurement, the lag is %s", status.Lag)
	}
}

func TestLagGrowsOnlyWhileWorkIsPending(t *testing.T) {
	const s = time.Second
	now := time.Now()
	for name, c := range map[string]struct {
		phase                           Phase
		commitLag, sinceCommit, backlog time.Duration
		blocked                         bool
		want                            time.Duration
	}{
		"keeping up":               {Streaming, 1 * s, 0, 0, false, 1 * s},
		"quiet after a backlog":    {Streaming, 300 * s, 60 * s, 0, false, 0},
		"other tables are busy":    {Streaming, 0, 9 * s, 9 * s, false, 0},
		"behind a lock":            {Streaming, 0, 60 * s, 3 * s, true, 3 * s},
		"still for no known cause": {Streaming, 0, 60 * s, 20 * s, false, 20 * s},
		"still within a backlog":   {Streaming, 300 * s, 20 * s, 50 * s, false, 320 * s},
		"copying":                  {Copying, 0, 0, 3 * s, false, 3 * s},
	} {
		board := statusBoard{status: Status{Phase: c.phase, LastCommit: now.Add(-c.sinceCommit)}, commitLag: c.commitLag, storeInterval: 10 * s}
		if got := board.lag(&c.backlog, c.blocked, now); *got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestEachWaitIsToldOnce(t *testing.T) {
	status := Status{
		Notices: []postgres.Notice{{Message: "left out"}, {Message: "adding waits for pid 812", Waiting: true}},
		Snapshots: []Snapshot{
			{ID: "a", State: SnapshotWaiting, Detail: "pid 7"},
			{ID: "b", State: SnapshotWaiting, Detail: "the end of snapshot a"},
		},
	}
	got := waitsOf(&status, []postgres.LockWait{{Message: "known", Blockers: []string{"pid 812"}}, {Message: "new", Blockers: []string{"pid 81"}}})
	if want := []string{"adding waits for pid 812", "snapshot a waits for pid 7", "new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPanicInAGoroutineFailsTheTask(t *testing.T) {
	// A server that never answers leaves the panic as the first failure.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	task, err := New(Job{
		Name: "shop", Client: []kgo.Opt{kgo.SeedBrokers(silent.Addr().String())}, OffsetsTopic: "offsets",
		Confirm: func(context.Context) error { panic("a fault") },
		Properties: map[string]string{
			"connector.class": config.ConnectorClass, "topic.prefix": "shop", "database.user": "u", "database.dbname": "d",
			"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(silent.Addr().(*net.TCPAddr).Port),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	err = task.Run(t.Context())
	if fault, ok := errors.AsType[*panics.Error](err); !ok || fault.Message != "a fault" {
		t.Errorf("got %v", err)
	}
}
