// Package metrics watches a process's connectors, for Prometheus, readiness checks and the dashboard.
package metrics

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/walfeed/walfeed/connector"
)

const (
	// historyLength is how many points are kept, at one a second.
	historyLength = 600
	// stuckAfter is how long a connector may have work and make no progress.
	stuckAfter = 2 * time.Minute
	// activeFor is how long after its last event a connector counts as active.
	activeFor = 10 * time.Second
)

// Connector is one connector of this process, at one moment.
type Connector struct {
	Name string
	// State is Kafka Connect's: RUNNING, PAUSED, STOPPED, FAILED, RESTARTING or UNASSIGNED.
	State string
	// Task is nil unless there is one.
	Task *connector.Status
	// Properties, if set, gives the way to its slot while no task measures that.
	Properties func() map[string]string
}

// Health tells a connector that has nothing to do from one that cannot do it.
type Health string

// The kinds of health.
const (
	Active  Health = "active"
	Idle    Health = "idle"
	Waiting Health = "waiting" // for another session of the database
	Stuck   Health = "stuck"
	Failed  Health = "failed"
	Halted  Health = "halted" // paused, stopped or finished
)

// Point is one second of a connector's history. What was not measured is nil.
type Point struct {
	Rate        float64  `json:"rate"`
	Lag         *float64 `json:"lag"`
	RetainedWAL *int64   `json:"retained"`
}

// Monitor samples connectors once a second. Its methods are safe for concurrent use.
type Monitor struct {
	connectors func() []Connector

	mu     sync.Mutex
	trails map[string]*trail
}

// trail is what is remembered of one connector.
type trail struct {
	points []Point
	last   connector.Status
	halted *haltedSlot // nil while a task runs
	// These say when it was last sampled, last published an event, and last advanced or had no need to.
	sampled, published, progressed time.Time
}

// NewMonitor watches the connectors that the function lists.
func NewMonitor(connectors func() []Connector) *Monitor { return &Monitor{connectors: connectors} }

// Run samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			m.sample(ctx, now)
		case <-ctx.Done():
			return
		}
	}
}

func (m *Monitor) sample(ctx context.Context, now time.Time) {
	connectors := m.connectors()
	m.mu.Lock()
	defer m.mu.Unlock()
	trails := make(map[string]*trail, len(connectors))
	for _, c := range connectors {
		t := m.trails[c.Name]
		if t == nil {
			t = &trail{sampled: now.Add(-time.Second), progressed: now}
		}
		delete(m.trails, c.Name)
		trails[c.Name], t.halted = t, watchHalted(ctx, c, t.halted)
		t.add(c.Task, slotStatus(c, t.halted), now)
	}
	for _, gone := range m.trails {
		gone.halted.close()
	}
	m.trails = trails
}

func (t *trail) add(task *connector.Status, slot connector.SlotStatus, now time.Time) {
	status := connector.Status{Phase: connector.Stopped}
	if task != nil {
		status = *task
	}
	events := status.Events
	if events >= t.last.Events { // a new task counts from zero
		events -= t.last.Events
	}
	if events > 0 {
		t.published = now
	}
	nothingToDo := status.Phase == connector.Stopped || status.Phase == connector.Streaming && slot.LagBytes != nil && *slot.LagBytes == 0
	if nothingToDo || events > 0 || status.LSN != t.last.LSN || copiedRows(&status) != copiedRows(&t.last) {
		t.progressed = now
	}
	point := Point{Rate: float64(events) / now.Sub(t.sampled).Seconds(), RetainedWAL: slot.RetainedWAL}
	if slot.Lag != nil {
		point.Lag = new(slot.Lag.Seconds())
	}
	t.points = append(t.points[max(0, len(t.points)+1-historyLength):], point)
	t.last, t.sampled = status, now
}

func copiedRows(status *connector.Status) (rows int64) {
	for _, snapshot := range status.Snapshots {
		for _, table := range snapshot.Tables {
			rows += table.Rows
		}
	}
	return rows
}

// History returns a connector's last ten minutes, the oldest point first.
func (m *Monitor) History(name string) []Point {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.trails[name]; t != nil {
		return slices.Clone(t.points)
	}
	return nil
}

// Health judges a connector, and says why if it is behind, waiting or stuck.
func (m *Monitor) Health(c Connector) (health Health, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.trails[c.Name]
	switch {
	case c.State == "FAILED":
		return Failed, ""
	case c.isHalted():
		return Halted, ""
	case c.Task.Phase == connector.Retrying:
		return Stuck, withWaits("it is retrying; its status has the cause", c.Task)
	case t != nil && t.sampled.Sub(t.progressed) > stuckAfter:
		return Stuck, withWaits(fmt.Sprintf("it has made no progress for %s in the phase %s", t.sampled.Sub(t.progressed).Round(time.Second), c.Task.Phase), c.Task)
	case len(c.Task.Waiting) > 0:
		return Waiting, strings.Join(c.Task.Waiting, "; ")
	case t == nil || c.Task.Phase != connector.Streaming || t.sampled.Sub(t.published) < activeFor:
		return Active, ""
	case c.Task.Lag != nil && *c.Task.Lag > activeFor:
		return Active, fmt.Sprintf("it is %s behind", c.Task.Lag.Round(time.Second))
	}
	return Idle, ""
}

func withWaits(reason string, task *connector.Status) string {
	return strings.Join(append([]string{reason}, task.Waiting...), "; ")
}

// Ended reports whether a snapshot in this state will copy no more.
func Ended(state connector.SnapshotState) bool {
	return state == connector.SnapshotCompleted || state == connector.SnapshotCancelled || state == connector.SnapshotFailed
}
