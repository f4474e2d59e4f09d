package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/walfeed/walfeed/connector"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("walfeed_"+name, help, append([]string{"connector"}, labels...), nil)
}

var (
	state         = describe("connector_state", "1 for the connector's state in Kafka Connect's terms.", "state")
	health        = describe("connector_health", "1 for the connector's health, and 0 for the other kinds.", "health")
	lag           = describe("lag_seconds", "How far Kafka is behind PostgreSQL; 0 when the tables are quiet.")
	lagBytes      = describe("lag_bytes", "WAL beyond the slot's confirmed position.")
	retainedWAL   = describe("retained_wal_bytes", "WAL that PostgreSQL keeps for the slot.")
	commitTime    = describe("commit_duration_seconds", "Time taken by Kafka commits.")
	copied        = describe("snapshot_rows", "Rows of the table that its latest snapshot has copied.", "table")
	estimated     = describe("snapshot_estimated_rows", "Rows that the table is thought to have.", "table")
	tablesPending = describe("snapshot_pending_tables", "Tables that snapshots have yet to finish.")
)

var taskMetrics = []struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*connector.Status) float64
}{
	{describe("events_total", "Records committed to Kafka."), prometheus.CounterValue,
		func(s *connector.Status) float64 { return float64(s.Events) }},
	{describe("bytes_total", "Bytes of those records, before compression."), prometheus.CounterValue,
		func(s *connector.Status) float64 { return float64(s.Bytes) }},
	{describe("retries_total", "Times that the task has reconnected after an error."), prometheus.CounterValue,
		func(s *connector.Status) float64 { return float64(s.Retries) }},
	{describe("dead_letters_total", "Records that errors.tolerance=all has skipped."), prometheus.CounterValue,
		func(s *connector.Status) float64 { return float64(s.DeadLetters) }},
	{describe("notices", "Notices in the connector's status, such as a table left out."), prometheus.GaugeValue,
		func(s *connector.Status) float64 { return float64(len(s.Notices)) }},
}

// PrometheusHandler serves the metrics. They are read from the tasks when asked for, so they cost nothing per row.
func (m *Monitor) PrometheusHandler(version string) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "walfeed_build_info", Help: "1, with the version as a label.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Monitor }

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (m collector) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.connectors() {
		name := strings.ToValidUTF8(c.Name, "?")
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{name}, labels...)...)
		}
		gauge(state, 1, strings.ToLower(c.State))
		present, _ := m.Health(c)
		for _, kind := range []Health{Active, Idle, Waiting, Stuck, Failed, Halted} {
			gauge(health, map[bool]float64{true: 1}[kind == present], string(kind))
		}
		slot := m.Slot(c)
		if slot.Lag != nil {
			gauge(lag, slot.Lag.Seconds())
		}
		if slot.LagBytes != nil {
			gauge(lagBytes, float64(*slot.LagBytes))
			gauge(retainedWAL, float64(*slot.RetainedWAL))
		}
		if c.Task == nil {
			continue
		}
		for _, metric := range taskMetrics {
			out <- prometheus.MustNewConstMetric(metric.desc, metric.kind, metric.value(c.Task), name)
		}
		out <- prometheus.MustNewConstSummary(commitTime, c.Task.Commits, c.Task.CommitTime.Seconds(), nil, name)
		tables, pending := latestProgress(c.Task.Snapshots)
		for table, progress := range tables {
			gauge(copied, float64(progress.Rows), table)
			gauge(estimated, float64(progress.EstimatedRows), table)
		}
		gauge(tablesPending, float64(pending))
	}
}

// latestProgress has one entry for each table, as a series may not appear twice.
func latestProgress(snapshots []connector.Snapshot) (tables map[string]connector.TableProgress, pending int) {
	tables = map[string]connector.TableProgress{}
	for _, snapshot := range snapshots {
		for _, table := range snapshot.Tables {
			tables[strings.ToValidUTF8(table.Table, "?")] = table
			if !table.Done && !Ended(snapshot.State) {
				pending++
			}
		}
	}
	return tables, pending
}
