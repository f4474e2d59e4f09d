package connector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/postgres"
)

// waitsOf says what work stands still for other sessions. The server's own account of a wait
// is added unless a notice or a snapshot names the same sessions, which it does with more to say.
func waitsOf(status *Status, lockWaits []postgres.LockWait) (waits []string) {
	for _, notice := range status.Notices {
		if notice.Waiting {
			waits = append(waits, notice.Message)
		}
	}
	for _, snapshot := range status.Snapshots {
		isQueued := slices.ContainsFunc(status.Snapshots, func(other Snapshot) bool { return strings.HasSuffix(snapshot.Detail, "snapshot "+other.ID) })
		if snapshot.State == SnapshotWaiting && !isQueued {
			waits = append(waits, fmt.Sprintf("snapshot %s waits for %s", snapshot.ID, snapshot.Detail))
		}
	}
	named := blockerName.FindAllString(strings.Join(waits, "\n"), -1)
	for _, wait := range lockWaits {
		isNew := slices.ContainsFunc(wait.Blockers, func(blocker string) bool { return !slices.Contains(named, blocker) })
		if isNew && !slices.Contains(waits, wait.Message) {
			waits = append(waits, wait.Message)
		}
	}
	return waits
}

var blockerName = regexp.MustCompile(`pid \d+|a prepared transaction`)
