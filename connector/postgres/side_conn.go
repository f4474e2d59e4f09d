package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// sideDialLimit is short, since the Source's connection can serve instead.
	sideDialLimit = time.Second
	// sideDialInterval spares a server that has refused a connection.
	sideDialInterval = 5 * time.Second
)

// A sideConn keeps work that reads or writes the user's tables off the Source's connection, where
// catalog checks and metrics would queue behind it. It is opened on first use, by one goroutine at a time.
type sideConn struct {
	source  *Source
	conn    *pgx.Conn
	refused time.Time
	used    time.Time
}

// use gives work the connection, or the Source's while the server grants no other. A lost
// connection is a Retriable error, after which the next call opens another.
func (c *sideConn) use(ctx context.Context, work func(ctx context.Context, conn *pgx.Conn) error) error {
	if c.conn == nil && time.Since(c.refused) > sideDialInterval {
		dialing, cancel := context.WithTimeout(ctx, sideDialLimit)
		conn, err := Dial(dialing, c.source.cfg)
		if cancel(); err != nil {
			c.refused = time.Now()
		} else {
			c.conn = conn
		}
	}
	if c.conn == nil {
		return c.source.useBriefly(ctx, func(ctx context.Context) error { return work(ctx, c.source.conn) })
	}
	if limit := c.source.cfg.Database.QueryTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	err := work(ctx, c.conn)
	if c.used = time.Now(); c.conn.IsClosed() {
		if c.conn = nil; err != nil {
			return transientError{err}
		}
	}
	return err
}

// useAgainIfLost is use with a second try if the server had ended the connection since the last call.
func (c *sideConn) useAgainIfLost(ctx context.Context, work func(ctx context.Context, conn *pgx.Conn) error) error {
	wasOpen := c.conn != nil
	if err := c.use(ctx, work); err == nil || !wasOpen || c.conn != nil || ctx.Err() != nil {
		return err
	}
	return c.use(ctx, work)
}

func (c *sideConn) close() {
	if c.conn != nil {
		hangUp(c.conn)
		c.conn = nil
	}
}
