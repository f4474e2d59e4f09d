// Package wal reads a logical replication stream and acknowledges it.
package wal

import "github.com/walfeed/walfeed/schema"

// Kind is the kind of an Event.
type Kind uint8

// The kinds of event.
const (
	// Nothing means that a read was cut short, or that a message was of no interest.
	Nothing Kind = iota
	// Keepalive says that everything committed before LSN has been sent. The
	// server sends one whenever it has caught up with the WAL.
	Keepalive
	Begin
	Commit
	Origin
	Insert
	Update
	Delete
	Truncate
	Message
)

// Event is one message of the stream. Only the fields that its Kind names are
// set, and what they refer to is valid until the next event is read.
type Event struct {
	Kind Kind
	// LSN is the message's place in the WAL: the transaction's end for a Commit.
	LSN uint64
	// Relation, on an event of any kind, is a table's shape from here on. It has
	// only what the stream tells: OID, ID, Identity, and each column's Name,
	// Type.OID, Modifier and InIdentity. For a type that is not built in, Type.Name
	// may be its schema.name, or that of the type beneath a domain. The receiver may keep it.
	Relation *schema.Table

	// Begin
	TxID      uint32
	Micros    int64  // commit time, since 1970
	CommitLSN uint64 // where the commit record starts; 0 if the plugin does not say

	// Origin
	Origin    string
	OriginLSN uint64

	// Insert, Update and Delete
	Table   uint32
	Before  schema.Row // nil when there is no old row
	After   schema.Row // nil for a Delete
	KeyOnly bool       // Before holds just the replica identity

	// Truncate
	Tables []uint32

	// Message
	Transactional bool
	Prefix        string
	Content       []byte
}

// Decoder understands one output plugin.
type Decoder interface {
	// Arguments returns the plugin's options for START_REPLICATION.
	Arguments() []string
	// Decode fills in an event whose LSN is set, whose Kind is Nothing and whose
	// Relation is nil. The event may borrow from payload.
	Decode(payload []byte, event *Event) error
	// Release drops all that the decoder borrows from earlier payloads.
	Release()
}
