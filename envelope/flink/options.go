// Package flink does to Debezium's records what a Flink CDC job does to its own: it projects,
// routes and formats them, and tells of schema changes. It plans once for each shape of a table.
package flink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/flinksql"
	"github.com/walfeed/walfeed/schema/java"
)

// Format is the layout of a record's value.
type Format string

// The formats.
const (
	DebeziumJSON Format = "debezium-json"
	CanalJSON    Format = "canal-json"
	UpsertJSON   Format = "upsert-json" // the row, and a tombstone for a delete
	DorisJSON    Format = "doris-json"  // the row, with DeleteFlag
)

// DeleteFlag is the field of a DorisJSON row that is 1 for a delete and otherwise 0.
const DeleteFlag = "__deleted"

// Options are the parts of a job that shape records. They are never changed once shared.
type Options struct {
	Records *envelope.Options

	// TableTopics names topics by table ids, without the topic prefix.
	TableTopics     bool
	IncludeDatabase bool
	Routes          []Route
	FirstRoute      bool // only the first matching route fires
	Mapping         []TopicRule
	Topic           string // of all tables

	Transforms []Rule // the first that matches a table applies
	Queries    []Rule // each that matches applies; a table that none matches is not published

	Format Format
	// ForFlink says that consumers expect Flink's records, among which there is no truncate.
	ForFlink bool
	Upserts  bool // consumers need no old rows
	// Pipeline follows the Kafka sink of a YAML job: the key starts with TableId, and source.db is the schema.
	Pipeline      bool
	CSVKey        bool
	AllToZero     bool
	TableHeaders  bool
	Headers       [][2]string
	PlainDecimals bool
	Zone          *time.Location // of timestamps without one

	SchemaTopic string // empty when schema changes are not published
	Behavior    Behavior
}

// Rule projects the tables that it matches.
type Rule struct {
	Tables     java.Patterns
	Projection flinksql.Projection // nil for all columns
	Key        []string            // of the projected columns; nil for the table's key
	SoftDelete bool                // deletes become inserts
	Topic      string              // empty for the table's own
	Format     Format              // empty for that of the Options
}

// Route gives the tables that it matches another id.
type Route struct {
	Source *java.Regexp
	Sink   string
	Symbol string // stands in Sink for the source table's name; without it, $1 stands for a group
}

// TopicRule gives the tables that it matches a topic.
type TopicRule struct {
	Tables java.Patterns
	Topic  string
}

// rules returns the rules that a table's records go through.
func (o *Options) rules(table schema.TableID) []Rule {
	misses := func(rule Rule) bool { return !rule.Tables.Match(table.String()) }
	if len(o.Queries) > 0 {
		return slices.DeleteFunc(slices.Clone(o.Queries), misses)
	}
	for _, rule := range o.Transforms {
		if !misses(rule) {
			return []Rule{rule}
		}
	}
	return []Rule{{}}
}

// outputs plans for a shape. If settle is given, it may change each rule's columns.
func (o *Options) outputs(shape *envelope.Shape, topic string, settle func(rule int, columns []Column) ([]Column, error)) ([]*Output, error) {
	id := o.tableID(shape.Table.ID)
	sinks, err := o.route(id)
	if err != nil {
		return nil, fmt.Errorf("routing table %s: %w", shape.Table.ID, err)
	}
	var outputs []*Output
	for i, rule := range o.rules(shape.Table.ID) {
		projected, err := o.project(shape, id, rule)
		if err == nil && settle != nil {
			projected.Columns, err = settle(i, projected.Columns)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", shape.Table.ID, err)
		}
		for _, sink := range sinks {
			output := &Output{projection: projected, ID: sink, Format: cmp.Or(rule.Format, o.Format), options: o, softDelete: rule.SoftDelete}
			if output.Topic = cmp.Or(rule.Topic, o.topic(sink)); output.Topic == "" {
				output.Topic = topic
			}
			if rule.SoftDelete {
				output.unkept = projected.firstUnlogged(projected.Columns, o.Records.FieldNames)
			}
			output.plan(shape)
			outputs = append(outputs, output)
		}
	}
	return outputs, nil
}
