package metrics

import (
	"context"
	"log/slog"
	"time"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/internal/panics"
)

// haltedInterval is how often the slot of a connector without a running task is measured.
const haltedInterval = 10 * time.Second

// A haltedSlot is the slot of a paused, stopped or failed connector, which goes on keeping WAL.
type haltedSlot struct {
	meter connector.Meter
	stop  context.CancelFunc
}

func (c *Connector) isHalted() bool { return c.Task == nil || c.Task.Phase == connector.Stopped }

// watchHalted returns the slot to keep for c, given the one that was kept so far. Either may be nil.
func watchHalted(ctx context.Context, c Connector, slot *haltedSlot) *haltedSlot {
	// An unassigned connector is about to get a task, which measures for itself.
	if !c.isHalted() || c.Properties == nil || c.State == "UNASSIGNED" {
		slot.close()
		return nil
	}
	if slot != nil {
		return slot
	}
	slot = &haltedSlot{}
	ctx, slot.stop = context.WithCancel(ctx)
	go func() {
		if err := panics.Catch(func() error { slot.meter.Run(ctx, c.Name, c.Properties, haltedInterval); return nil }); err != nil {
			slog.Error("the slot is no longer measured", "connector", c.Name, "error", err)
		}
	}()
	return slot
}

func (s *haltedSlot) close() {
	if s != nil {
		s.stop()
	}
}

func slotStatus(c Connector, halted *haltedSlot) connector.SlotStatus {
	switch {
	case !c.isHalted():
		return c.Task.SlotStatus
	case halted != nil:
		return halted.meter.Status()
	}
	return connector.SlotStatus{}
}

// Slot returns how far a connector is behind, in whatever state. It does not wait for the database.
func (m *Monitor) Slot(c Connector) connector.SlotStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.trails[c.Name]; t != nil {
		return slotStatus(c, t.halted)
	}
	return slotStatus(c, nil)
}
