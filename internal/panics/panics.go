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
		if value := recover(); value != nil {
			err = &Error{Message: fmt.Sprint(value), Stack: debug.Stack()}
		}
	}()
	return work()
}
