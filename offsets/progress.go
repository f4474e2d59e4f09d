package offsets

import "slices"

// Progress says what is left to copy. It is never
// changed once it is part of an Offset. Tables are named by OID.
type Progress struct {
	// Copies are the unfinished copies, oldest first.
	Copies []Copy `json:"copies,omitempty"`

	stored storedText
}

// FirstCopy reports whether the connector's first copy is unfinished. p may be nil.
func (p *Progress) FirstCopy() bool {
	return p != nil && slices.ContainsFunc(p.Copies, func(c Copy) bool { return c.Kind == CopyFirst })
}

// CopyKind is the reason for a copy.
type CopyKind string

// The kinds of copy.
const (
	CopyFirst    CopyKind = "initial"     // the topics hold nothing of these tables yet
	CopyRepeat   CopyKind = "repeat"      // snapshot.mode=always
	CopyCreated  CopyKind = "created"     // tables that were made under the connector, whose topics hold nothing yet
	CopyAdded    CopyKind = "added"       // older tables that were captured later
	CopyBackfill CopyKind = "incremental" // on request, beside the stream
	CopyBlocking CopyKind = "blocking"    // on request, while the stream waits
)

// Copy is an unfinished copy of some tables.
type Copy struct {
	ID     string   `json:"id"`
	Kind   CopyKind `json:"kind"`
	Paused bool     `json:"paused,omitempty"`
	// KeyColumn is the requested chunk key, if any.
	KeyColumn string   `json:"key_column,omitempty"`
	Filters   []Filter `json:"filters,omitempty"`

	// Pending holds the tables that are not finished. The other sets are parts of it.
	Pending TableSet `json:"pending"`
	// Opened tables may have rows in their topics, if only aborted ones.
	Opened TableSet `json:"opened,omitempty"`
	// Stale tables are owed a truncate event before their rows.
	Stale TableSet `json:"stale,omitempty"`
	// Loose tables have older rows in their topics, so no change may be withheld.
	Loose TableSet `json:"loose,omitempty"`
	// Parts describes the tables that are partly copied.
	Parts []Part `json:"parts,omitempty"`
}

// Filter is the SQL that narrows a requested copy of some tables.
type Filter struct {
	Tables TableSet `json:"tables"`
	SQL    string   `json:"sql"`
}

// Part is the state of a table that is partly copied.
type Part struct {
	Table uint32      `json:"table"`
	Key   []KeyColumn `json:"key"`
	Left  []Range     `json:"left"` // not copied yet
	Rows  int64       `json:"rows"` // copied so far
}

// KeyColumn is a column of a chunk key, with all that decides its order.
type KeyColumn struct {
	Name      string `json:"name"`
	Type      uint32 `json:"type"`
	Collation uint32 `json:"collation,omitempty"`
}

// Range holds the keys from Low up to, but without, High.
type Range struct {
	Low  Bound `json:"low,omitempty"`
	High Bound `json:"high,omitempty"`
}

// Bound holds the first columns of a key as PostgreSQL prints them. An empty
// Bound leaves its end of a Range open.
type Bound []string
