// Package plugin presents the PostgreSQL connector to a worker, which knows
// nothing of PostgreSQL.
package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/worker"
	"github.com/walfeed/walfeed/offsets"
)

// Postgres is the one worker.Plugin.
type Postgres struct{}

// Task is what a worker of this plugin runs.
type Task struct{ *connector.Task }

// Validate checks the keys, and then the database.
func (Postgres) Validate(ctx context.Context, properties map[string]string) []config.Problem {
	parsed, err := config.Parse(properties)
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return problems
	}
	return postgres.Preflight(ctx, parsed)
}

// NewTask returns a Task.
func (Postgres) NewTask(job worker.Job) (worker.Task, error) {
	task, err := connector.New(connector.Job(job))
	if err != nil {
		return nil, err
	}
	return Task{task}, nil
}

// OffsetKey returns the key of the connector's offset.
func (Postgres) OffsetKey(name string, properties map[string]string) ([]byte, error) {
	parsed, err := config.Parse(properties)
	if err != nil {
		return nil, err
	}
	return offsets.Key(name, parsed.Records.TopicPrefix), nil
}

// Claim is the slot: a second connector would advance it past the first one's position.
func (Postgres) Claim(properties map[string]string) (key, what string) {
	parsed, err := config.Parse(properties)
	if err != nil || !parsed.Snapshot.Startup.Stream {
		return "", ""
	}
	host := parsed.Database.Hosts[0]
	return "slot.name", fmt.Sprintf("slot %s on %s:%d", parsed.Capture.Slot, strings.ToLower(host.Name), host.Port)
}

// CheckOffset also refuses a nested value, at which Debezium would start over.
func (Postgres) CheckOffset(offset json.RawMessage) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(offset, &fields); err != nil {
		return errors.New("it is not a JSON object")
	}
	for name, value := range fields {
		if value[0] == '{' || value[0] == '[' {
			return fmt.Errorf("%s must be a string, a number or a boolean", name)
		}
	}
	_, err := offsets.Unmarshal(offset)
	return err
}

// Notice says why the task is retrying, whom it waits for, what it has skipped, and what it has found in the database.
func (t Task) Notice() string {
	status := t.Status()
	var lines []string
	if status.Phase == connector.Retrying {
		lines = append(lines, "Retrying: "+status.Error)
	}
	for _, wait := range status.Waiting {
		lines = append(lines, "Waiting: "+wait)
	}
	if status.DeadLetters > 0 {
		lines = append(lines, fmt.Sprintf("Dead letters since the task started: %d. errors.tolerance=all has skipped those records, and the log says why", status.DeadLetters))
	}
	for _, notice := range status.Notices {
		if !notice.Waiting {
			lines = append(lines, notice.Message)
		}
	}
	return strings.Join(lines, "\n")
}
