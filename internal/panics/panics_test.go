package panics

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAPanicBecomesAnErrorWithItsPlace(t *testing.T) {
	err := Catch(func() error { panic(io.EOF) })
	if _, caught := errors.AsType[*Error](err); !caught || !strings.Contains(err.Error(), "panics_test.go") {
		t.Errorf("got %v", err)
	}
	if errors.Is(err, io.EOF) {
		t.Error("the panic's value is wrapped, so the task would try again for ever")
	}
}

func TestAnOrdinaryErrorPassesThrough(t *testing.T) {
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestARaisedErrorComesBackAsItIs(t *testing.T) {
	if err := Catch(func() error { Raise(io.EOF); return nil }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
