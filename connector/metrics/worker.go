package metrics

import (
	"github.com/walfeed/walfeed/connector/plugin"
	"github.com/walfeed/walfeed/connector/worker"
)

// OfWorker lists the connectors that a worker runs itself, so that a group reports each one once.
func OfWorker(w *worker.Worker) (connectors []Connector) {
	select {
	case <-w.Ready():
	default:
		return nil
	}
	tasks := w.Tasks()
	for _, stored := range w.Connectors() {
		report := Overall(w.Status(stored))
		if stored.Foreign() || report.WorkerID != w.Self().WorkerID {
			continue
		}
		c := Connector{Name: stored.Name, State: string(report.State), Properties: func() map[string]string { return w.Resolved(stored.Name) }}
		if task, ok := tasks[stored.Name].(plugin.Task); ok {
			c.Task = new(task.Status())
		}
		connectors = append(connectors, c)
	}
	return connectors
}

// Overall returns the task's report if there is one: Kafka Connect calls a connector running even when its task has failed.
func Overall(status worker.Status) worker.Report {
	if status.Task.State != "" {
		return status.Task
	}
	return status.Connector
}

// WorkerObstacle says why a worker can run nothing at present, if so.
func WorkerObstacle(w *worker.Worker) string {
	if _, inGroup := w.Leader(); !inGroup {
		return "the worker is not in its group: it is starting, or cannot reach Kafka"
	}
	return ""
}
