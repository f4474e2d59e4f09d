// Package snapshot copies tables in chunks, with parallel readers that share one
// snapshot of the database. It writes nothing to the database.
package snapshot

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// Table is one table of a copy, and outlives rounds. While a round runs, only
// the round's callbacks may touch it, apart from Rows.
type Table struct {
	OID uint32
	Spec

	// Bytes and Estimate are the table's size and rows by the server's statistics.
	Bytes, Estimate int64
	// First marks the table whose first row is the copy's first.
	First bool

	Opened bool // see offsets.Copy
	Stale  bool
	Loose  bool
	// Tainted is set when rows of an interrupted attempt may be in the topic.
	Tainted bool
	// Whole is set once the table is read in a way that cannot resume. Its rows
	// then commit as they come, and a new attempt owes a truncate event.
	Whole bool
	// NeedsExactRound is set by a live round that met a table whose records have
	// no key, so that a repeated change would be a second row.
	NeedsExactRound bool

	rows atomic.Int64
	done bool
	// key is nil until the table is first split, and for one that is read whole.
	key  []offsets.KeyColumn
	left []*span // in key order; nil with key

	// chunkRows follows the speed of earlier chunks; 0 until the first is planned.
	chunkRows int
	placement *placement

	scope        lockScope
	lockedSince  time.Time // when another session's lock first kept the readers out; zero if none does
	columnGrants bool      // the role may read only some of its columns
	rowSecurity  bool      // policies apply to the role
}

// Spec says what to read of a table.
type Spec struct {
	Shape       *schema.Table
	Partitioned bool
	Leaves      []uint32 // the partitions whose rows go to its topic
	RowFilter   string   // the publication's
	Filter      string   // a condition that the user asked for
	Select      string   // a statement that replaces the table
	// Subset is set when Filter or Select was requested for this copy alone,
	// which then does not replace what the topic holds.
	Subset    bool
	KeyColumn string // the chunk key that the user asked for
	// Hidden says whether a column's values must stay out of the stored offset.
	Hidden func(column string) bool
}

// span is a range of a table that is not copied yet.
type span struct {
	offsets.Range
	taken bool
	dense bool // arithmetic put too many rows in it
}

// openBytes is about how much is marked as opened at a time. Only opened tables
// need mending after a crash, and each opening costs a commit.
const openBytes = 64 << 20

// OpenNext marks up to most further tables as opened. That must be stored before a round reads them.
func OpenNext(tables []*Table, most int) {
	var bytes int64
	for _, t := range tables {
		if !t.Opened && most > 0 && bytes < openBytes {
			t.Opened, most, bytes = true, most-1, bytes+t.Bytes
		}
	}
}

// Rows returns the number of rows copied so far. It is safe at any time.
func (t *Table) Rows() int64 { return t.rows.Load() }

// Done reports whether the whole table is copied.
func (t *Table) Done() bool { return t.done }

// Locked reports whether another session's lock kept the readers out at their last attempt.
func (t *Table) Locked() bool { return !t.lockedSince.IsZero() }

// Part returns the stored form of a table that is partly copied.
func (t *Table) Part() (part offsets.Part, partly bool) {
	if !t.partly() {
		return part, false
	}
	part = offsets.Part{Table: t.OID, Key: t.key, Rows: t.Rows()}
	for _, s := range t.left {
		if last := len(part.Left) - 1; last >= 0 && slices.Equal(part.Left[last].High, s.Low) {
			part.Left[last].High = s.High
		} else {
			part.Left = append(part.Left, s.Range)
		}
	}
	return part, true
}

// Resume continues from a stored Part.
func (t *Table) Resume(part offsets.Part) {
	t.key = part.Key
	t.rows.Store(part.Rows)
	for _, r := range part.Left {
		t.left = append(t.left, &span{Range: r})
	}
}

// partly reports whether some ranges are copied and some are not.
func (t *Table) partly() bool {
	if t.done || t.key == nil {
		return false
	}
	var reached offsets.Bound
	for _, s := range t.left {
		if !slices.Equal(s.Low, reached) {
			return true
		}
		reached = s.High
	}
	return len(reached) > 0
}

// CheckKeyColumn refuses a requested chunk key that would lose rows. Where
// changes are withheld, it must also tell which range a delete belongs to.
func (s *Spec) CheckKeyColumn(withholding bool) error {
	if s.KeyColumn == "" {
		return nil
	}
	var problem string
	switch i := s.Shape.ColumnIndex(s.KeyColumn); {
	case i < 0:
		problem = "the table has no such column"
	case !s.Shape.Columns[i].NotNull:
		problem = "it can be NULL, and such rows would be in no chunk"
	case withholding && !s.Shape.Columns[i].InIdentity:
		problem = fmt.Sprintf("it is outside the replica identity, so a delete could not be placed (ALTER TABLE %s REPLICA IDENTITY FULL would do)",
			s.Shape.ID.SQL())
	case s.Hidden(s.KeyColumn):
		problem = "it is masked or excluded, and chunk bounds are stored in the offset"
	default:
		return nil
	}
	return fmt.Errorf("table %s cannot be split by column %q: %s; choose another chunk key column, or none", s.Shape.ID, s.KeyColumn, problem)
}

// from returns the table as it goes in a FROM clause. Child tables have topics
// of their own; partitions do not.
func (s *Spec) from() string {
	if s.Partitioned {
		return s.Shape.ID.SQL()
	}
	return "ONLY " + s.Shape.ID.SQL()
}
