package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/walfeed/walfeed/connector/config"
)

// Refresh reads what the other workers have written, so that a change made
// through one of them shows here at once.
func (w *Worker) Refresh(ctx context.Context) {
	if len(w.currentAssignment().Members) > 1 {
		w.refresh(ctx, w.configs.log)
		w.refresh(ctx, w.statuses.log)
	}
}

// Connectors lists the group's connectors by name.
func (w *Worker) Connectors() []Connector { return w.configs.list() }

// Connector returns one connector, or an error of kind ErrNotFound.
func (w *Worker) Connector(name string) (Connector, error) {
	connector, exists := w.configs.get(name)
	if !exists {
		return connector, unknownConnector(name)
	}
	return connector, nil
}

// Resolved returns a connector's present properties with their placeholders filled in. It is empty for an unknown name.
func (w *Worker) Resolved(name string) map[string]string {
	connector, _ := w.configs.get(name)
	return w.settings.providers.resolve(connector.Config).properties
}

// Status returns a connector's state, wherever it runs.
func (w *Worker) Status(connector Connector) Status {
	if connector.Foreign() {
		return Status{Connector: Report{State: Unassigned, WorkerID: w.self.WorkerID, Trace: foreignNotice(connector)}}
	}
	w.mu.Lock()
	r := w.runners[connector.Name]
	local := r != nil && !r.retired
	owner, owned := w.assignment.owner(connector)
	w.mu.Unlock()
	if local {
		return r.status()
	}
	// What a worker wrote before it died or lost the connector is no longer true.
	if stored := w.statuses.get(connector.Name); owned && stored.Connector.WorkerID == owner.WorkerID {
		// A worker of an earlier release, or Kafka Connect, may have written it.
		if hide := saltHider(connector.Config); hide != nil {
			stored.Connector.Trace, stored.Task.Trace = hide(stored.Connector.Trace), hide(stored.Task.Trace)
		}
		return stored
	}
	if !owned {
		owner = w.self
	}
	return unassigned(owner.WorkerID, connector.Target != Stopped)
}

func foreignNotice(c Connector) string {
	return fmt.Sprintf("walfeed runs only %s, so this connector of class %s is left untouched", config.ConnectorClass, c.Config["connector.class"])
}

// Topics lists the topics that a connector has written to.
func (w *Worker) Topics(name string) ([]string, error) {
	if !w.settings.tracksTopics {
		return nil, refuse(ErrForbidden, "Topic tracking is disabled.")
	}
	return w.statuses.topicsOf(name), nil
}

// Leader returns the worker that changes the config topic. There is none while
// this worker is outside the group.
func (w *Worker) Leader() (Member, bool) {
	current := w.currentAssignment()
	return current.member(current.Leader)
}

// Owner returns the worker that runs a connector. There is none while it moves.
func (w *Worker) Owner(name string) (Member, bool) {
	connector, _ := w.configs.get(name)
	return w.currentAssignment().owner(connector)
}

// Tasks returns the tasks that this worker has started, by connector. A task
// that has failed or finished is still there.
func (w *Worker) Tasks() map[string]Task {
	tasks := map[string]Task{}
	for name, r := range w.activeRunners() {
		r.update(func() {
			if r.task != nil {
				tasks[name] = r.task
			}
		})
	}
	return tasks
}

// Task returns the task of a connector that runs here, or nil. It waits for one
// that is just being made.
func (w *Worker) Task(ctx context.Context, name string) Task {
	for {
		w.reconcile()
		r := w.activeRunners()[name]
		if r == nil || r.target != Running {
			return nil
		}
		ended := isClosed(r.done)
		if task := w.Tasks()[name]; task != nil || ended || pause(ctx, 10*time.Millisecond) != nil {
			return task
		}
	}
}
