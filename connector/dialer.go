package connector

import (
	"context"
	"sync"

	"github.com/walfeed/walfeed/connector/snapshot"
	"github.com/walfeed/walfeed/internal/panics"
)

// dialer opens connections of one kind. Each takes many round trips, so those
// that a start is sure to need are opened beside its other work.
type dialer[Conn snapshot.Connection] struct {
	dial func(context.Context) (Conn, error)

	mu    sync.Mutex
	early []*earlyDial[Conn]
}

type earlyDial[Conn snapshot.Connection] struct {
	cancel func()
	done   chan struct{}
	conn   Conn
	err    error
}

// dialAhead begins to open count connections for later calls of get.
func (d *dialer[Conn]) dialAhead(ctx context.Context, count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for range count {
		dialing, cancel := context.WithCancel(ctx)
		early := &earlyDial[Conn]{cancel: cancel, done: make(chan struct{})}
		d.early = append(d.early, early)
		go func() {
			defer close(early.done)
			defer cancel()
			early.err = panics.Catch(func() (err error) {
				early.conn, err = d.dial(dialing)
				return err
			})
		}()
	}
}

func (d *dialer[Conn]) get(ctx context.Context) (Conn, error) {
	for early := d.takeEarly(); early != nil; early = d.takeEarly() {
		stop := context.AfterFunc(ctx, early.cancel)
		<-early.done
		if stop(); early.err == nil {
			return early.conn, nil
		}
	}
	// What made one fail may have passed, as when an earlier owner held the last WAL sender.
	return d.dial(ctx)
}

func (d *dialer[Conn]) takeEarly() (early *earlyDial[Conn]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.early) > 0 {
		early, d.early = d.early[0], d.early[1:]
	}
	return early
}

// dropUnused closes what was opened ahead and not asked for.
func (d *dialer[Conn]) dropUnused() {
	for early := d.takeEarly(); early != nil; early = d.takeEarly() {
		early.cancel()
		if <-early.done; early.err == nil {
			snapshot.Disconnect(early.conn)
		}
	}
}
