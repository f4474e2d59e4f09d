// Package envelope turns PostgreSQL's changes into Debezium's records.
package envelope

import "github.com/walfeed/walfeed/schema"

// Op is the kind of a change, as the envelope's op field spells it.
type Op byte

// The kinds of change.
const (
	Read     Op = 'r'
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
)

// Change is one event of a table, from the stream or from a snapshot. Its rows
// are borrowed for the length of the call that receives it.
type Change struct {
	Op     Op
	Before schema.Row // nil when PostgreSQL sent no old row
	After  schema.Row // nil for Delete and Truncate
	// KeyOnly is set when Before holds just the replica identity's columns.
	KeyOnly bool
	// Reread lists the columns of After that were read from the table after
	// the event, and so may be newer than it.
	Reread []int
	Source Source

	shrunk     bool // a re-read value was taken out of After
	deleteSent bool // the delete of this key change has been sent
	isRest     bool // it is what is left of a rejected change
}

// Source says where and when a change was made.
type Source struct {
	LSN            uint64 // of the change, or the position that a snapshot belongs to; 0 when unknown
	PreviousCommit uint64 // end LSN of the transaction before; 0 when unknown
	TxID           uint64 // 0 when there is none
	Micros         int64  // commit or snapshot time, since 1970
	Snapshot       SnapshotMark
	Origin         string // the replication origin; empty for a local change
	OriginLSN      uint64
}

// SnapshotMark is a row's place in a snapshot.
type SnapshotMark uint8

// The values of source.snapshot.
const (
	NotSnapshot SnapshotMark = iota
	SnapshotMiddle
	SnapshotFirst
	SnapshotFirstInTable
	SnapshotLastInTable
	SnapshotLast
	SnapshotIncremental
)
