package rig

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// WorkerOptions adjusts a worker of either kind.
type WorkerOptions struct {
	// Settings go into worker.properties, over WorkerSettings. An empty value removes a setting.
	Settings map[string]string
	// Env holds further variables, as NAME=value.
	Env []string

	// JVM, Plugins and ClassPath are for Kafka Connect only. The last two list directories from Jars.
	// Plugins replaces the default, DebeziumJars(t, DebeziumVersion).
	JVM       JVM
	Plugins   []string
	ClassPath []string
}

// Worker is a running walfeed worker, or Kafka Connect with Debezium.
type Worker struct {
	*Process
	REST
	// Settings is what its worker.properties holds.
	Settings map[string]string

	command func(propertiesPath string) *exec.Cmd
	env     []string
}

// WorkerSettings returns a worker's settings: a group and storage topics of its own, and JSON without schemas.
func WorkerSettings(k *Kafka) map[string]string {
	group := Unique("connect")
	return map[string]string{
		"bootstrap.servers":                 k.Addr,
		"group.id":                          group,
		"config.storage.topic":              group + "-configs",
		"offset.storage.topic":              group + "-offsets",
		"status.storage.topic":              group + "-status",
		"config.storage.replication.factor": "-1",
		"offset.storage.replication.factor": "-1",
		"status.storage.replication.factor": "-1",
		"offset.storage.partitions":         "1",
		"status.storage.partitions":         "1",
		"key.converter":                     "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":                   "org.apache.kafka.connect.json.JsonConverter",
		"key.converter.schemas.enable":      "false",
		"value.converter.schemas.enable":    "false",
	}
}

var sharedWalfeed, sharedDebezium Shared[*Worker]

// SharedWalfeed returns the package's walfeed worker, on SharedKafka.
func SharedWalfeed(t T) *Worker {
	t.Helper()
	return sharedWalfeed.Get(t, func(t T) *Worker { return StartWalfeed(t, SharedKafka(t), WorkerOptions{}) })
}

// SharedDebezium returns the package's Kafka Connect worker, on SharedKafka.
func SharedDebezium(t T) *Worker {
	t.Helper()
	return sharedDebezium.Get(t, func(t T) *Worker { return StartDebezium(t, SharedKafka(t), WorkerOptions{}) })
}

// StartWalfeed starts `walfeed worker`.
func StartWalfeed(t T, k *Kafka, options WorkerOptions) *Worker {
	t.Helper()
	binary := Binary(t)
	return startWorker(t, k, options, func(path string) *exec.Cmd { return exec.Command(binary, "worker", path) })
}

// StartDebezium starts Kafka Connect in distributed mode, with Debezium installed.
func StartDebezium(t T, k *Kafka, options WorkerOptions) *Worker {
	t.Helper()
	if options.Plugins == nil {
		options.Plugins = []string{DebeziumJars(t, DebeziumVersion)}
	}
	pluginPath := TempDir(t, "plugins")
	for _, plugin := range options.Plugins {
		Check(t, os.Symlink(plugin, filepath.Join(pluginPath, filepath.Base(plugin))))
	}
	options.Settings = Merge(map[string]string{
		"plugin.path":                      pluginPath,
		"plugin.discovery":                 "service_load",
		"scheduled.rebalance.max.delay.ms": "0",
		"offset.flush.interval.ms":         "1000",
	}, options.Settings)
	return startWorker(t, k, options, func(path string) *exec.Cmd {
		return Java(t, options.JVM, options.ClassPath, "org.apache.kafka.connect.cli.ConnectDistributed", path)
	})
}

func startWorker(t T, k *Kafka, options WorkerOptions, command func(string) *exec.Cmd) *Worker {
	t.Helper()
	settings := Merge(WorkerSettings(k), map[string]string{"listeners": "http://" + Loopback(FreePort(t))}, options.Settings)
	url, _, _ := strings.Cut(settings["listeners"], ",")
	w := &Worker{REST: REST{URL: url}, Settings: settings, command: command, env: options.Env}
	w.Start(t)
	return w
}

// Start starts a worker that was killed or terminated, on its Settings, and waits until it serves requests.
func (w *Worker) Start(t T) {
	t.Helper()
	command := w.command(WriteFile(t, "worker.properties", Properties(w.Settings)))
	command.Env = append(os.Environ(), w.env...)
	w.Process = StartProcess(t, command)
	w.failWaitsOnExit(t, true)
	w.Await(t, "the worker's REST API", func() bool {
		code, _ := w.Do(t, http.MethodGet, "/connectors", nil)
		return code == http.StatusOK || code == http.StatusUnauthorized
	})
}

// Peer returns options for a further worker in w's group.
func (w *Worker) Peer() WorkerOptions {
	settings := Merge(w.Settings)
	delete(settings, "listeners")
	delete(settings, "plugin.path")
	return WorkerOptions{Settings: settings, Env: w.env}
}
