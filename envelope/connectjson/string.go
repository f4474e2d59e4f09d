package connectjson

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendString appends UTF-8 text as a JSON string, escaped as Jackson does.
func AppendString(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

func appendText(dst []byte, text string) []byte { return AppendString(dst, []byte(text)) }

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// escapeMarks is zero unless one of eight bytes is a control, a quote, a backslash, or the
// first byte of a character above U+FFFF. Its lowest bit lies in the first such byte.
func escapeMarks(word uint64) uint64 {
	// Flipping bit 1 turns the quote into 0x20 and leaves the controls below it.
	low := (word ^ 0x02*eachByte) - 0x21*eachByte
	backslash := (word ^ '\\'*eachByte) - eachByte
	pairs := word & (word << 1)
	return ((low|backslash)&^word | pairs&(pairs<<2)) & highBits
}

// growth is how many bytes an escape adds: 0, 1 for a mere backslash, or more.
var growth = func() (table [256]uint8) {
	for c := range table {
		if c < ' ' || c >= 0xF0 {
			table[c] = 2
		}
	}
	table['"'], table['\\'] = 1, 1
	return table
}()

// pieceBytes bounds the text for which room is made at once.
const pieceBytes = 1024

func appendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		piece := text[:min(len(text), pieceBytes)]
		dst = slices.Grow(dst, 2*len(piece))
		read, written := escapeQuotes(dst[len(dst):cap(dst)], piece)
		dst, text = dst[:len(dst)+written], text[read:]
		if read < len(piece) {
			r, width := utf8.DecodeRune(text)
			dst, text = appendEscape(dst, r), text[width:]
		}
	}
	return dst
}

// escapeQuotes copies text up to the first byte that needs more than a backslash.
// out must be twice as long.
func escapeQuotes(out, text []byte) (read, written int) {
	for read+8 <= len(text) {
		word := binary.LittleEndian.Uint64(text[read : read+8])
		binary.LittleEndian.PutUint64(out[written:written+8], word)
		marks := escapeMarks(word)
		if marks == 0 {
			read, written = read+8, written+8
			continue
		}
		clean := bits.TrailingZeros64(marks) / 8
		read, written = read+clean, written+clean
		c := text[read]
		if growth[c] > 1 {
			return read, written
		}
		out[written+1], out[written] = c, '\\'
		read, written = read+1, written+2
	}
	if last := len(text) - 8; last >= 0 {
		// If the last eight are clean, those of them that were copied can be copied again.
		if word := binary.LittleEndian.Uint64(text[last:]); escapeMarks(word) == 0 {
			binary.LittleEndian.PutUint64(out[written-(read-last):], word)
			return len(text), written + len(text) - read
		}
	}
	for ; read < len(text) && growth[text[read]] <= 1; read++ {
		extra := int(growth[text[read]])
		out[written] = '\\'
		out[written+extra] = text[read]
		written += extra + 1
	}
	return read, written
}

var shortEscapes = [' ']byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

func appendEscape(dst []byte, r rune) []byte {
	const digits = "0123456789ABCDEF"
	switch {
	case r < ' ' && shortEscapes[r] != 0:
		return append(dst, '\\', shortEscapes[r])
	case r > 0xFFFF:
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(dst, high), low)
	default:
		return append(dst, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
	}
}
