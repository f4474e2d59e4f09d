package rig

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// recordingT keeps the failure that would have ended the test.
type recordingT struct {
	*testing.T
	failure string
}

func (t *recordingT) Fatalf(format string, args ...any) {
	t.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAnyWaitShowsTheOutputOfADeadServer(t *testing.T) {
	waitInVain := func(t *testing.T, polls int) string {
		recording, done := &recordingT{T: t}, make(chan struct{})
		go func() {
			defer close(done)
			Eventually(recording, "something else", func() bool { polls--; return polls < 0 })
		}()
		<-done
		return recording.failure
	}
	server := StartProcess(t, exec.Command("sh", "-c", "echo the cause; exit 1"))
	server.failWaitsOnExit(t, true)
	<-server.done
	t.Run("in a subtest", func(t *testing.T) {
		if failure := waitInVain(t, 2); !strings.Contains(failure, "the cause") {
			t.Errorf("the wait ended with %q", failure)
		}
	})
	server.Wait(t)
	if failure := waitInVain(t, 2); failure != "" {
		t.Errorf("an exit that the test waited for failed a later wait: %s", failure)
	}
}
