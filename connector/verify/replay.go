package verify

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/consumer"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// event is what a comparison needs of a record.
type event struct {
	Op     string                     `json:"op"`
	After  map[string]json.RawMessage `json:"after"`
	Source *struct {
		Version string `json:"version"`
		Millis  int64  `json:"ts_ms"`
		Schema  string `json:"schema"`
		Table   string `json:"table"`
		TxID    uint64 `json:"txId"`
		LSN     uint64 `json:"lsn"`
	} `json:"source"`

	key       string
	tombstone bool
}

// decode leaves Op empty for a record that is no change event.
func (v *verifier) decode(ctx context.Context, record *kgo.Record) (e event, err error) {
	key, value, err := v.decoder.Decode(ctx, record)
	if err != nil {
		return e, err
	}
	if value.Payload != nil && json.Unmarshal(value.Payload, &e) != nil {
		e = event{}
	}
	e.key, e.tombstone = string(key.Payload), record.Value == nil
	return e, nil
}

func (v *verifier) cells(row map[string]json.RawMessage, updated bool) []cell {
	cells := make([]cell, 0, len(row))
	for name, value := range row {
		hash := maphash.Bytes(v.seed, value)
		if string(value) == "null" {
			hash = nullHash
		} else if updated && v.placeholders[string(value)] {
			hash = unchangedHash
		}
		cells = append(cells, cell{v.names.id(name), hash})
	}
	return cells
}

// placeholders returns the placeholder as a column of text, bytes, text array or integer array holds it.
func placeholders(cfg *config.Config) map[string]bool {
	text := cfg.Records.Types.Placeholder
	if text == nil {
		text = []byte(pgtypes.DefaultPlaceholder)
	}
	quoted := string(java.AppendJSONString(nil, text))
	return map[string]bool{
		quoted: true, `"` + base64.StdEncoding.EncodeToString(text) + `"`: true,
		"[" + quoted + "]": true, strings.ReplaceAll(fmt.Sprintf("%d", text), " ", ","): true,
	}
}

// replay is one reading of all topics.
type replay struct {
	*verifier
	events    spill
	truncates *truncates
	report    *Report
}

func (r *replay) readTopic(ctx context.Context, index int) error {
	topic := &r.report.Topics[index]
	err := consumer.Replay(ctx, r.Client, topic.Name, func(record *kgo.Record) error {
		topic.Records++
		e, err := r.decode(ctx, record)
		if err != nil {
			return err
		}
		if e.tombstone {
			return r.events.add(&entry{Topic: index, Key: e.key, Kind: deleted, Place: placeOf(record)})
		}
		if e.Op == "" || e.Source == nil {
			return fmt.Errorf("topic %s, partition %d, offset %d: the record is not a change event", topic.Name, record.Partition, record.Offset)
		}
		return r.add(index, record, &e)
	})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return err
}

func placeOf(record *kgo.Record) place {
	return place{Partition: record.Partition, Offset: record.Offset, Millis: record.Timestamp.UnixMilli()}
}

func (r *replay) add(topic int, record *kgo.Record, e *event) error {
	table, op := schema.TableID{Schema: e.Source.Schema, Name: e.Source.Table}, envelope.Op(e.Op[0])
	next := entry{Topic: topic, Key: e.key, Table: r.names.id(table.String()), Place: placeOf(record)}
	if op != envelope.Read {
		next.Place.LSN = e.Source.LSN
	}
	next.ByDebezium = e.Source.Version != envelope.Version
	r.report.byDebezium = r.report.byDebezium || next.ByDebezium
	isLater := cmp.Or(r.positions[table], r.latest).precedes(e)
	switch {
	case op == envelope.Truncate:
		r.truncates.add(&next, isLater)
		return nil
	case isLater || r.truncates.followsLaterOne(&next):
		next.Kind = later
	case op == envelope.Delete:
		next.Kind = deleted
	default:
		// Debezium's consumers keep the old value in place of a placeholder. walfeed's are promised the row, or told that it is incomplete.
		next.Incomplete = slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == envelope.UnavailableHeader })
		next.Cells = r.cells(e.After, op != envelope.Read && !next.Incomplete)
	}
	return r.events.add(&next)
}
