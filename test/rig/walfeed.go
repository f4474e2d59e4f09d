package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

var binary Shared[string]

// Binary returns the path of walfeed: $WALFEED_TEST_BINARY, or else a build of the checkout.
func Binary(t T) string {
	t.Helper()
	return binary.Get(t, func(t T) string {
		if path := os.Getenv("WALFEED_TEST_BINARY"); path != "" {
			return path
		}
		path := filepath.Join(TempDir(t, "bin"), "walfeed")
		build := exec.Command("go", "build", "-ldflags=-w", "-o", path, "./cmd/walfeed")
		build.Dir = Checkout(t)
		execute(t, build)
		return path
	})
}

// Walfeed starts the binary with any arguments. Use Wait for its exit code, and Log for its output.
func Walfeed(t T, args ...string) *Process {
	t.Helper()
	process := StartProcess(t, exec.Command(Binary(t), args...))
	if len(args) > 0 && (args[0] == "run" || args[0] == "worker") {
		process.failWaitsOnExit(t, false)
	}
	// A kill could leave a transaction open on the offsets topic, and the next test would wait for it to time out.
	t.Cleanup(func() {
		if !t.Failed() {
			process.Signal(syscall.SIGTERM)
			select {
			case <-process.done:
			case <-time.After(2 * time.Second):
			}
		}
	})
	return process
}

// ConnectorFile writes a connector's JSON file, and returns its path.
func ConnectorFile(t T, name string, config map[string]string) string {
	t.Helper()
	text, err := json.Marshal(map[string]any{"name": name, "config": config})
	Check(t, err)
	return WriteFile(t, "connector.json", string(text))
}

// RunConnector starts `walfeed run`. Called again with the same name, it carries on from the stored offset.
func RunConnector(t T, k *Kafka, name string, config map[string]string) *Process {
	t.Helper()
	return Walfeed(t, "run", "--bootstrap-servers", k.Addr, ConnectorFile(t, name, config))
}
