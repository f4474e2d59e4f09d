package snapshot

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	readBufferBytes = 256 << 10
	headerBytes     = 5 // a message's type and length
	cancelTimeout   = 2 * time.Second
	// hugeRowBytes is the size from which a row for each reader would be too much memory.
	hugeRowBytes = 32 << 20
)

// lineReceiver takes the lines of a COPY.
type lineReceiver struct {
	// receive may change the line.
	receive func(line []byte, last bool) error
	// aroundHuge must call read, which loads a line of over hugeRowBytes and hands it to receive.
	aroundHuge func(read func() error) error
}

// copyOut runs a query that holds one COPY TO STDOUT. It reads the socket itself, because pgconn reads
// 8 KB at a time and cannot tell that a row is the last. Any error closes conn.
func copyOut(ctx context.Context, conn *pgconn.PgConn, in *bufio.Reader, query string, to lineReceiver) error {
	request, err := (&pgproto3.Query{String: query}).Encode(nil)
	if err != nil {
		return err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return err
	}
	socket := conn.Conn()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()
	if _, err = socket.Write(request); err == nil {
		in.Reset(socket)
		err = readCopy(in, to)
	}
	if err != nil {
		// A query that is not sending would not notice the closed socket.
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = socket.Close()
		_ = conn.CancelRequest(cleanup)
		_ = conn.Close(cleanup)
	}
	return err
}

// readCopy reads messages up to ReadyForQuery.
func readCopy(in *bufio.Reader, to lineReceiver) error {
	for {
		header, err := in.Peek(headerBytes)
		if err != nil {
			return cutShort(err)
		}
		kind, size := header[0], 1+int(binary.BigEndian.Uint32(header[1:]))
		if size < headerBytes {
			return errMalformedRow
		}
		switch {
		case kind != 'd':
			err = readOther(in, kind, size)
		case size > hugeRowBytes:
			err = to.aroundHuge(func() error { return readLine(in, size, to.receive) })
		default:
			err = readLine(in, size, to.receive)
		}
		if err != nil || kind == 'Z' {
			return err
		}
	}
}

func readLine(in *bufio.Reader, size int, receive func(line []byte, last bool) error) error {
	line, next, err := takeMessage(in, size, true)
	if err != nil {
		return cutShort(err)
	}
	return receive(line, next == 'c')
}

// readOther consumes a message that is no line, and returns the server's error if it is one.
func readOther(in *bufio.Reader, kind byte, size int) error {
	body, _, err := takeMessage(in, size, false)
	if err != nil {
		return cutShort(err)
	}
	if kind != 'E' {
		return nil
	}
	var refusal pgproto3.ErrorResponse
	if err := refusal.Decode(body); err != nil {
		return err
	}
	return pgconn.ErrorResponseToPgError(&refusal)
}

// takeMessage consumes a message, whose body is valid until the next read. With
// lookAhead it also returns the type of the message after it.
func takeMessage(in *bufio.Reader, size int, lookAhead bool) (body []byte, next byte, err error) {
	wanted := size
	if lookAhead {
		wanted++
	}
	var message []byte
	if wanted <= in.Size() {
		if message, err = in.Peek(wanted); err != nil {
			return nil, 0, err
		}
		_, err = in.Discard(size)
		return message[headerBytes:size], message[wanted-1], err
	}
	message = make([]byte, size)
	if _, err = io.ReadFull(in, message); err != nil || !lookAhead {
		return message[headerBytes:], 0, err
	}
	ahead, err := in.Peek(1)
	if err != nil {
		return nil, 0, err
	}
	return message[headerBytes:], ahead[0], nil
}

func cutShort(err error) error {
	if err == io.EOF { //nolint:errorlint // readers return it bare
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read COPY data: %w", err)
}
