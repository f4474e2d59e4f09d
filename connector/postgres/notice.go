package postgres

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/walfeed/walfeed/schema"
)

// Notice is something that a connector's owner should know, with what to do about it.
type Notice struct {
	// Table is zero when the notice concerns no one table.
	Table   schema.TableID
	Message string
	// LeftOut says that the lists match Table, and yet it is not captured.
	LeftOut bool
	// Waiting says that some of the connector's work stands still for another session, which Message names.
	Waiting bool
}

func noticeOf(table schema.TableID, format string, args ...any) Notice {
	return Notice{Table: table, Message: fmt.Sprintf(format, args...)}
}

// A noticeGroup holds the notices that are worked out together.
type noticeGroup int

const (
	tableNotices noticeGroup = iota // how things stand in the catalog
	slotNotices
	slotWaitNotices
	writerNotices
	lockNotices
	rereadNotices
	eventNotices // what happened once; these stay
	noticeGroups
)

const eventsKept = 100

// A noticeBoard holds the current notices, and logs each when it appears.
type noticeBoard struct {
	logger *slog.Logger // nil for no log
	mu     sync.Mutex
	groups [noticeGroups][]Notice
}

// post replaces a group's notices.
func (b *noticeBoard) post(group noticeGroup, notices ...Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.log(group, notices)
	b.groups[group] = notices
}

// record adds events.
func (b *noticeBoard) record(notices ...Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	events := append(b.groups[eventNotices], b.log(eventNotices, notices)...)
	b.groups[eventNotices] = events[max(0, len(events)-eventsKept):]
}

func (b *noticeBoard) log(group noticeGroup, notices []Notice) (fresh []Notice) {
	known := make(map[Notice]bool, len(b.groups[group]))
	for _, notice := range b.groups[group] {
		known[notice] = true
	}
	for _, notice := range notices {
		if known[notice] {
			continue
		}
		if fresh = append(fresh, notice); b.logger != nil {
			b.logger.Warn(notice.Message)
		}
	}
	return fresh
}

// Record logs something that happened once, and keeps it among the notices.
func (s *Source) Record(notice Notice) { s.notices.record(notice) }

// Notices returns all current notices. It does not wait for the server.
func (s *Source) Notices() []Notice {
	s.notices.mu.Lock()
	defer s.notices.mu.Unlock()
	return slices.Concat(s.notices.groups[:]...)
}
