package wal

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const socketBufferSize = 64 << 10

// socket lies beneath the protocol and TLS. Once a stream has started, it
// buffers and paces the input, lets a wait be cut short, and notices a server
// that has gone silent.
type socket struct {
	net.Conn
	buffer []byte // nil until a stream starts
	unread []byte
	pacer  pacer

	reads        uint64
	deadline     time.Time // of the next read; zero for none
	woken        atomic.Bool
	silent       time.Duration // spent waiting since the last byte
	silenceLimit time.Duration
}

// Prepare wraps a connection that was just dialled, so that Start can take it over.
func Prepare(conn net.Conn) net.Conn { return &socket{Conn: conn} }

func socketOf(conn net.Conn) (*socket, bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	s, ok := conn.(*socket)
	return s, ok
}

// Read fails with os.ErrDeadlineExceeded, which TLS and the protocol reader
// both survive, when it is woken or reaches the deadline.
func (s *socket) Read(into []byte) (int, error) {
	if s.buffer == nil {
		return s.Conn.Read(into)
	}
	if len(s.unread) == 0 {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *socket) fill() error {
	s.reads++
	if s.pacer.fitWindow() {
		setWindow(s.Conn, s.pacer.window)
	}
	s.pacer.pause()
	began := time.Now()
	deadline := began.Add(s.silenceLimit - s.silent)
	if !s.deadline.IsZero() && s.deadline.Before(deadline) {
		deadline = s.deadline
	}
	if err := s.SetReadDeadline(deadline); err != nil {
		return err
	}
	// Checked after the deadline is set, which may have undone wake's.
	if s.woken.Swap(false) {
		return os.ErrDeadlineExceeded
	}
	n, err := s.Conn.Read(s.buffer)
	if n > 0 {
		s.unread, s.silent = s.buffer[:n], 0
		s.pacer.received(n)
		return nil
	}
	s.woken.Store(false)
	if s.silent += time.Since(began); s.silent >= s.silenceLimit {
		return fmt.Errorf("PostgreSQL has sent nothing for %s: %w", s.silenceLimit, net.ErrClosed)
	}
	return err
}

// wake interrupts the current or the next wait. Any goroutine may call it.
func (s *socket) wake() {
	s.woken.Store(true)
	_ = s.SetReadDeadline(time.Unix(1, 0)) // fails only when closed, which ends the read too
}
