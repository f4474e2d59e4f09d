package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/kafka"
)

// RunAlone runs one connector outside any group until ctx ends or the task
// does. It shares its offset with the workers of the same settings. A bad
// configuration gives config.Problems.
func RunAlone(ctx context.Context, settings *Settings, plugin Plugin, name string, properties map[string]string, loggers *Loggers) error {
	prepared := settings.Prepare(name, properties)
	if problems := prepared.Validate(ctx, plugin); len(problems) > 0 && !settings.hasRun(ctx, plugin, prepared) {
		return unlessEnded(ctx, problems)
	}
	client, _, err := connect(ctx, settings.Client)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer client.Close()
	if _, err := kafka.EnsureCompacted(ctx, client, settings.offsets.topic, settings.offsets.spec); err != nil {
		return unlessEnded(ctx, err)
	}
	task, err := settings.newTask(ctx, prepared, plugin, client, loggers)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	client.Close()
	if err := task.Run(ctx); err != nil {
		return errors.New(prepared.redact(err.Error()))
	}
	return nil
}

// hasRun reports whether a connector has an offset. Such a one starts as it
// does on a restarted worker: it waits out an outage, and reports the rest itself.
func (s *Settings) hasRun(ctx context.Context, plugin Plugin, p *Prepared) bool {
	if len(p.Problems) > 0 {
		return false
	}
	if _, err := plugin.OffsetKey(p.Job.Name, p.Job.Properties); err != nil {
		return false
	}
	// Without any Kafka, a new user should not have to wait long for the problems.
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	client, _, err := connect(brief, s.Client)
	if err != nil {
		return false
	}
	client.Close()
	stored, err := OwnOffset(ctx, s.Client, plugin, p.Job)
	return stored != nil || kafka.Retriable(err)
}

func (s *Settings) newTask(ctx context.Context, p *Prepared, plugin Plugin, client *kgo.Client, loggers *Loggers) (Task, error) {
	if len(p.Problems) > 0 {
		return nil, p.Problems
	}
	job := p.Job
	job.Logger = loggers.Logger(ConnectorLogger).With("connector", job.Name)
	if p.hideSalts != nil {
		job.Logger = slog.New(hidingHandler{job.Logger.Handler(), p.hideSalts})
	}
	job.Redact = p.redact
	job.Client = append(slices.Clip(job.Client), loggers.kafkaOption())
	for _, warning := range p.Warnings {
		job.Logger.Warn(warning.String())
	}
	task, err := plugin.NewTask(job)
	if err != nil || job.OffsetsTopic == s.offsets.topic {
		return task, err
	}
	key, err := plugin.OffsetKey(job.Name, job.Properties)
	if err != nil {
		return nil, err
	}
	return task, s.seedOwnOffsets(ctx, client, job, key)
}
