package operations_test

import (
	"bytes"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/walfeed/walfeed/test/rig"
)

func promtool(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := exec.LookPath("promtool")
	if err != nil {
		path = rig.Checkout(t, "bin", "tools", "promtool") // from make setup
	}
	return exec.Command(path, args...)
}

func awaitReply(t *testing.T, api rig.REST, path string, code int, text string) []byte {
	t.Helper()
	var reply []byte
	rig.Eventually(t, text+" from "+path, func() bool {
		var got int
		got, reply = api.Do(t, http.MethodGet, path, nil)
		return got == code && bytes.Contains(reply, []byte(text))
	})
	return reply
}

func TestMetricsAndReadiness(t *testing.T) {
	server := rig.StartPostgres(t, rig.PostgresOptions{})
	db, worker := server.NewDatabase(t, itemsTable), rig.StartWalfeed(t, rig.SharedKafka(t), rig.WorkerOptions{})
	worker.Create(t, "items", db.Config())
	awaitReply(t, worker.REST, "/metrics", 200, `walfeed_snapshot_rows{connector="items",table="public.items"} 1`)
	db.Exec(t, "INSERT INTO items (id) SELECT generate_series(2, 10)")
	awaitReply(t, worker.REST, "/metrics", 200, "walfeed_retained_wal_bytes{")
	scraped := awaitReply(t, worker.REST, "/metrics", 200, `walfeed_events_total{connector="items"} 10`)

	lint := promtool(t, "check", "metrics")
	lint.Stdin = bytes.NewReader(scraped)
	run(t, 0, lint)
	run(t, 0, promtool(t, "test", "rules", rig.Checkout(t, "examples", "monitoring", "alerts_test.yml")))
	named := readFile(t, "examples", "monitoring", "alerts.yml") + readFile(t, "examples", "monitoring", "grafana.json")
	contains(t, string(scraped), regexp.MustCompile(`walfeed_\w+`).FindAllString(named, -1)...)
	for _, match := range regexp.MustCompile(`# TYPE (walfeed_\w+)`).FindAllSubmatch(scraped, -1) {
		contains(t, readFile(t, "docs", "operations.md"), string(match[1]))
	}

	awaitReply(t, worker.REST, "/ready", 200, `"health":"idle"`)
	if log := worker.Log(); strings.Contains(log, "WARN") || strings.Count(log, "\n") > 12 {
		t.Errorf("a healthy worker logged:\n%s", log)
	}
	server.Stop(t)
	awaitReply(t, worker.REST, "/ready", 503, `"health":"stuck"`)
	awaitReply(t, worker.REST, "/metrics", 200, `walfeed_connector_health{connector="items",health="stuck"} 1`)
	server.Start(t)
	awaitReply(t, worker.REST, "/ready", 200, `"ready":true`)
}

func TestRunServesMetrics(t *testing.T) {
	db, address := rig.SharedPostgres(t).NewDatabase(t, itemsTable), rig.Loopback(rig.FreePort(t))
	rig.Walfeed(t, "run", "-b", rig.SharedKafka(t).Addr, "--metrics", address, rig.ConnectorFile(t, db.Name, db.Config()))
	api := rig.REST{URL: "http://" + address}
	awaitReply(t, api, "/metrics", 200, `walfeed_events_total{connector="`+db.Name+`"} 1`)
	awaitReply(t, api, "/ready", 200, db.Name)
}
