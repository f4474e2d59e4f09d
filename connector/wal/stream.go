package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Options say what to stream and how to keep the connection alive.
type Options struct {
	Slot    string
	From    uint64 // transactions that commit at or after it are sent
	Decoder Decoder
	// SenderTimeout is the session's wal_sender_timeout.
	SenderTimeout time.Duration
	// StatusInterval is the longest time between status updates.
	StatusInterval time.Duration
	// ConfirmDelay makes the slot trail the confirmed position.
	ConfirmDelay time.Duration
	// NeedsWarnings overrides a client_min_messages that would hide ErrPublicationMissing.
	NeedsWarnings bool
}

// ErrPublicationMissing says that the server has reached a change from a time when the publication did not exist.
// From PostgreSQL 18 on it only warns of that, and leaves the change out.
var ErrPublicationMissing = errors.New("the publication does not exist at this point in the WAL")

// Stream is a running replication connection. Confirm, Wake and Abort may be
// called from any goroutine; the rest belongs to the one that reads.
type Stream struct {
	conn     *pgconn.PgConn
	frontend *pgproto3.Frontend
	socket   *socket
	decoder  Decoder
	feedback *feedback
	event    Event
	input    *input
	// large is the last message if it must be let go of before the next is read.
	large *pgproto3.CopyData
}

// Start begins streaming on an idle replication connection that was dialled
// through Prepare. It takes the connection over, and closes it.
func Start(ctx context.Context, conn *pgconn.PgConn, options Options) (*Stream, error) {
	if options.NeedsWarnings {
		if err := conn.Exec(ctx, "SET client_min_messages = warning").Close(); err != nil {
			_ = conn.Close(ctx) // the first failure is the one to report
			return nil, fmt.Errorf("asking for the stream's warnings: %w", err)
		}
	}
	stream, err := takeOver(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("taking over the replication connection: %w", err)
	}
	// A healthy server answers status updates, or sends keepalives at half its
	// timeout while it is busy.
	stream.socket.silenceLimit = max(options.SenderTimeout, 15*time.Second)
	stream.decoder = options.Decoder

	defer context.AfterFunc(ctx, stream.Abort)()
	err = pglogrepl.StartReplication(context.WithoutCancel(ctx), stream.conn, options.Slot, pglogrepl.LSN(options.From),
		pglogrepl.StartReplicationOptions{Mode: pglogrepl.LogicalReplication, PluginArgs: options.Decoder.Arguments()})
	if err != nil {
		stream.Abort()
		return nil, fmt.Errorf("streaming from slot %q: %w", options.Slot, err)
	}
	stream.feedback = startFeedback(stream.conn, min(options.StatusInterval, stream.socket.silenceLimit/3, positive(options.SenderTimeout/3)), options.ConfirmDelay, stream.Abort)
	return stream, nil
}

// positive reads a zero timeout as none.
func positive(d time.Duration) time.Duration {
	if d <= 0 {
		return time.Hour
	}
	return d
}

// takeOver leaves the caller's handle closed, so that closing it again does no harm.
func takeOver(ctx context.Context, conn *pgconn.PgConn) (*Stream, error) {
	socket, ok := socketOf(conn.Conn())
	if !ok {
		return nil, errors.New("it was not dialled for streaming")
	}
	// A slow write leaves pgconn reading in the background, which would swallow the stream's start.
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	parts, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	in := &input{}
	parts.Config = parts.Config.Copy()
	parts.Config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		in.Reader = r
		return pgproto3.NewFrontend(in, w)
	}
	if conn, err = pgconn.Construct(parts); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	socket.buffer = make([]byte, socketBufferSize)
	return &Stream{conn: conn, frontend: conn.Frontend(), socket: socket, input: in}, nil
}

// Next returns the next event, or one of kind Nothing after Wake or if it
// would have to wait past the deadline. A zero deadline is none.
func (s *Stream) Next(deadline time.Time) (*Event, error) {
	s.socket.deadline = deadline
	s.event.Kind, s.event.Relation = Nothing, nil
	if s.large != nil {
		s.releaseLarge()
	}
	message, err := s.frontend.Receive()
	if err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return &s.event, nil
		}
		return nil, fmt.Errorf("reading the replication stream: %w", s.feedback.failureOr(err))
	}
	switch message := message.(type) {
	case *pgproto3.CopyData:
		if len(message.Data) > largeMessage {
			s.large = message
		}
		return &s.event, s.decode(message.Data)
	case *pgproto3.NoticeResponse:
		// Its text may be translated. The name of the server's function never is.
		if message.Routine == "LoadPublications" {
			return nil, ErrPublicationMissing
		}
	case *pgproto3.ErrorResponse:
		return nil, fmt.Errorf("reading the replication stream: %w", pgconn.ErrorResponseToPgError(message))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return nil, fmt.Errorf("PostgreSQL ended the replication stream: %w", io.ErrUnexpectedEOF)
	}
	return &s.event, nil
}

// Poll is Next without the pause in which a backlog gathers, so that it keeps a short deadline.
func (s *Stream) Poll(deadline time.Time) (*Event, error) {
	s.socket.pacer.trickling = false
	return s.Next(deadline)
}

func (s *Stream) decode(data []byte) error {
	if len(data) == 0 {
		return errors.New("the replication stream holds an empty message")
	}
	switch data[0] {
	case pglogrepl.XLogDataByteID:
		message, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return fmt.Errorf("reading the replication stream: %w", err)
		}
		s.socket.pacer.decoded(len(data))
		s.event.LSN = uint64(message.WALStart)
		if err := s.decoder.Decode(message.WALData, &s.event); err != nil {
			return fmt.Errorf("decoding the message at %s: %w", message.WALStart, err)
		}
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		message, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return fmt.Errorf("reading the replication stream: %w", err)
		}
		s.event.Kind, s.event.LSN = Keepalive, uint64(message.ServerWALEnd)
		s.socket.pacer.caughtUp()
		if message.ReplyRequested {
			s.feedback.hurry()
		}
	}
	return nil
}

// Buffered reports whether input has arrived that Next has not yet returned.
func (s *Stream) Buffered() bool { return len(s.socket.unread) > 0 || s.frontend.ReadBufferLen() > 0 }

// Reads counts the visits to the network, so that a reader can look at the
// clock once for each and not for every row.
func (s *Stream) Reads() uint64 { return s.socket.reads }

// Confirm lets the server discard the WAL before lsn.
func (s *Stream) Confirm(lsn uint64) { s.feedback.confirm(lsn) }

// Wake makes Next return instead of waiting.
func (s *Stream) Wake() { s.socket.wake() }

// Abort cuts the connection, which fails Next. Close must still be called.
func (s *Stream) Abort() { _ = s.socket.Close() } // nothing is left to save

// Close sends the last confirmed position, and waits briefly for the server to
// take it and release the slot.
func (s *Stream) Close() {
	defer s.releaseAll()
	defer s.Abort()
	giveUp := time.AfterFunc(2*time.Second, s.Abort)
	defer giveUp.Stop()
	s.feedback.stop()
	s.frontend.Send(&pgproto3.Terminate{})
	if s.frontend.Flush() == nil && s.socket.SetReadDeadline(time.Time{}) == nil {
		// Closing with input unread would reset the connection and lose the update.
		_, _ = io.Copy(io.Discard, s.socket.Conn)
	}
}
