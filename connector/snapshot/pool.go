package snapshot

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// readerSettings make row-level security an error where it would hide rows, keep
// a reader from queueing for a lock, and hold the planner to the key's index
// whatever the statistics say.
const readerSettings = `SET row_security = off; SET lock_timeout = '250ms'; SET jit = off;
	SET max_parallel_workers_per_gather = 0; SET synchronize_seqscans = off; SET enable_seqscan = off; SET enable_sort = off`

// Pool keeps the readers' connections, and their pace, from round to round.
type Pool struct {
	Dial func(context.Context) (*pgx.Conn, error)

	mu   sync.Mutex
	idle []*pgx.Conn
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
	p.idle = append(p.idle, conn)
}

// Close ends the idle connections. The pool stays usable.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		Disconnect(conn)
	}
	p.idle = nil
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
