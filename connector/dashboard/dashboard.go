// Package dashboard serves the web page at /ui, and the few calls that it needs beyond Kafka Connect's API.
package dashboard

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/walfeed/walfeed/connector"
	"github.com/walfeed/walfeed/connector/config/security"
	"github.com/walfeed/walfeed/connector/metrics"
	"github.com/walfeed/walfeed/connector/rest"
	"github.com/walfeed/walfeed/connector/worker"
)

// EventsKey is the worker property that says who may see row data.
const EventsKey = "dashboard.events"

//go:embed static
var static embed.FS

type dashboard struct {
	worker  *worker.Worker
	monitor *metrics.Monitor
	events  string
}

// Mount adds the dashboard to a worker's API. Its error is config.Problems.
func Mount(server *rest.Server, w *worker.Worker, monitor *metrics.Monitor) error {
	read := security.NewSettings(w.Settings().Properties)
	d := &dashboard{worker: w, monitor: monitor, events: read.Choice(EventsKey, "auto", "always", "never")}
	if err := read.Err(); err != nil {
		return worker.Problems("", err)
	}
	files, err := fs.Sub(static, "static")
	if err != nil {
		return err
	}
	server.Mount("GET /ui", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// http.Redirect would make this absolute, and lose a proxy's prefix.
		w.Header().Set("Location", "ui/")
		w.WriteHeader(http.StatusFound)
	}))
	server.Mount("GET /ui/", confined(http.StripPrefix("/ui", http.FileServerFS(files))))
	server.Handle("GET /ui/api/connectors", d.listConnectors)
	server.Handle("GET /ui/api/connectors/{name}/history", d.history)
	server.Handle("GET /ui/api/connectors/{name}/events", d.latestEvents)
	server.Handle("GET /ui/api/connectors/{name}/tables", d.capturedTables)
	server.Handle("POST /ui/api/tables", d.allTables)
	return nil
}

// confined lets the page load and call nothing but this worker, and run no script but its own files.
func confined(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}

type summary struct {
	Name   string       `json:"name"`
	Source string       `json:"source"`
	State  worker.State `json:"state"`
	Trace  string       `json:"trace"`
	Worker string       `json:"worker"`
	// The rest is known only for a connector of this worker.
	Slot connector.SlotStatus `json:"slot"`
	Task *connector.Status    `json:"task"`
	Rate float64              `json:"rate"`
}

func (d *dashboard) listConnectors(w http.ResponseWriter, _ *http.Request) error {
	locals := map[string]metrics.Connector{}
	for _, local := range metrics.OfWorker(d.worker) {
		locals[local.Name] = local
	}
	summaries := []summary{}
	for _, c := range d.worker.Connectors() {
		report := metrics.Overall(d.worker.Status(c))
		s := summary{Name: c.Name, Source: source(c.Config), State: report.State, Trace: report.Trace, Worker: report.WorkerID}
		if local, isLocal := locals[c.Name]; isLocal {
			s.Task, s.Slot = local.Task, d.monitor.Slot(local)
		}
		if history := d.monitor.History(c.Name); len(history) > 0 {
			s.Rate = history[len(history)-1].Rate
		}
		summaries = append(summaries, s)
	}
	return rest.Reply(w, http.StatusOK, summaries)
}

// source names a connector's database, unless placeholders hide it.
func source(properties map[string]string) string {
	name := properties["database.hostname"] + ":" + cmp.Or(properties["database.port"], "5432") + "/" + properties["database.dbname"]
	if properties["database.hostname"] == "" || strings.Contains(name, "${") {
		return ""
	}
	return name
}

func (d *dashboard) history(w http.ResponseWriter, r *http.Request) error {
	return rest.Reply(w, http.StatusOK, d.monitor.History(r.PathValue("name")))
}

// resolved returns the properties of the connector that the request names, as its task gets them.
func (d *dashboard) resolved(r *http.Request) (map[string]string, error) {
	stored, err := d.worker.Connector(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return d.worker.Settings().Prepare(stored.Name, stored.Config).Job.Properties, nil
}
