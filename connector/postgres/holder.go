package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// releaseWait is how long a session that was just closed may take to let go of its slot.
const releaseWait = 2 * time.Second

// Holder is the session that uses a slot. A role without pg_read_all_stats may see only its PID.
type Holder struct {
	PID                        int32
	Application, User, Address string
}

func (h *Holder) String() string {
	text := fmt.Sprintf("pid %d", h.PID)
	if h.Application != "" {
		text = fmt.Sprintf("%q, %s", h.Application, text)
	}
	if h.User != "" {
		text += ", role " + h.User
	}
	if h.Address != "" {
		text += ", from " + h.Address
	}
	return text
}

// AwaitSlot returns the connector's slot once no session uses it, or nil if there is none. A caller that is
// sure to own the connector gives its stored position, and a session that an earlier owner left behind is
// then ended. Others give zero.
func (s *Source) AwaitSlot(ctx context.Context, stored uint64) (slot *Slot, err error) {
	defer s.notices.post(slotWaitNotices)
	began := time.Now()
	err = poll(ctx, func() (bool, error) {
		if slot, err = s.Slot(ctx); err != nil || slot == nil || slot.Holder == nil {
			return true, err
		}
		holder, waited := slot.Holder, time.Since(began)
		ours := holder.Application == ApplicationName(s.cfg)
		// A namesake in another cluster, if it is alive, confirms past our position.
		if ours && s.cfg.Database.ApplicationName == "" && slot.Confirmed != 0 && slot.Confirmed <= stored && waited > patience {
			if err := s.evict(ctx, slot); err != nil {
				return true, err
			}
		}
		busy := fmt.Sprintf("slot %s is in use by %s: stop that consumer, or give this connector another slot.name", slot.Name, holder)
		switch limit := s.cfg.Capture.SlotRetryDelay.Seconds() * float64(s.cfg.Capture.SlotRetries); {
		case waited < releaseWait:
			return false, nil
		case ours:
			return true, transient("%s; a session whose client is gone ends after wal_sender_timeout", busy)
		case strings.HasPrefix(holder.Application, applicationPrefix):
			// Waiting would snatch the slot at the other's next reconnect.
			return true, fmt.Errorf("slot %s belongs to another connector, %s: give this one another slot.name", slot.Name, holder)
		case waited.Seconds() >= limit:
			return true, fmt.Errorf("%s (slot.max.retries allows no more tries)", busy)
		}
		s.notices.post(slotWaitNotices, Notice{Message: busy, Waiting: true})
		return false, nil
	})
	return slot, err
}

func (s *Source) evict(ctx context.Context, slot *Slot) error {
	var ended bool
	err := s.queryRow(ctx, `SELECT coalesce((SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active_pid = $2), false)`,
		[]any{slot.Name, slot.Holder.PID}, &ended)
	if ended {
		s.notices.record(Notice{Message: fmt.Sprintf("ended the session %s, which an earlier run of this connector had left on slot %s", slot.Holder, slot.Name)})
	}
	if hasCode(err, codeNoPrivilege) {
		return nil
	}
	return err
}
