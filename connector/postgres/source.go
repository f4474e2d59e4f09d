// Package postgres is walfeed's side of PostgreSQL, the stream itself aside: connections, the
// preflight, the catalog, the slot, the publication and re-reads.
package postgres

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
)

// silenceLimit is how long the server may take over what it should answer at once.
const silenceLimit = 30 * time.Second

// Source is one connector's ordinary connection, and what it has learnt of the catalog. Its methods
// are safe for concurrent use. It does not reconnect: after a Retriable error, open another.
type Source struct {
	cfg    *config.Config
	server Server
	plugin string
	hiding hiding

	turn    chan struct{} // holds a token while conn, types, filters and visible are in use
	conn    *pgx.Conn
	types   detailReader
	filters map[uint32]printedFilter // by the OID of their entries
	visible Snapshot                 // the last one taken

	notices noticeBoard
	history *history
	retrier retrier

	publicationName atomic.Pointer[string] // nil until Publish
	hasOffset       atomic.Bool
	// mayHaveOffset is set by a preflight that finds the slot, and is told nothing of the offset.
	mayHaveOffset bool

	surveying sync.Mutex // guards what follows
	selection *selection
	watch     watch
}

// Open connects, and checks that the server can serve the connector at all.
func Open(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*Source, error) {
	s, err := open(ctx, cfg, logger)
	if err != nil {
		return nil, err
	}
	if problems := s.server.problems(cfg); len(problems) > 0 {
		s.Close()
		return nil, problems
	}
	if slot, err := s.Slot(ctx); err != nil {
		s.Close()
		return nil, err
	} else if slot != nil {
		s.plugin = slot.Plugin
	}
	return s, nil
}

func open(ctx context.Context, cfg *config.Config, logger *slog.Logger) (*Source, error) {
	conn, err := Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s := &Source{cfg: cfg, conn: conn, plugin: cfg.Capture.Plugin, turn: make(chan struct{}, 1), selection: newSelection(cfg), history: newHistory()}
	s.notices.logger, s.hiding = logger, newHiding(cfg)
	s.watch = watch{probed: time.Now(), added: relations{}, adding: map[uint32]bool{}}
	s.filters = map[uint32]printedFilter{}
	if s.plugin == "" {
		s.plugin = config.Pgoutput
	}
	if err := s.useBriefly(ctx, func(ctx context.Context) (err error) {
		s.server, err = readServer(ctx, conn)
		return err
	}); err != nil {
		s.Close()
		return nil, err
	}
	s.types = detailReader{newTypeCache(s.server.moneyScale), cfg.Defaults >= config.DebeziumShape}
	return s, nil
}

// Server describes the server as it was when the Source was opened.
func (s *Source) Server() Server { return s.server }

// Plugin returns the output plugin of the slot, or the one that CreateSlot will give it.
func (s *Source) Plugin() string { return s.plugin }

// Close ends the connection, and with it any call in progress.
func (s *Source) Close() {
	s.retrier.close()
	select {
	case s.turn <- struct{}{}:
		hangUp(s.conn)
		<-s.turn
	default:
		_ = s.conn.PgConn().Conn().Close()
	}
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	conn.Close(ctx)
}

// Ping fails once the server has ended the connection, which is the first sign of a shutdown.
func (s *Source) Ping(ctx context.Context) error { return s.useBriefly(ctx, s.conn.Ping) }

// use gives work the connection, for as long as a query may take.
func (s *Source) use(ctx context.Context, work func(context.Context) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if limit := s.cfg.Database.QueryTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	err := work(ctx)
	if err != nil && s.conn.IsClosed() {
		return transientError{err}
	}
	return err
}

// useBriefly is use for a query that waits for no lock, so that its silence means a dead connection.
func (s *Source) useBriefly(ctx context.Context, work func(context.Context) error) error {
	return s.use(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, silenceLimit)
		defer cancel()
		return work(ctx)
	})
}

// queryRow reads one row, with such a query.
func (s *Source) queryRow(ctx context.Context, sql string, args []any, into ...any) error {
	return s.useBriefly(ctx, func(ctx context.Context) error { return s.conn.QueryRow(ctx, sql, args...).Scan(into...) })
}

// eachRow scans every row of a query into the same variables, and calls visit after each.
func eachRow(ctx context.Context, conn *pgx.Conn, sql string, args, into []any, visit func()) error {
	rows, _ := conn.Query(ctx, sql, args...)
	_, err := pgx.ForEachRow(rows, into, func() error { visit(); return nil })
	return err
}

// queueEach is eachRow for a query that shares its round trip with others.
func queueEach(batch *pgx.Batch, sql string, args, into []any, visit func()) {
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, func() error { visit(); return nil })
		return err
	})
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
