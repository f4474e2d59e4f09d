// Package rig runs the real parts around walfeed for tests, the benchmark and the demo:
// PostgreSQL, Apache Kafka, Kafka Connect with Debezium, and the walfeed binary.
//
// A Start function gives a server of the caller's own, which ends with the test. A Shared
// function gives one server for the whole package, started on first use. All of them skip the
// test under -short, listen on free loopback ports, and go away with their files even when the
// parent is killed.
package rig

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long the rig waits for anything that should happen.
const Patience = 3 * time.Minute

// T is the part of testing.TB that the rig needs. Programs get one from Run.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// Main runs a package's tests and then stops its shared servers. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	packageScope.close()
	removeScratch()
	os.Exit(code)
}

// Unique returns prefix with a random suffix that is valid in a topic, slot or database name.
func Unique(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:8])
}

// Check fails t when err is set.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until condition holds, and fails t, naming what it waited for, after Patience.
// It fails early, with the process's output, if a server or a connector that the test relies on has died.
func Eventually(t T, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; !condition(); pause = min(2*pause, 200*time.Millisecond) {
		failIfPeerDied(t, what)
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s after %s", what, Patience)
		}
		time.Sleep(pause)
	}
}

// FreePort returns a loopback port that nothing listens on and that this process has not had yet.
// It lies below the range of outgoing connections, which could take it while its server is down.
func FreePort(t T) int {
	t.Helper()
	const low, high = 10000, 32000
	for range 1000 {
		var pick [2]byte
		_, _ = rand.Read(pick[:])
		port := low + (int(pick[0])<<8|int(pick[1]))%(high-low)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			Check(t, listener.Close())
			return port
		}
	}
	t.Fatalf("no free port from %d to %d", low, high)
	return 0
}

var givenPorts sync.Map

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func skipIfShort(t T) {
	if test, ok := t.(testing.TB); ok && testing.Short() {
		test.Skip("needs real servers")
	}
}
