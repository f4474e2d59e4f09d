package worker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/walfeed/walfeed/internal/panics"
)

const (
	// startGrace is how long a starting task is shown as UNASSIGNED. A script
	// that waits for RUNNING can then count on its changes being captured.
	startGrace = 5 * time.Second
	// maxTraceBytes keeps a status record well below Kafka's limit.
	maxTraceBytes = 16 << 10
)

// A runner holds one connector in one configuration and target state. Any
// change makes a new runner, which waits for this one to end.
type runner struct {
	workerID string
	target   State
	cancel   context.CancelFunc
	// begun is closed when the runner before has ended, and done when this one has.
	begun, done chan struct{}

	// These are guarded by the worker's mutex.
	connector Connector
	retired   bool

	mu      sync.Mutex
	task    Task
	since   time.Time
	failure string
	topics  []string // not yet in the status topic
}

func (w *Worker) startRunner(connector Connector, previous *runner) *runner {
	ctx, cancel := context.WithCancel(context.Background())
	r := &runner{
		workerID: w.self.WorkerID, target: connector.Target, connector: connector, cancel: cancel,
		begun: make(chan struct{}), done: make(chan struct{}),
	}
	if previous != nil {
		previous.retire()
	}
	go func() {
		defer w.changed.raise()
		defer close(r.done)
		if previous != nil {
			<-previous.done
		}
		close(r.begun)
		if connector.Target == Running && ctx.Err() == nil {
			if err := panics.Catch(func() error { return w.runTask(ctx, r, connector) }); err != nil {
				r.update(func() { r.failure = err.Error() })
				w.logger.Error("connector failed", "connector", connector.Name, "error", err.Error())
			}
		}
	}()
	return r
}

func (w *Worker) runTask(ctx context.Context, r *runner, connector Connector) error {
	prepared := w.settings.Prepare(connector.Name, connector.Config)
	prepared.Job.Confirm = func(ctx context.Context) error { return w.confirmOwner(ctx, connector.Name) }
	prepared.Job.GoesOn = func() bool { return w.goesOn(connector.Name) }
	if w.settings.tracksTopics {
		prepared.Job.OnTopic = func(topic string) {
			r.update(func() { r.topics = append(r.topics, topic) })
			w.reported.raise()
		}
	}
	task, err := w.settings.newTask(ctx, prepared, w.plugin, w.client, w.loggers)
	if err == nil {
		r.update(func() { r.task, r.since = task, time.Now() })
		go func() {
			select {
			case <-task.Started():
				w.reported.raise()
			case <-r.done:
			}
		}()
		err = task.Run(ctx)
	}
	if err != nil {
		return prepared.Redact(err)
	}
	return nil
}

// goesOn reports whether a connector is still meant to run, and this worker too.
func (w *Worker) goesOn(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	connector, exists := w.configs.get(name)
	return exists && connector.Target != Stopped && !w.closing
}

func (r *runner) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *runner) retire() {
	r.retired = true
	r.cancel()
}

// adopt reports whether the runner can go on as the connector now stands.
func (r *runner) adopt(c Connector) bool {
	old := r.connector
	r.connector = c
	r.mu.Lock()
	defer r.mu.Unlock()
	retry := c.retryAt != old.retryAt && r.failure != ""
	return !r.retired && !retry && c.Target == old.Target && c.restartAt == old.restartAt && maps.Equal(c.Config, old.Config)
}

func (r *runner) status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := func(state State, trace string) Report {
		return Report{State: state, WorkerID: r.workerID, Trace: strings.ToValidUTF8(trace[:min(len(trace), maxTraceBytes)], "")}
	}
	status := Status{Connector: report(Running, ""), Task: report(Unassigned, "")}
	switch {
	case !isClosed(r.begun):
	case r.target == Stopped:
		status = Status{Connector: report(Stopped, "")}
	case r.target == Paused:
		status = Status{Connector: report(Paused, ""), Task: report(Paused, "")}
	case r.failure != "":
		status.Task = report(Failed, r.failure)
	case r.task != nil:
		if notice := r.task.Notice(); notice != "" || isClosed(r.task.Started()) || time.Since(r.since) > startGrace {
			status.Task = report(Running, notice)
		}
	}
	return status
}

// newTopics returns a record for each topic in use that the store still lacks.
func (r *runner) newTopics(store *statusStore, name string) []*kgo.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.topics) == 0 {
		return nil
	}
	known := store.topicsOf(name)
	r.topics = slices.DeleteFunc(r.topics, func(topic string) bool {
		_, found := slices.BinarySearch(known, topic)
		return found
	})
	var records []*kgo.Record
	for _, topic := range r.topics {
		records = append(records, topicRecord(name, topic))
	}
	return records
}
