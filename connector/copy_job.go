package connector

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/offsets"
)

// smallTableBytes is the size under which tables keep Debezium's order.
const smallTableBytes = 64 << 20

// copyJob is an unfinished copy: an offsets.Copy at work.
type copyJob struct {
	id        string
	kind      offsets.CopyKind
	paused    bool
	keyColumn string
	tables    []*jobTable // in the order of copying; those that are done stay
	untouched bool        // begun in this session
	measured  bool
	ended     bool
	abandon   func() // ends its running round
	// unfinishedRows estimates the size of the tables that were not done at the last checkpoint.
	unfinishedRows int64

	// live is set while the job is copied beside the stream, withholding nothing.
	live bool
	// What a live job waits for.
	watched  bool // its blockers have been looked up, and commits are noted since
	blockers snapshot.Blockers
	slotless bool      // no slot could be had for an exact round
	retryAt  time.Time // when to ask for a slot again

	waiting string // why it cannot go on
}

// jobTable is a table of a job.
type jobTable struct {
	snapshot.Table
	name      string
	requested string // the request's SQL for it

	began    time.Time // zero until its first rows of this session
	rowsThen int64
	ended    time.Time // zero until it is reported as done
}

func newJobTable(oid uint32) *jobTable { return &jobTable{Table: snapshot.Table{OID: oid}} }

func newCopyJob(id string, kind offsets.CopyKind, oids []uint32) *copyJob {
	job := &copyJob{id: id, kind: kind, live: kind != offsets.CopyFirst && kind != offsets.CopyRepeat && kind != offsets.CopyCreated}
	for _, oid := range oids {
		job.tables = append(job.tables, newJobTable(oid))
	}
	return job
}

// resumeCopyJob continues a copy that an earlier session left.
func resumeCopyJob(stored *offsets.Copy) *copyJob {
	job := newCopyJob(stored.ID, stored.Kind, stored.Pending)
	job.paused, job.keyColumn = stored.Paused, stored.KeyColumn
	for _, t := range job.tables {
		t.Opened, t.Stale, t.Loose = stored.Opened.Has(t.OID), stored.Stale.Has(t.OID), stored.Loose.Has(t.OID)
		t.Tainted = t.Opened
		if i := slices.IndexFunc(stored.Parts, func(p offsets.Part) bool { return p.Table == t.OID }); i >= 0 {
			t.Resume(stored.Parts[i])
			t.rowsThen = t.Rows()
		}
		if i := slices.IndexFunc(stored.Filters, func(f offsets.Filter) bool { return f.Tables.Has(t.OID) }); i >= 0 {
			t.requested = stored.Filters[i].SQL
		}
	}
	return job
}

// store returns the job's stored form.
func (j *copyJob) store() offsets.Copy {
	pending := j.pending()
	having := func(test func(*jobTable) bool) offsets.TableSet {
		var oids []uint32
		for _, t := range pending {
			if test(t) {
				oids = append(oids, t.OID)
			}
		}
		return offsets.NewTableSet(oids...)
	}
	stored := offsets.Copy{
		ID: j.id, Kind: j.kind, Paused: j.paused, KeyColumn: j.keyColumn,
		Pending: having(func(*jobTable) bool { return true }),
		Opened:  having(func(t *jobTable) bool { return t.Opened }),
		Stale:   having(func(t *jobTable) bool { return t.Stale || t.Whole && j.fresh() }),
		Loose:   having(func(t *jobTable) bool { return t.Loose }),
	}
	filtered := map[string][]uint32{}
	for _, t := range pending {
		if part, partly := t.Part(); partly {
			stored.Parts = append(stored.Parts, part)
		}
		if t.requested != "" {
			filtered[t.requested] = append(filtered[t.requested], t.OID)
		}
	}
	for _, sql := range slices.Sorted(maps.Keys(filtered)) {
		stored.Filters = append(stored.Filters, offsets.Filter{Tables: offsets.NewTableSet(filtered[sql]...), SQL: sql})
	}
	return stored
}

func (j *copyJob) pending() []*jobTable {
	return slices.DeleteFunc(slices.Clone(j.tables), (*jobTable).Done)
}

// fresh reports whether the topics hold nothing of what the job has not copied.
func (j *copyJob) fresh() bool {
	return (j.kind == offsets.CopyFirst || j.kind == offsets.CopyCreated) && !j.live
}

// goLive stops withholding, for good: from here on the topics hold changes to
// ranges that are not copied, and so need their deletes too.
func (j *copyJob) goLive() {
	j.live = true
	for _, t := range j.tables {
		t.Loose, t.NeedsExactRound = true, false
	}
}

// interrupt ends the job's round, if one is running.
func (j *copyJob) interrupt() {
	if j.abandon != nil {
		j.abandon()
	}
}

// steerable reports whether the job can be paused or cancelled.
func (j *copyJob) steerable() bool {
	return j.kind != offsets.CopyFirst && j.kind != offsets.CopyRepeat
}

// onRequest reports whether the job can fail without leaving a topic incomplete.
func (j *copyJob) onRequest() bool {
	return j.kind == offsets.CopyBackfill || j.kind == offsets.CopyBlocking
}

// incremental reports whether Debezium would call the job an incremental snapshot.
func (j *copyJob) incremental() bool {
	return j.kind == offsets.CopyBackfill || j.kind == offsets.CopyAdded || j.kind == offsets.CopyCreated
}

// phase returns what the task is said to be doing while the job runs.
func (j *copyJob) phase() Phase {
	if j.incremental() {
		return Streaming
	}
	return Copying
}

// sort puts the tables in the order of copying, given their order in the publication.
func (j *copyJob) sort(order config.TableOrder, rank func(oid uint32) int) {
	weight := func(t *jobTable) int64 {
		switch _, partly := t.Part(); {
		case partly:
			return -1 << 62
		case order == config.RowsAscending:
			return t.Estimate
		case order == config.RowsDescending:
			return -t.Estimate
		default:
			return max(t.Bytes, smallTableBytes)
		}
	}
	slices.SortFunc(j.tables, func(a, b *jobTable) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(rank(a.OID), rank(b.OID)))
	})
}

func engineTables(tables []*jobTable) []*snapshot.Table {
	inner := make([]*snapshot.Table, len(tables))
	for i, t := range tables {
		inner[i] = &t.Table
	}
	return inner
}

func tableOIDs(tables []*jobTable) []uint32 {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.OID
	}
	return oids
}
