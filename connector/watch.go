package connector

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/internal/panics"
)

const (
	watchInterval = 2 * time.Second
	// stallLimit is how long a copy may wait for Kafka, with its tables locked and
	// vacuum held back.
	stallLimit = 15 * time.Second
)

// every calls check at each watchInterval, until that fails or ctx ends.
func every(ctx context.Context, check func(context.Context) error) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if err := check(ctx); err != nil {
			return err
		}
	}
}

// guard ends a session that is in the database's way, and so never waits for
// Kafka itself. A server that shuts down ends the ordinary connection first, and
// then waits for ever on a stream whose confirmed position trails.
func (c *copier) guard(ctx context.Context) error {
	if c.copying.Load() && c.writer.Stalled() > stallLimit {
		return fmt.Errorf("Kafka has acknowledged nothing for %s, so the copy lets go of its tables: %w", stallLimit, context.DeadlineExceeded)
	}
	if c.stream.Load() == nil {
		return nil
	}
	return c.source.Ping(ctx)
}

// watch notices what the stream does not tell.
func (c *copier) watch(ctx context.Context) error {
	report, err := c.source.Check(ctx)
	if err != nil {
		return err
	}
	if report.Publication != nil {
		c.post(ctx, func() error { return c.adopt(report.Publication) })
	}
	return nil
}

// measure keeps the task's meter current over the session's connection, so that it needs no other.
// The meter opens one of its own whenever this falls behind, and guard finds a connection that has failed.
func (s *session) measure(ctx context.Context) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for started := s.task.started; ; {
		select {
		case <-started:
			started = nil
		case <-ticker.C:
		case err := <-s.task.meterFault:
			return err
		case <-ctx.Done():
			return nil
		}
		if found, err := s.task.status.attachedSource().Measure(ctx); err == nil {
			s.task.meter.record(found, time.Now())
		}
	}
}

// startMeter measures the slot while no session does: between two, and when the connection of one is busy.
func (t *Task) startMeter(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	// A start that takes its usual time then costs no further connection.
	t.meter.record(postgres.Measurement{}, time.Now())
	var running sync.WaitGroup
	running.Go(func() {
		if err := panics.Catch(func() error {
			t.meter.Run(ctx, t.job.Name, func() map[string]string { return t.job.Properties }, 2*watchInterval)
			return nil
		}); err != nil {
			t.meterFault <- err
		}
	})
	return func() { cancel(); running.Wait() }
}
