package connector

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema"
)

// maxLogMemory is how much of a changeLog stays in memory before it moves to a temporary file.
const maxLogMemory = 256 << 10

// loggedChange is an entry of a changeLog.
type loggedChange struct {
	row     uint32 // which of the transaction's new rows it belongs to
	kind    wal.Kind
	keyOnly bool
	lsn     uint64
	// An Insert or a Delete that is one part of a change of key has both rows.
	before, after schema.Row
}

// changeLog keeps changes in order, to be read any number of times.
type changeLog struct {
	tail    []byte // what is not in the file
	file    *os.File
	written int64
}

func (l *changeLog) add(c *loggedChange) error {
	flags := uint64(c.kind) << 1
	if c.keyOnly {
		flags |= 1
	}
	l.number(uint64(c.row), flags, c.lsn)
	for _, row := range []schema.Row{c.before, c.after} {
		l.number(uint64(len(row)))
		for _, datum := range row {
			l.number(uint64(datum.Presence), uint64(len(datum.Text)))
			if len(l.tail)+len(datum.Text) <= maxLogMemory {
				l.tail = append(l.tail, datum.Text...)
			} else if err := l.spill(datum.Text); err != nil {
				return fmt.Errorf("keeping changes of a table with a deferrable key until their commit; make room in TMPDIR: %w", err)
			}
		}
	}
	return nil
}

func (l *changeLog) number(numbers ...uint64) {
	for _, n := range numbers {
		l.tail = binary.AppendUvarint(l.tail, n)
	}
}

// spill moves the tail to the file, followed by text.
func (l *changeLog) spill(text []byte) (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "walfeed-deferred-"); err != nil {
			return err
		}
		_ = os.Remove(l.file.Name()) // so that a crash leaves no rows behind; close tries again
	}
	for _, part := range [][]byte{l.tail, text} {
		if _, err := l.file.Write(part); err != nil {
			return err
		}
		l.written += int64(len(part))
	}
	l.tail = l.tail[:0]
	return nil
}

// each lends every change to visit.
func (l *changeLog) each(visit func(*loggedChange) error) error {
	var source io.Reader = bytes.NewReader(l.tail)
	if l.file != nil {
		source = io.MultiReader(io.NewSectionReader(l.file, 0, l.written), source)
	}
	r := logReader{in: bufio.NewReader(source)}
	var c loggedChange
	for {
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		r.text, r.data = r.text[:0], r.data[:0]
		c.row = uint32(r.number())
		flags := r.number()
		c.kind, c.keyOnly, c.lsn = wal.Kind(flags>>1), flags&1 != 0, r.number()
		c.before = r.row()
		c.after = r.row()
		if r.err != nil {
			return fmt.Errorf("reading a temporary file: %w", r.err)
		}
		if err := visit(&c); err != nil {
			return err
		}
	}
}

func (l *changeLog) close() {
	if l.file != nil {
		_ = l.file.Close() // it is not read again
		_ = os.Remove(l.file.Name())
	}
	*l = changeLog{}
}

// logReader remembers its first error, so that a caller checks once for each change.
type logReader struct {
	in   *bufio.Reader
	text []byte
	data []schema.Datum
	err  error
}

func (r *logReader) number() (n uint64) {
	if r.err == nil {
		n, r.err = binary.ReadUvarint(r.in)
	}
	return n
}

func (r *logReader) row() schema.Row {
	count, first := int(r.number()), len(r.data)
	if count == 0 {
		return nil
	}
	for ; count > 0 && r.err == nil; count-- {
		datum := schema.Datum{Presence: schema.Presence(r.number())}
		if length := int(r.number()); datum.Presence == schema.Present && r.err == nil {
			start := len(r.text)
			r.text = slices.Grow(r.text, length+1)[:start+length] // an empty text is not nil
			datum.Text = slices.Clip(r.text[start:])
			_, r.err = io.ReadFull(r.in, datum.Text)
		}
		r.data = append(r.data, datum)
	}
	return slices.Clip(r.data[first:])
}
