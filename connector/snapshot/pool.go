package snapshot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/postgres"
)

// readerSettings make row-level security an error where it would hide rows, keep
// a reader from queueing for the locks that NOWAIT cannot take, such as an index's,
// and hold the planner to the key's index whatever the statistics say.
const readerSettings = `SET row_security = off; SET lock_timeout = '5ms'; SET jit = off;
	SET max_parallel_workers_per_gather = 0; SET synchronize_seqscans = off; SET enable_seqscan = off; SET enable_sort = off`

// Pool keeps the readers' connections, and their pace, from round to round.
type Pool struct {
	Dial func(context.Context) (*pgx.Conn, error)

	mu   sync.Mutex
	idle []*pgx.Conn
	// short is set once the server has refused a connection for want of them.
	short bool
	// paid is when the rows read so far fit the rate limit.
	paid time.Time
}

func (p *Pool) get(ctx context.Context) (*pgx.Conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		conn := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return conn, nil
	}
	p.mu.Unlock()
	return p.dial(ctx)
}

func (p *Pool) dial(ctx context.Context) (*pgx.Conn, error) {
	conn, err := p.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, readerSettings); err != nil {
		Disconnect(conn)
		return nil, fmt.Errorf("set up a snapshot reader: %w", err)
	}
	return conn, nil
}

func (p *Pool) put(conn *pgx.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.short && len(p.idle) > 0 {
		Disconnect(conn)
		return
	}
	p.idle = append(p.idle, conn)
}

// noteRefusal reports whether err says that the server has no connection to spare. From then on
// the copy makes do with one reader, so that the others' connections are left to the application.
func (p *Pool) noteRefusal(err error, log *slog.Logger) bool {
	if !errors.Is(err, postgres.ErrNoFreeConnection) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.short {
		log.Warn("the copy goes on with one reader", "cause", err)
	}
	p.short = true
	return true
}

func (p *Pool) isShort() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.short
}

// Check has the server parse a table's Filter and Select. It passes them if the table is locked or no
// connection is free, so that it never holds up its caller: a reader checks them again before it runs them.
func (p *Pool) Check(ctx context.Context, spec *Spec) error {
	if spec.Filter+spec.Select == "" {
		return nil
	}
	conn, err := p.dial(ctx)
	if err == nil {
		defer Disconnect(conn)
		err = spec.CheckSQL(ctx, conn)
	}
	if hasCode(err, lockNotAvailable) || errors.Is(err, postgres.ErrNoFreeConnection) {
		return nil
	}
	return err
}

// Close ends the idle connections. The pool stays usable, and asks for several again.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		Disconnect(conn)
	}
	p.idle, p.short = nil, false
}

// Connection is an ordinary or a replication connection.
type Connection interface{ Close(context.Context) error }

// Disconnect closes a connection, without waiting long for a dead server.
func Disconnect(conn Connection) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

// spend counts rows against a limit of perSecond, if there is one.
func (p *Pool) spend(rows, perSecond int) {
	if perSecond == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The time that reading took counts too, but a long pause earns no burst.
	if earliest := time.Now().Add(-liveChunkTime); p.paid.Before(earliest) {
		p.paid = earliest
	}
	p.paid = p.paid.Add(time.Duration(rows) * time.Second / time.Duration(perSecond))
}

// pace waits until more rows may be read, and reports whether it came to that.
func (p *Pool) pace(ctx context.Context, until <-chan struct{}) bool {
	p.mu.Lock()
	wait := time.Until(p.paid)
	p.mu.Unlock()
	if wait <= 0 {
		return true
	}
	select {
	case <-time.After(wait):
		return true
	case <-until:
	case <-ctx.Done():
	}
	return false
}
