package rig

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a child whose output goes to a file. It is killed when its test ends.
type Process struct {
	command *exec.Cmd
	logPath string
	done    chan struct{}
	endedAt time.Time // set before done is closed
}

// StartProcess starts command. If t fails, the end of the output is logged.
func StartProcess(t T, command *exec.Cmd) *Process {
	t.Helper()
	return startProcess(t, command, syscall.SIGKILL)
}

func startProcess(t T, command *exec.Cmd, ending syscall.Signal) *Process {
	t.Helper()
	p := &Process{command: command, logPath: filepath.Join(TempDir(t, "log"), "output"), done: make(chan struct{})}
	log, err := os.Create(p.logPath)
	Check(t, err)
	defer log.Close()
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own the child misses the terminal's Ctrl-C, and is stopped in order.
	command.SysProcAttr.Setpgid = true
	Check(t, command.Start())
	dog, err := watch(`kill -"$1" "$2"; kill -CONT "$2"`, strconv.Itoa(int(ending)), strconv.Itoa(p.PID()))
	Check(t, err)
	go func() {
		_ = command.Wait()
		dog.release()
		p.endedAt = time.Now()
		close(p.done)
	}()
	t.Cleanup(func() {
		if t.Failed() && (!p.ended() || p.command.ProcessState.ExitCode() > 0) {
			t.Logf("%s", p.tail())
		}
		p.end(ending)
	})
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if signal != syscall.SIGSTOP && signal != syscall.SIGCONT {
		p.expectExit()
	}
	_ = p.command.Process.Signal(signal)
}

// Freeze suspends the process, which keeps its connections open and answers nothing.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

func (p *Process) end(signal syscall.Signal) {
	p.Signal(signal)
	p.Thaw()
	<-p.done
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate(t T) int {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(t)
}

// Wait waits for the process to end and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait(t T) int {
	t.Helper()
	p.expectExit()
	Eventually(t, p.name()+" to exit", p.ended)
	return p.command.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	ended := p.ended()
	if ended {
		p.expectExit()
	}
	return ended
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Log returns all output so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// AwaitLog waits until the output holds text.
func (p *Process) AwaitLog(t T, text string) {
	t.Helper()
	p.Await(t, strconv.Quote(text)+" in the log", func() bool { return strings.Contains(p.Log(), text) })
}

// Await is Eventually, but fails at once if the process ends first.
func (p *Process) Await(t T, what string, condition func() bool) {
	t.Helper()
	Eventually(t, what, func() bool {
		t.Helper()
		exited, met := p.ended(), condition()
		if exited && !met {
			t.Fatalf("%s while waiting for %s\n%s", p.command.ProcessState, what, p.tail())
		}
		return met
	})
}

func (p *Process) name() string { return filepath.Base(p.command.Path) }

func (p *Process) tail() string {
	const limit = 4000
	text := p.Log()
	return "--- output of " + p.name() + "\n" + text[max(0, len(text)-limit):]
}

// watchdog is a shell that runs a script if this process ends, in any way, before releasing it.
type watchdog struct {
	shell *exec.Cmd
	input io.WriteCloser
}

func watch(script string, args ...string) (*watchdog, error) {
	shell := exec.Command("sh", append([]string{"-c", "trap '' HUP INT TERM; read -r _ && exit; " + script, "watchdog"}, args...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &watchdog{shell, input}, shell.Start()
}

func (w *watchdog) release() {
	_, _ = io.WriteString(w.input, "\n")
	_ = w.shell.Wait()
}

// execute runs a command to its end, and fails t with its output unless it succeeds.
func execute(t T, command *exec.Cmd) {
	t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}
