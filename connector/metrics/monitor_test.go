package metrics

import (
	"testing"
	"time"

	"github.com/walfeed/walfeed/connector"
)

func TestHealthTellsIdleFromStuck(t *testing.T) {
	status := &connector.Status{Phase: connector.Streaming, SlotStatus: connector.SlotStatus{LagBytes: new(int64(0))}}
	c := Connector{Name: "shop", State: "RUNNING", Task: status}
	monitor, now := NewMonitor(func() []Connector { return []Connector{c} }), time.Now()
	expect := func(seconds int, each func(), want Health) {
		t.Helper()
		for range seconds {
			each()
			now = now.Add(time.Second)
			monitor.sample(t.Context(), now)
		}
		if got, _ := monitor.Health(c); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect(5, func() { status.Events += 7 }, Active)
	expect(1000, func() {}, Idle)
	expect(300, func() { *status.LagBytes = 100; status.LSN++ }, Idle) // other tables are busy
	expect(15, func() {}, Idle)
	expect(15, func() { status.Lag = new(time.Minute) }, Active)
	expect(30, func() { status.Waiting = []string{"pid 812"} }, Waiting)
	expect(70, func() {}, Stuck)
	expect(1, func() { status.Events, status.Waiting = 3, nil }, Active) // a new task

	if history := monitor.History("shop"); len(history) != historyLength || history[historyLength-1].Rate != 3 {
		t.Errorf("got %d points, ending in %+v", len(history), history[len(history)-1])
	}
}
