package connector

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/kafka"
	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/connector/wal/pgoutput"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/offsets"
	"github.com/walfeed/walfeed/schema"
)

// flushAfter bounds how long changes wait in a batch that is not full while
// the server is still behind.
const flushAfter = 50 * time.Millisecond

// follower publishes the replication stream. Between calls of follow the stream
// stands still, and its connection is kept alive.
type follower struct {
	session  *session
	lane     *lane
	stream   *wal.Stream
	tables   streamTables
	held     heldSteps
	deferred deferredTables
	rereader rereader
	// heartbeatQuery is nil without heartbeat.action.query.
	heartbeatQuery *postgres.HeartbeatQuery

	// gate, if set, may withhold changes.
	gate gate
	// onCommit, if set, is told of each transaction that is received whole.
	onCommit func(txID uint32)
	// onTable, if set, is told of each shape of a captured table before its first change.
	onTable func(context.Context, *schema.Table) error

	// What has been received.
	position      offsets.Position
	source        envelope.Source // of the open transaction
	inTransaction bool
	changes       uint64        // of the open transaction
	replay        offsets.Split // what is left of the part that was published before
	unread        *wal.Event    // a Begin beyond the end of the last leg
	skipped       uint64        // the newest keepalive that hasPending read past
	readErr       error         // what hasPending met, for follow to return
	step          step          // reused, to keep it off the heap

	// lane.added at the last checkpoint, and at the last one that was urgent.
	checkpointed, hurried uint64
	storedLSN             uint64
	caughtUp              bool

	now         time.Time
	duties      duties
	interrupted atomic.Bool
}

// leg says how far one call of follow goes. The zero leg has no end.
type leg struct {
	// until is a slot's consistent point: the leg has the transactions that the
	// slot's snapshot sees, and no others.
	until uint64
	// sees is that snapshot, for a plugin that does not say where a transaction commits.
	sees func(txID uint32) bool
	// stopBefore, if set, ends the leg at the first transaction that it accepts, wherever that lies.
	stopBefore func(txID uint32) bool
	deadline   time.Time
}

func (l *leg) excludes(begin *wal.Event) bool {
	if begin.CommitLSN == 0 {
		return l.sees != nil && !l.sees(begin.TxID)
	}
	return l.until != 0 && begin.CommitLSN >= l.until
}

// startStream streams from the session's offset. It takes over replication,
// or dials if that is nil.
func (s *session) startStream(ctx context.Context, replication *pgconn.PgConn) (f *follower, err error) {
	if replication == nil {
		if replication, err = s.replication.get(s.stopping); err != nil {
			return nil, err
		}
	}
	decoder, err := s.decoder(ctx, replication)
	if err != nil {
		replication.Close(ctx)
		return nil, err
	}
	stream, err := wal.Start(s.stopping, replication, wal.Options{
		Slot: s.config.Capture.Slot, From: s.offset.Position.LSN, Decoder: decoder,
		SenderTimeout: s.source.Server().SenderTimeout, StatusInterval: s.config.Stream.StatusInterval, ConfirmDelay: s.config.Stream.ConfirmDelay,
		NeedsWarnings: s.source.Server().Version >= 180000,
	})
	if err != nil {
		return nil, err
	}
	s.stream.Store(stream)
	context.AfterFunc(ctx, stream.Abort)
	context.AfterFunc(s.stopping, stream.Wake)

	rereader := s.source.NewRereader()
	f = &follower{session: s, lane: s.newLane(ctx), stream: stream, position: s.offset.Position, rereader: rereader}
	s.spawn(func() error { return rereader.Run(ctx) })
	if query := s.config.Stream.HeartbeatQuery; query != "" {
		f.heartbeatQuery = s.source.NewHeartbeatQuery(query)
		s.spawn(func() error { return f.heartbeatQuery.Run(ctx) })
	}
	if f.position.TxID != 0 {
		f.source.PreviousCommit = f.position.LSN
	}
	// Storing the offset at once guards a new slot, and lets an old one catch up with it.
	f.duties.heartbeat, f.duties.store = time.Now(), time.Now()
	return f, nil
}

func (s *session) decoder(ctx context.Context, replication *pgconn.PgConn) (wal.Decoder, error) {
	if s.source.Plugin() == config.Decoderbufs {
		return s.decoderbufs(ctx), nil
	}
	decoder := &pgoutput.Decoder{Publication: s.source.PublicationName(), Messages: s.source.Server().Version >= 140000}
	for _, parameter := range s.config.Capture.StreamParams {
		decoder.Extra = append(decoder.Extra, pgoutput.Option(parameter))
	}
	return postgres.Transcoding(s.stopping, replication, decoder)
}

// follow publishes changes until the leg ends or interrupt is called, and
// returns between two transactions, with session.offset up to date and on its
// way to Kafka. When the task is told to stop, it commits and returns errStopped.
func (f *follower) follow(ctx context.Context, leg leg) error {
	defer f.deferred.discard() // there are none unless it fails
	// A copy may have moved the position on.
	f.position.LSN = max(f.position.LSN, f.session.offset.Position.LSN)
	f.now = time.Now()
	f.lane.builder.SetClock(f.now)
	deadline, reads, stopping := f.now, f.stream.Reads(), false
	for {
		if !f.inTransaction && (stopping || f.ends(leg)) {
			return f.finish(ctx, stopping)
		}
		event, err := f.next(deadline)
		if err != nil {
			return f.explain(err)
		}
		if event.Kind == wal.Begin && leg.stopBefore != nil && leg.stopBefore(event.TxID) {
			f.unread = event
			return f.finish(ctx, stopping)
		}
		if event.Kind == wal.Begin && leg.excludes(event) {
			f.unread, event = event, &wal.Event{Kind: wal.Keepalive, LSN: leg.until}
		}
		if err := f.receive(ctx, event); err != nil {
			return err
		}
		if f.stream.Reads() != reads || !f.stream.Buffered() {
			f.now, reads, stopping = time.Now(), f.stream.Reads(), f.session.stopping.Err() != nil
			if deadline, err = f.attend(ctx, stopping); err != nil {
				return err
			}
			if !f.inTransaction {
				deadline = earliest(deadline, leg.deadline)
			}
		}
	}
}

func (f *follower) explain(err error) error {
	if errors.Is(err, wal.ErrPublicationMissing) {
		return f.session.source.MissingPublication()
	}
	return f.session.source.ExplainStream(err)
}

func (f *follower) ends(leg leg) bool {
	return leg.until != 0 && f.position.LSN >= leg.until ||
		!leg.deadline.IsZero() && !f.now.Before(leg.deadline) ||
		f.interrupted.Load() && f.interrupted.Swap(false)
}

// next returns what was read ahead, in its order, and then reads the stream.
func (f *follower) next(deadline time.Time) (*wal.Event, error) {
	if lsn := f.skipped; lsn != 0 {
		f.skipped = 0
		return &wal.Event{Kind: wal.Keepalive, LSN: lsn}, nil
	}
	if event := f.unread; event != nil {
		f.unread = nil
		return event, nil
	}
	if f.readErr != nil {
		return nil, f.readErr
	}
	return f.stream.Next(deadline)
}

// hasPending reports whether a transaction, a message or a failure waits on the
// stream. It is called between calls of follow, which is given all that it reads.
func (f *follower) hasPending() bool {
	deadline := time.Now().Add(time.Millisecond)
	for f.unread == nil && f.readErr == nil {
		switch event, err := f.stream.Poll(deadline); {
		case err != nil:
			f.readErr = err
		case event.Kind == wal.Keepalive:
			f.skipped = max(f.skipped, event.LSN)
		case event.Kind != wal.Nothing:
			f.unread = event
		case !time.Now().Before(deadline):
			return false
		}
	}
	return true
}

// interrupt makes the current or the next call of follow return. Any goroutine may call it.
func (f *follower) interrupt() {
	f.interrupted.Store(true)
	f.stream.Wake()
}

func (f *follower) finish(ctx context.Context, stopping bool) error {
	if err := f.settle(ctx); err != nil {
		return err
	}
	if stopping {
		return f.stop()
	}
	f.checkpoint(kafka.CommitSoon)
	return f.lane.flush()
}

// stop commits what has been published, and returns errStopped.
func (f *follower) stop() error {
	if err := f.lane.commit(&f.session.offset); err != nil {
		return err
	}
	return errStopped
}

// checkpoint offers the session's offset for a commit.
func (f *follower) checkpoint(ending kafka.Ending) {
	f.lane.checkpoint(&f.session.offset, ending)
	f.checkpointed, f.storedLSN = f.lane.added, f.session.offset.Position.LSN
	f.duties.store = time.Time{}
	if ending >= kafka.CommitSoon {
		f.hurried = f.lane.added
	}
}
