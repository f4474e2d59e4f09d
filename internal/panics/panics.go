// Package panics turns a panic into an error, so that a fault in one connector
// fails that connector and leaves the worker's others running.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was recovered. It wraps nothing, so that no caller takes it for a passing failure.
type Error struct {
	Message string
	Stack   []byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("walfeed has a bug; please report it with this text: panic: %s\n%s", e.Message, e.Stack)
}

// Catch calls work, and returns an *Error if it panics. A panic can be recovered only in
// its own goroutine, so every goroutine that a task starts runs its work through Catch.
func Catch(work func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case raised:
			err = value.cause
		default:
			err = &Error{Message: fmt.Sprint(value), Stack: debug.Stack()}
		}
	}()
	return work()
}

type raised struct{ cause error }

// Raise makes the nearest Catch return cause. It is for the rare failure, deep inside
// code that otherwise has none, after which the whole task or command cannot go on.
func Raise(cause error) { panic(raised{cause}) }
