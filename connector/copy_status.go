package connector

import (
	"slices"
	"time"

	"github.com/walfeed/walfeed/offsets"
)

// keptSnapshots is how many ended snapshots the status still shows.
const keptSnapshots = 20

// SnapshotState is where a snapshot stands.
type SnapshotState string

// The states of a snapshot.
const (
	SnapshotRunning   SnapshotState = "running"
	SnapshotWaiting   SnapshotState = "waiting"
	SnapshotPaused    SnapshotState = "paused"
	SnapshotCompleted SnapshotState = "completed"
	SnapshotCancelled SnapshotState = "cancelled"
	SnapshotFailed    SnapshotState = "failed"
)

// Ended reports whether the state is final.
func (s SnapshotState) Ended() bool {
	return s == SnapshotCompleted || s == SnapshotCancelled || s == SnapshotFailed
}

// Snapshot is the progress of one copy of some tables.
type Snapshot struct {
	ID    string           `json:"id"`
	Kind  offsets.CopyKind `json:"kind"`
	State SnapshotState    `json:"state"`
	// Detail says what it waits for, or why it failed.
	Detail string `json:"detail,omitempty"`
	// Tables lacks those that were finished before the last restart.
	Tables []TableProgress `json:"tables"`
}

// TableProgress is the progress of one table of a Snapshot.
type TableProgress struct {
	Table         string `json:"table"`
	Rows          int64  `json:"rows"`
	EstimatedRows int64  `json:"estimated_rows"`
	// RowsPerSecond and SecondsLeft are 0 until they are known.
	RowsPerSecond int64 `json:"rows_per_second"`
	SecondsLeft   int64 `json:"seconds_left"`
	Done          bool  `json:"done"`
}

func (j *copyJob) status(now time.Time) Snapshot {
	status := Snapshot{ID: j.id, Kind: j.kind, State: SnapshotRunning, Tables: make([]TableProgress, len(j.tables))}
	switch {
	case j.paused:
		status.State = SnapshotPaused
	case j.waiting != "":
		status.State, status.Detail = SnapshotWaiting, j.waiting
	}
	for i, t := range j.tables {
		status.Tables[i] = t.progress(now)
	}
	return status
}

func (t *jobTable) progress(now time.Time) TableProgress {
	rows := t.Rows()
	progress := TableProgress{Table: t.name, Rows: rows, EstimatedRows: max(t.Estimate, rows), Done: t.Done()}
	if !t.ended.IsZero() {
		now, progress.EstimatedRows = t.ended, rows
	}
	if took := now.Sub(t.began).Seconds(); !t.began.IsZero() && took > 0 && rows > t.rowsThen {
		rate := float64(rows-t.rowsThen) / took
		progress.RowsPerSecond, progress.SecondsLeft = int64(rate), int64(float64(progress.EstimatedRows-rows)/rate+0.5)
	}
	return progress
}

// showSnapshot replaces the list, since callers of Status share the old one.
func (b *statusBoard) showSnapshot(snapshot Snapshot) {
	b.update(func(status *Status) {
		all := slices.Clone(status.Snapshots)
		if i := slices.IndexFunc(all, func(s Snapshot) bool { return s.ID == snapshot.ID }); i >= 0 {
			all[i] = snapshot
		} else {
			all = append(all, snapshot)
		}
		ended := 0
		for i := len(all) - 1; i >= 0; i-- {
			if all[i].State.Ended() {
				if ended++; ended > keptSnapshots {
					all = slices.Delete(all, i, i+1)
				}
			}
		}
		status.Snapshots = all
	})
}

// forgetSnapshots drops the unfinished ones that a new session has not found in the offset.
// The others stay listed all through a reconnect, since callers poll them by id.
func (b *statusBoard) forgetSnapshots(resumed []*copyJob) {
	b.update(func(status *Status) {
		status.Snapshots = slices.DeleteFunc(slices.Clone(status.Snapshots), func(s Snapshot) bool {
			return !s.State.Ended() && !slices.ContainsFunc(resumed, func(job *copyJob) bool { return job.id == s.ID })
		})
	})
}
