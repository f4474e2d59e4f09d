package rig

import (
	"strings"
	"sync"
	"time"
)

// connectorGrace is how long waits go on after `walfeed run` has failed. A test that expects the
// failure may first read what was published before it.
const connectorGrace = 20 * time.Second

// needed holds, by *Process, the processes whose unexpected end fails a wait.
var needed sync.Map

// need is what a test expects of a process.
type need struct {
	// test is the name of the test that started it, or empty if all tests share it.
	test string
	// isServer says that it never ends by itself. Any other may end with exit code 0.
	isServer bool
}

// failWaitsOnExit makes every wait of t and its subtests fail, with the process's output, if the process ends
// before the test has signalled it, waited for it or seen it end.
func (p *Process) failWaitsOnExit(t T, isServer bool) {
	needed.Store(p, need{testName(t), isServer})
	t.Cleanup(p.expectExit)
}

func (p *Process) expectExit() { needed.Delete(p) }

// failIfPeerDied ends a wait that a dead process would make last for all of Patience.
func failIfPeerDied(t T, what string) {
	t.Helper()
	for key, value := range needed.Range {
		p, n := key.(*Process), value.(need)
		if !p.ended() || n.test != "" && !strings.HasPrefix(testName(t)+"/", n.test+"/") {
			continue
		}
		if n.isServer || !p.command.ProcessState.Success() && time.Since(p.endedAt) > connectorGrace {
			t.Fatalf("%s ended with %s while waiting for %s\n%s", p.name(), p.command.ProcessState, what, p.tail())
		}
	}
}

func testName(t T) string {
	if test, ok := t.(interface{ Name() string }); ok {
		return test.Name()
	}
	return ""
}
