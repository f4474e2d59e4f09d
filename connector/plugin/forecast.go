package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/worker"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
)

// Forecast says how a connector would fare under walfeed.
type Forecast struct {
	// Problems would keep it from running.
	Problems []string `json:"problems,omitempty"`
	// Start says where it would begin.
	Start string `json:"start,omitempty"`
	// Captured says how many of the tables that the lists match are among Tables.
	Captured string `json:"captured,omitempty"`
	// SQL is a script that lets it capture the rest.
	SQL      string   `json:"sql,omitempty"`
	Tables   []string `json:"tables,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Differences are what it would do otherwise than Debezium.
	Differences []string `json:"differences,omitempty"`
}

// Predict looks at a connector's keys, its stored offsets and its database, and changes none of them.
// locate may add to a problem where its key was written.
func Predict(ctx context.Context, prepared *worker.Prepared, stored []worker.Offset, locate func(error) error) Forecast {
	var f Forecast
	lines := func(problems []config.Problem) (texts []string) {
		for _, problem := range problems {
			texts = append(texts, prepared.Redact(locate(config.Problems{problem})).Error())
		}
		return texts
	}
	f.Problems, f.Warnings = lines(prepared.Problems), lines(prepared.Warnings)
	parsed, offset, err := ParseAt(prepared.Job.Properties, stored)
	if problems, ok := errors.AsType[config.Problems](err); ok {
		f.Problems = append(f.Problems, lines(problems)...)
	} else if err != nil {
		f.Problems = append(f.Problems, err.Error())
	}
	if err != nil {
		return f
	}
	parsed.NoteOffset(offset != nil)
	f.Warnings = append(f.Warnings, lines(parsed.Warnings)...)
	if _, others := parsed.Database.SessionStatements(); others > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("database.initial.statements: the check ran only the SET statements, and not the %d that could change the database", others))
	}
	f.Differences = differences(parsed, prepared.Job.TransactionalID != "")

	problems, findings := postgres.InspectAt(ctx, parsed, offset)
	f.Captured, f.SQL = findings.Total, findings.Script
	if len(problems) == 0 {
		if f.Start, err = predictStart(ctx, parsed, offset); err != nil {
			problems = append(problems, config.Problem{Message: err.Error()})
		}
	}
	f.Problems = append(f.Problems, lines(problems)...)
	parsed.Records.Logger = slog.New(slog.DiscardHandler)
	builder := envelope.NewBuilder(&parsed.Records, func(*envelope.Record) error { return nil })
	for _, captured := range findings.Tables {
		f.Tables = append(f.Tables, captured.Table.ID.String())
		// A task would find this only at the table's first row, such as a masked column in its key.
		if _, err := builder.Plan(captured.Table); err != nil && len(problems) == 0 {
			f.Problems = append(f.Problems, prepared.Redact(err).Error())
		}
	}
	for _, notice := range findings.Notices {
		f.Warnings = append(f.Warnings, notice.Message)
	}
	return f
}

// ParseAt parses properties as a task would that finds these offsets, and returns the one that it would use.
func ParseAt(properties map[string]string, stored []worker.Offset) (*config.Config, *offsets.Offset, error) {
	parsed, err := config.Parse(properties)
	if err != nil {
		return nil, nil, err
	}
	for _, candidate := range stored {
		var partition map[string]string
		if json.Unmarshal(candidate.Partition, &partition) != nil || partition["server"] != parsed.Records.TopicPrefix {
			continue
		}
		offset, err := offsets.Unmarshal(candidate.Offset)
		if err == nil && offset.Inherited {
			parsed, err = config.ParseInherited(properties)
		}
		return parsed, offset, err
	}
	return parsed, nil, nil
}

func predictStart(ctx context.Context, parsed *config.Config, offset *offsets.Offset) (string, error) {
	switch startup := parsed.Snapshot.Startup; {
	case startup.CopyAlways, offset == nil && startup.Copy:
		return "begins with a snapshot", nil
	case offset == nil:
		return "streams without a snapshot", nil
	case offset.CopyAbandoned:
		return "does the unfinished snapshot again", nil
	case !startup.Stream:
		return "has done its snapshot, and does not stream", nil
	}
	source, err := postgres.Open(ctx, parsed.ReadOnly(), slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	defer source.Close()
	slot, err := source.Slot(ctx)
	if err != nil {
		return "", err
	}
	position := offset.Position.LSN
	if slot != nil && slot.Holder != nil {
		// A running connector has moved on since its offset was read.
		position = max(position, slot.Confirmed)
	}
	position, err = source.CheckPosition(ctx, slot, position, offset.SystemID, offset.Timeline)
	if _, lost := errors.AsType[*postgres.GapError](err); lost && parsed.Snapshot.Startup.CopyWhenLost {
		return "begins with a snapshot, because its position is lost", nil
	} else if err != nil {
		return "", err
	}
	return fmt.Sprintf("carries on from %s in slot %s, without a snapshot", pglogrepl.LSN(position), slot.Name), nil
}

func differences(parsed *config.Config, exactlyOnce bool) []string {
	unset := func(keys ...string) bool { return !slices.ContainsFunc(keys, parsed.IsSet) }
	shape, values := parsed.Defaults < config.DebeziumShape, parsed.Defaults < config.DebeziumDefaults
	var found []string
	for _, difference := range []struct {
		applies bool
		text    string
	}{
		{exactlyOnce, "records are written in Kafka transactions; consumers with isolation.level=read_committed see each once"},
		{true, "records are those of Debezium 3.7; an older release's lack source.origin, source.origin_lsn and the __debezium.context headers"},
		{shape && unset("metadata.list"), "the envelope gains op_ts"},
		{shape && unset("skipped.operations"), "TRUNCATE is published"},
		{shape && unset("include.unknown.datatypes"), "a column of an unknown type is published as text"},
		{shape, "arrays of several dimensions are nested, and a partitioned table that is named streams to its own topic"},
		{values && unset("value.converter.replace.null.with.default"), "NULL stays NULL in a column that has a default"},
		{values, "an unchanged TOAST value is filled in, not replaced by a placeholder"},
		{values && unset("event.converting.failure.handling.mode"), "a value that its schema cannot hold stops the connector, and does not become null"},
	} {
		if difference.applies {
			found = append(found, difference.text)
		}
	}
	return found
}
