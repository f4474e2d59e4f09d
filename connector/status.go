package connector

import (
	"fmt"
	"sync"
	"time"

	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/offsets"
)

// kafkaPatience is how long Kafka may take before the status says so.
const kafkaPatience = 5 * time.Second

// Phase is what a task is doing.
type Phase string

// The phases of a task.
const (
	Starting  Phase = "starting"
	Copying   Phase = "snapshot"
	Streaming Phase = "streaming"
	Retrying  Phase = "retrying"
	Stopped   Phase = "stopped"
)

// Status is a task's state and its totals since it was made.
type Status struct {
	Phase Phase `json:"phase"`
	// Error says why the phase is Retrying.
	Error   string `json:"error,omitempty"`
	Retries uint64 `json:"retries"`
	// Notices are what the operator should know of the database, such as a table left out.
	Notices []postgres.Notice `json:"notices,omitempty"`
	// Waiting says which of its work stands still for other sessions, and names those.
	Waiting []string `json:"waiting,omitempty"`
	// Snapshots are the unfinished copies, and the latest that have ended.
	Snapshots []Snapshot `json:"snapshots,omitempty"`

	// Events and Bytes count committed records, and their keys and values.
	Events     uint64        `json:"events"`
	Bytes      uint64        `json:"bytes"`
	Commits    uint64        `json:"commits"`
	CommitTime time.Duration `json:"commit_time_ns"`
	LastCommit time.Time     `json:"last_commit,omitzero"`
	// DeadLetters counts the records that errors.tolerance=all has skipped.
	DeadLetters uint64 `json:"dead_letters"`

	// LSN is the stored position.
	LSN uint64 `json:"lsn"`
	SlotStatus
}

// statusBoard is a Status that any goroutine may update.
type statusBoard struct {
	mu     sync.Mutex
	status Status
	// commitLag is the time from the newest published change's commit in PostgreSQL to the last commit in Kafka.
	commitLag time.Duration
	// storedTxID is the last transaction of the stored position.
	storedTxID uint32
	// storeInterval is how long the stored position may trail while only other tables change.
	storeInterval time.Duration
	// The running session's; nil between sessions.
	writer *kafka.Writer
	source *postgres.Source
}

// Status returns the task's present state. Any goroutine may call it.
func (t *Task) Status() Status {
	board := &t.status
	board.mu.Lock()
	defer board.mu.Unlock()
	status := board.status
	if status.Phase == Stopped {
		return status
	}
	if board.source != nil {
		status.Notices = board.source.Notices()
		for i := range status.Notices {
			status.Notices[i].Message = t.job.Redact(status.Notices[i].Message)
		}
	}
	now := time.Now()
	slot, lockWaits := t.meter.read(status.LSN, now)
	status.SlotStatus, status.Waiting = slot, waitsOf(&status, lockWaits)
	status.Lag = board.lag(slot.Lag, len(lockWaits) > 0, now)
	if board.writer != nil {
		if stalled := board.writer.Stalled(); stalled > kafkaPatience {
			status.Phase, status.Error = Retrying, fmt.Sprintf("Kafka has acknowledged nothing for %s", stalled.Round(time.Second))
			if status.Lag == nil || *status.Lag < stalled {
				status.Lag = &stalled
			}
		}
	}
	return status
}

// lag combines the lag of the last commit with backlog, the age of the WAL beyond that commit. The
// first is exact while commits come, and the second goes on growing when they do not.
func (b *statusBoard) lag(backlog *time.Duration, blocked bool, now time.Time) *time.Duration {
	sinceCommit := now.Sub(b.status.LastCommit)
	switch {
	case backlog == nil || *backlog == 0:
		if sinceCommit < 2*watchInterval {
			return new(b.commitLag)
		}
		return backlog
	case b.status.Phase == Streaming && !blocked && *backlog < b.storeInterval+watchInterval:
		// That WAL may hold nothing of the captured tables.
		return new(b.commitLag)
	}
	return new(max(*backlog, b.commitLag+min(*backlog, sinceCommit)))
}

func (b *statusBoard) update(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.status)
}

func (b *statusBoard) attach(writer *kafka.Writer, source *postgres.Source) {
	b.update(func(*Status) { b.writer, b.source = writer, source })
}

func (b *statusBoard) attachedSource() *postgres.Source {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.source
}

func (b *statusBoard) setPhase(phase Phase) {
	b.update(func(status *Status) { status.Phase, status.Error = phase, "" })
}

func (b *statusBoard) retrying(cause string) {
	b.update(func(status *Status) {
		status.Phase, status.Error = Retrying, cause
		status.Retries++
	})
}

func (b *statusBoard) resumed(position *offsets.Position) {
	b.update(func(status *Status) { status.LSN, b.storedTxID = position.LSN, position.TxID })
}

func (b *statusBoard) committed(commit *kafka.Commit) {
	b.update(func(status *Status) {
		position := &commit.Offset.Position
		// A heartbeat is a record too, and its position still names the last transaction, however old.
		streamed := position.TxID != b.storedTxID && position.TxID != 0 || position.Split.TxID != 0
		status.LastCommit, b.commitLag = time.Now(), 0
		if commit.Records > 0 && streamed && status.Phase == Streaming {
			b.commitLag = max(0, status.LastCommit.Sub(time.UnixMicro(position.Micros)))
		}
		status.LSN, b.storedTxID = position.LSN, position.TxID
		status.Events += uint64(commit.Records)
		status.Bytes += uint64(commit.Bytes)
		status.Commits++
		status.CommitTime += commit.Took
	})
}
