package connector

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
)

// countedConn counts the connections that are open.
type countedConn struct{ open *atomic.Int32 }

func (c countedConn) Close(context.Context) error {
	c.open.Add(-1)
	return nil
}

func TestDialerClosesWhatNobodyTook(t *testing.T) {
	var dialled, open atomic.Int32
	d := dialer[countedConn]{dial: func(context.Context) (countedConn, error) {
		dialled.Add(1)
		open.Add(1)
		return countedConn{&open}, nil
	}}
	d.dialAhead(t.Context(), 3)
	_, err := d.get(t.Context())
	if d.dropUnused(); err != nil || dialled.Load() != 3 || open.Load() != 1 {
		t.Errorf("%d of %d connections are open: %v", open.Load(), dialled.Load(), err)
	}
}

func TestDialerTriesAgainAfterAnEarlyFailure(t *testing.T) {
	var dialled atomic.Int32
	d := dialer[countedConn]{dial: func(context.Context) (conn countedConn, err error) {
		if dialled.Add(1) == 1 {
			err = errors.New("too many connections")
		}
		return conn, err
	}}
	d.dialAhead(t.Context(), 1)
	if _, err := d.get(t.Context()); err != nil {
		t.Error(err)
	}
}
