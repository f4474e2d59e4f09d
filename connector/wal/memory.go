package wal

import (
	"io"
	"runtime/debug"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// Beyond largeMessage, nothing keeps a message's buffer alive once the next is read.
	largeMessage = 1 << 20
	// Beyond hugeMessage, the protocol reader allocates a buffer for that one message, and does not pool it.
	hugeMessage = 32 << 20
)

// input lies beneath the protocol reader, which has dropped the buffer of a huge message when
// it comes for more, and has not yet allocated the next. So two are never in memory at once.
type input struct {
	io.Reader
	collect bool
}

func (in *input) Read(into []byte) (int, error) {
	if in.collect {
		in.collect = false
		debug.FreeOSMemory()
	}
	return in.Reader.Read(into)
}

func (s *Stream) releaseLarge() {
	s.input.collect = len(s.large.Data) > hugeMessage
	s.decoder.Release()
	s.large.Data, s.large, s.event = nil, nil, Event{}
}

// releaseAll lets go of the last message. A stopped timer keeps a closed Stream reachable for a while.
func (s *Stream) releaseAll() {
	s.decoder.Release()
	*s.frontend, s.large, s.event = pgproto3.Frontend{}, nil, Event{}
}
