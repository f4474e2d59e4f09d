package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/envelope/flink"
	"github.com/walfeed/walfeed/internal/panics"
	"github.com/walfeed/walfeed/offsets"
)

// stopGrace is how long a task that is told to stop may take to commit.
const stopGrace = 4 * time.Second

// errStopped unwinds a session that was told to stop.
var errStopped = errors.New("stopped")

// session is one attempt at running a task, from connecting to the first
// failure. Nothing passes from one to the next but the stored offset, which is
// how a commit of unknown outcome is settled.
type session struct {
	task        *Task
	config      *config.Config
	log         *slog.Logger
	source      *postgres.Source
	replication dialer[*pgconn.PgConn]
	writer      *kafka.Writer
	topics      topicOwners
	flink       *flink.Job // nil when records stay as Debezium's

	// stopping ends when the task is told to stop, or the session fails. Work
	// that is worth finishing uses the context that is passed down, which lasts
	// stopGrace longer.
	stopping context.Context
	fail     context.CancelCauseFunc
	helpers  sync.WaitGroup

	slot *postgres.Slot // as found at the start; nil if there was none
	// offset accounts for what has been handed to the writer, at a checkpoint.
	offset  offsets.Offset
	resumed bool // an offset was stored

	stream atomic.Pointer[wal.Stream] // nil until streaming starts
}

func (t *Task) runSession(stop context.Context) error {
	ctx, fail := context.WithCancelCause(context.WithoutCancel(stop))
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, func() { fail(errStopped) }) })()
	stopping, cancel := context.WithCancel(stop)
	defer cancel()
	context.AfterFunc(ctx, cancel)

	s := &session{task: t, config: t.config, log: t.job.Logger, stopping: stopping, fail: fail}
	defer s.close()
	if err := s.open(stopping); err != nil {
		return err
	}
	s.spawn(func() error { return s.writer.Run(ctx) })
	s.spawn(func() error { return s.measure(ctx) })
	err := s.run(ctx)
	if ctx.Err() != nil {
		// What run saw is only the echo of the first failure.
		return context.Cause(ctx)
	}
	if stop.Err() != nil && s.config.Capture.DropSlot && (t.job.GoesOn == nil || !t.job.GoesOn()) {
		s.closeStream()
		if dropErr := s.source.DropSlot(ctx); dropErr != nil {
			return dropErr
		}
	}
	return err
}

// spawn runs a helper whose failure fails the session.
func (s *session) spawn(helper func() error) {
	s.helpers.Go(func() {
		if err := panics.Catch(helper); err != nil {
			s.fail(err)
		}
	})
}

// open connects, shuts out any earlier owner, and only then reads the offset.
func (s *session) open(ctx context.Context) (err error) {
	owner := s.task.job.Confirm != nil
	s.replication.dial = func(ctx context.Context) (*pgconn.PgConn, error) { return postgres.DialReplication(ctx, s.config) }
	if err := s.openBothEnds(ctx, owner); err != nil {
		return err
	}
	if s.offset.Inherited && s.config.Defaults == config.WalfeedDefaults && !s.config.IsSet("defaults") {
		if err := s.inherit(ctx); err != nil {
			return err
		}
	}
	if err := s.openFlinkJob(ctx); err != nil {
		return err
	}
	s.task.status.attach(s.writer, s.source)
	var owned uint64
	if owner {
		owned = s.offset.Position.LSN
	}
	s.slot, err = s.source.AwaitSlot(ctx, owned)
	return err
}

// openBothEnds connects to PostgreSQL and to Kafka, side by side where that is safe.
func (s *session) openBothEnds(ctx context.Context, owner bool) error {
	ends, ctx := errgroup.WithContext(ctx)
	mayFence := make(chan struct{})
	if owner {
		close(mayFence)
	}
	open := func(end func() error) { ends.Go(func() error { return panics.Catch(end) }) }
	open(func() (err error) {
		if s.source, err = postgres.Open(ctx, s.config, s.log); err != nil || owner {
			return err
		}
		s.task.status.attach(nil, s.source)
		// A slot in use is the only sign of a twin, which fencing would kill.
		if _, err = s.source.AwaitSlot(ctx, 0); err == nil {
			close(mayFence)
		}
		return err
	})
	open(func() error {
		select {
		case <-mayFence:
		case <-ctx.Done():
			return ctx.Err()
		}
		return s.openKafka(ctx)
	})
	return ends.Wait()
}

func (s *session) newWriter() (err error) {
	job := &s.task.job
	s.writer, err = kafka.NewWriter(kafka.WriterOptions{
		Client: job.Client, Producer: job.Producer, Topics: job.Topics,
		TransactionalID: job.TransactionalID, OffsetsTopic: job.OffsetsTopic, OffsetKey: s.offsetKey(),
		CommitInterval: s.config.Stream.CommitInterval, Committed: s.committed,
	})
	return err
}

func (s *session) openKafka(ctx context.Context) error {
	if err := s.newWriter(); err != nil {
		return err
	}
	// Asking before spares the real owner; asking after proves that no later
	// owner was fenced by mistake.
	if err := s.confirmOwner(ctx); err != nil {
		return err
	}
	if s.config.Snapshot.Startup.Stream {
		s.replication.dialAhead(s.stopping, 1)
	}
	if err := s.writer.Fence(ctx); err != nil {
		return err
	}
	if err := s.confirmOwner(ctx); err != nil {
		return err
	}
	return s.loadOffset(ctx)
}

func (s *session) confirmOwner(ctx context.Context) error {
	if confirm := s.task.job.Confirm; confirm != nil {
		return confirm(ctx)
	}
	return nil
}

func (s *session) offsetKey() []byte {
	return offsets.Key(s.task.job.Name, s.config.Records.TopicPrefix)
}

func (s *session) loadOffset(ctx context.Context) error {
	job := &s.task.job
	value, err := s.writer.StoredOffset(ctx)
	if err != nil || value == nil {
		return err
	}
	offset, err := offsets.Unmarshal(value)
	if err != nil {
		return fmt.Errorf("key %s in topic %s: %w", s.offsetKey(), job.OffsetsTopic, err)
	}
	s.offset, s.resumed = *offset, true
	s.task.status.resumed(&offset.Position)
	return nil
}

// inherit keeps the shape of records that the consumers know from Debezium.
func (s *session) inherit(ctx context.Context) (err error) {
	s.log.Info("this connector started from Debezium's offset, so its records keep Debezium's shape; set defaults=walfeed to change that")
	if err := s.task.configure(config.ParseInherited); err != nil {
		return err
	}
	s.replication.dropUnused()
	s.config = s.task.config
	s.source.Close()
	s.source, err = postgres.Open(ctx, s.config, s.log)
	return err
}

// committed lets the slot follow the stored offset.
func (s *session) committed(commit kafka.Commit) {
	s.task.status.committed(&commit)
	s.confirm(commit.Offset.Position.LSN)
}

func (s *session) confirm(lsn uint64) {
	if stream := s.stream.Load(); stream != nil && s.task.config.Stream.FlushMode != config.FlushManually {
		stream.Confirm(lsn)
	}
}

// enter reports that the session is at work.
func (s *session) enter(phase Phase) {
	s.task.status.setPhase(phase)
	s.task.markStarted()
}

func (s *session) closeStream() {
	if stream := s.stream.Swap(nil); stream != nil {
		stream.Close()
	}
}

func (s *session) close() {
	s.closeStream()
	s.fail(errStopped)
	s.helpers.Wait()
	s.replication.dropUnused()
	s.task.status.attach(nil, nil)
	if s.writer != nil {
		s.writer.Close()
	}
	if s.source != nil {
		s.source.Close()
	}
}
