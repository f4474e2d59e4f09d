package postgres

import (
	"slices"

	"github.com/walfeed/walfeed/schema"
)

// A waitingNotice is the current notice of one of the stream's waits. Several share a group, and each comes and goes by itself.
type waitingNotice struct{ posted Notice }

// show replaces the notice.
func (w *waitingNotice) show(b *noticeBoard, table schema.TableID, message string) {
	w.replace(b, Notice{Table: table, Message: message, Waiting: true})
}

func (w *waitingNotice) withdraw(b *noticeBoard) { w.replace(b, Notice{}) }

func (w *waitingNotice) replace(b *noticeBoard, next Notice) {
	if next == w.posted {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	notices := b.groups[rereadNotices]
	if at := slices.Index(notices, w.posted); at >= 0 {
		notices = slices.Delete(notices, at, at+1)
	}
	b.groups[rereadNotices] = notices
	if w.posted = next; next != (Notice{}) {
		b.log(rereadNotices, []Notice{next})
		b.groups[rereadNotices] = append(notices, next)
	}
}
