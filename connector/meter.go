package connector

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
)

const (
	// measureTimeout bounds a measurement on a connection of its own, and with that the age of the last one.
	measureTimeout = 5 * time.Second
	// maxMeasureWait is the longest time between attempts on a server that refuses them.
	maxMeasureWait = time.Minute
	// maxWALSamples bounds what is remembered of a backlog. Beyond it, every other sample is dropped.
	maxWALSamples = 1024
)

// SlotStatus is how far a connector is behind. What could not be measured is nil.
type SlotStatus struct {
	// Lag is the time from the newest published change's commit in PostgreSQL to its commit in Kafka, or the age
	// of the oldest WAL that the connector has yet to get through. It is 0 once the tables have been quiet.
	Lag *time.Duration `json:"lag_ns,omitempty"`
	// LagBytes and RetainedWAL are the WAL beyond the slot's confirmed and restart positions.
	LagBytes    *int64 `json:"lag_bytes,omitempty"`
	RetainedWAL *int64 `json:"retained_wal_bytes,omitempty"`
}

// Meter holds the latest measurement of a connector's slot. The zero Meter is ready, and safe for concurrent use.
type Meter struct {
	mu       sync.Mutex
	latest   postgres.Measurement
	measured time.Time
	// backlog has, oldest first, the samples that the connector was not known to have passed.
	backlog []walSample
}

// A walSample says that the WAL up to end had been written by a certain time.
type walSample struct {
	end uint64
	at  time.Time
}

// Run measures on a short connection at once, and again whenever the latest measurement is older
// than interval, until ctx ends. It asks for the connector's resolved properties each time.
func (m *Meter) Run(ctx context.Context, name string, properties func() map[string]string, interval time.Duration) {
	var attempted time.Time
	for wait := interval; ctx.Err() == nil; {
		m.mu.Lock()
		measured := m.measured
		m.mu.Unlock()
		if measured.After(attempted) {
			attempted, wait = measured, interval
		}
		if time.Since(attempted) >= wait {
			if err := m.measureAlone(ctx, name, properties()); err != nil {
				m.forget(measured)
				attempted, wait = time.Now(), min(2*wait, maxMeasureWait)
			}
			continue
		}
		select {
		case <-time.After(min(interval, wait-time.Since(attempted))):
		case <-ctx.Done():
		}
	}
}

func (m *Meter) measureAlone(ctx context.Context, name string, properties map[string]string) error {
	cfg, err := config.ParseForMonitoring(properties)
	if err != nil {
		return err
	}
	cfg.Name = name
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	found, err := postgres.Measure(ctx, cfg)
	if err == nil {
		m.record(found, time.Now())
	}
	return err
}

// forget drops the measurement of that time, unless a newer one has replaced it.
func (m *Meter) forget(measured time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.measured.Equal(measured) {
		m.latest = postgres.Measurement{}
	}
}

func (m *Meter) record(found postgres.Measurement, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest, m.measured = found, now
	if found.Slot == nil {
		m.backlog = nil
		return
	}
	m.backlog = addSample(m.backlog, walSample{found.Slot.WALEnd(), now}, found.Slot.Confirmed)
}

func addSample(backlog []walSample, sample walSample, confirmed uint64) []walSample {
	// A sample beyond the new end is from a server that has been replaced.
	backlog = slices.DeleteFunc(backlog, func(old walSample) bool { return old.end <= confirmed || old.end > sample.end })
	if len(backlog) >= maxWALSamples {
		for i := range maxWALSamples / 2 {
			backlog[i] = backlog[2*i]
		}
		backlog = backlog[:maxWALSamples/2]
	}
	if sample.end <= confirmed || len(backlog) > 0 && backlog[len(backlog)-1].end == sample.end {
		return backlog
	}
	return append(backlog, sample)
}

// Status returns the figures of a connector that has no running task.
func (m *Meter) Status() SlotStatus {
	status, _ := m.read(0, time.Now())
	return status
}

// read gives as the lag how long the WAL beyond the stored position has been known to exist.
func (m *Meter) read(stored uint64, now time.Time) (status SlotStatus, waits []postgres.LockWait) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slot := m.latest.Slot; slot != nil {
		status = SlotStatus{Lag: new(time.Duration(0)), LagBytes: new(slot.Lag()), RetainedWAL: new(slot.RetainedWAL())}
	}
	if oldest := slices.IndexFunc(m.backlog, func(sample walSample) bool { return sample.end > stored }); oldest >= 0 {
		status.Lag = new(now.Sub(m.backlog[oldest].at))
	}
	return status, m.latest.Waits
}
