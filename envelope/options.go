package envelope

import (
	"log/slog"
	"sync/atomic"

	"github.com/walfeed/walfeed/schema/java"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// Options shape a connector's records. They are never changed once shared.
// But for Metadata, zero values are walfeed's defaults.
type Options struct {
	TopicPrefix string
	Database    string
	RunID       string
	Logger      *slog.Logger // nil for the default one
	// UncheckedText is set by a connection, before any row is read through it, whose
	// text may hold bytes that are not UTF-8. It may be nil.
	UncheckedText *atomic.Bool

	Types   pgtypes.Options
	Topics  TopicNaming
	Columns ColumnRules

	SchemaNames Adjustment
	FieldNames  Adjustment

	Skipped          []Op
	SkipUnchanged    bool // drop updates that leave every published column as it was
	NoTombstones     bool
	NoContextHeaders bool
	Transactions     bool        // publish transaction metadata
	Metadata         []string    // of MetadataKeys; the fields that close the envelope
	Messages         java.Filter // by prefix

	BadValues Tolerance // a tolerated value that its schema cannot hold becomes null
	BadEvents Tolerance // a tolerated change that cannot be made a record is dropped

	// DebeziumShape sends a truncate to one partition only.
	DebeziumShape bool
	// DebeziumValues keeps Debezium's wrong values and leaks: filler in keys and
	// new rows, one option per column, and no masks on keys or on other types than text.
	DebeziumValues bool
}

// Tolerance says what a failure leads to.
type Tolerance uint8

// The responses to a failure.
const (
	Fail Tolerance = iota
	Warn
	Skip
)

// ColumnRules choose and rewrite columns. Their patterns match schema.table.column.
type ColumnRules struct {
	Filter java.Filter
	// Keys replace the key of each table that they match, in their order.
	Keys           []java.Patterns
	AsText         java.Patterns
	Truncations    []LengthRule
	Masks          []LengthRule
	Hashes         []HashRule
	Propagate      java.Patterns
	PropagateTypes java.Patterns // these match schema.table.type
}

// LengthRule cuts values to a length, or replaces them by as many asterisks.
type LengthRule struct {
	Columns java.Patterns
	Length  int
}

func (o *Options) logger() *slog.Logger {
	if o.Logger == nil {
		return slog.Default()
	}
	return o.Logger
}

func (o *Options) checksEncoding() bool { return o.UncheckedText != nil && o.UncheckedText.Load() }
