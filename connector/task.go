// Package connector runs one connector's task: it copies tables, follows the
// WAL, and commits records and offsets to Kafka together.
package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/internal/panics"
)

const firstRetryWait = 100 * time.Millisecond

// Job is a connector together with where it writes.
type Job struct {
	Name string
	// Properties have their placeholders resolved and the worker's converters merged in.
	Properties       map[string]string
	Client, Producer []kgo.Opt
	Topics           kafka.TopicRules
	OffsetsTopic     string
	// TransactionalID is empty for at-least-once delivery.
	TransactionalID string
	Logger          *slog.Logger
	// Redact takes the values of config providers out of a message.
	Redact func(message string) string
	// OnTopic, if set, is told of each topic that is written to, perhaps
	// repeatedly and from any goroutine. It must not block.
	OnTopic func(topic string)
	// Confirm, if set, returns once this process is known to own the connector.
	// Without it, a task never takes the connector back from another process.
	Confirm func(context.Context) error
	// GoesOn, if set, reports whether a stop is only a pause, a restart or a move.
	GoesOn func() bool
}

// Task is a running connector.
type Task struct {
	job    Job
	runID  string
	config *config.Config // Run's alone

	started     chan struct{}
	markStarted func()
	status      statusBoard
	meter       Meter
	meterFault  chan error // a panic of the meter's, for a session to fail with

	copier    atomic.Pointer[copier] // of the running session, once it has started
	copyBegun bool                   // the copy that belongs to this start, if any, is stored
}

// New checks a job's properties, without contacting anything.
func New(job Job) (*Task, error) {
	if job.Logger == nil {
		job.Logger = slog.Default()
	}
	if job.Redact == nil {
		job.Redact = func(message string) string { return message }
	}
	task := &Task{job: job, runID: uuid.Must(uuid.NewV7()).String(), started: make(chan struct{}), meterFault: make(chan error, 1)}
	task.markStarted = sync.OnceFunc(func() { close(task.started) })
	task.status.setPhase(Starting)
	if err := task.configure(config.Parse); err != nil {
		return nil, err
	}
	task.status.storeInterval = task.config.Stream.StatusInterval
	for _, warning := range task.config.Warnings {
		job.Logger.Warn(warning.Message, "key", warning.Key)
	}
	return task, nil
}

func (t *Task) configure(parse func(map[string]string) (*config.Config, error)) error {
	parsed, err := parse(t.job.Properties)
	if err != nil {
		return err
	}
	parsed.Name = t.job.Name
	parsed.Records.RunID, parsed.Records.Logger = t.runID, t.job.Logger
	parsed.Transforms = parsed.Transforms.WithLogger(t.job.Logger)
	t.config = parsed
	return nil
}

// Started is closed once the task is copying or streaming for the first time.
func (t *Task) Started() <-chan struct{} { return t.started }

// Run works until ctx ends, the job is done, or something fails that trying
// again cannot mend. It returns nil in the first two cases.
func (t *Task) Run(ctx context.Context) error {
	defer t.status.setPhase(Stopped)
	defer t.startMeter(ctx)()
	retries, wait := 0, firstRetryWait
	for {
		began := time.Now()
		err := panics.Catch(func() error { return t.runSession(ctx) })
		releaseLargeHeap()
		if err == nil || ctx.Err() != nil {
			if err != nil && !errors.Is(err, errStopped) && !errors.Is(err, context.Canceled) {
				t.job.Logger.Warn("stopped without a last commit; the next run goes on from the stored offset", "error", t.job.Redact(err.Error()))
			}
			return nil
		}
		if !t.retriable(err) {
			return err
		}
		settings := &t.config.Stream
		if status := t.Status(); status.LastCommit.After(began) {
			retries, wait = 0, firstRetryWait
		}
		allowed := settings.MaxRetries
		if errors.Is(err, kafka.ErrTopicChanged) {
			allowed = -1 // nothing has failed
		} else if allowed >= 0 && kafka.Retriable(err) {
			allowed += t.config.Flink.TolerableCommitFailures
		}
		if allowed >= 0 && retries >= allowed {
			return fmt.Errorf("%w (errors.max.retries=%d allows no more attempts)", err, settings.MaxRetries)
		}
		wait = min(wait, settings.MaxRetryWait)
		cause := t.job.Redact(err.Error())
		t.job.Logger.Warn("reconnecting", "in", wait, "error", cause)
		t.status.retrying(cause)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
		retries, wait = retries+1, 2*wait
	}
}

func (t *Task) retriable(err error) bool {
	if errors.Is(err, kafka.ErrFenced) {
		// Confirm holds back a worker that has lost the connector.
		return t.job.Confirm != nil
	}
	if _, lost := errors.AsType[*postgres.GapError](err); lost {
		return t.config.Snapshot.Startup.CopyWhenLost
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, snapshot.ErrViewLost) || errors.Is(err, snapshot.ErrInterrupted) || postgres.Retriable(err) || kafka.Retriable(err)
}
