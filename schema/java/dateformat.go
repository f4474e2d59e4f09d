package java

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DateFormat is a SimpleDateFormat in UTC and the locale en_US. It is safe for concurrent use.
type DateFormat struct {
	pattern string
	parts   []datePart
}

// A datePart is a run of one pattern letter, or else literal text.
type datePart struct {
	letter  byte
	count   int
	literal string
}

const maxDatePatternBytes = 1024

// CompileDateFormat is new SimpleDateFormat(pattern).
func CompileDateFormat(pattern string) (*DateFormat, error) {
	if len(pattern) > maxDatePatternBytes {
		return nil, fmt.Errorf("the date pattern has %d bytes, and the limit is %d", len(pattern), maxDatePatternBytes)
	}
	f := &DateFormat{pattern: pattern}
	quoted := false
	for rest := pattern; rest != ""; {
		c, length := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			f.parts, length = append(f.parts, datePart{literal: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			f.parts = append(f.parts, datePart{literal: rest[:1]})
		default:
			length = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if strings.IndexByte("GyYMLwWDdFEuaHkKhmsSzZX", c) < 0 || c == 'X' && length > 3 {
				return nil, fmt.Errorf("%q is not a date pattern: %s means nothing; put text in single quotes", pattern, rest[:length])
			}
			f.parts = append(f.parts, datePart{letter: c, count: length})
		}
		rest = rest[length:]
	}
	if quoted {
		return nil, fmt.Errorf("%q is not a date pattern: a quote is not closed", pattern)
	}
	return f, nil
}

// Append appends the text of an instant, given in milliseconds since 1970.
func (f *DateFormat) Append(dst []byte, millis int64) []byte {
	days, ofDay := FloorDivMod(millis, millisPerDay)
	date := dateOf(days)
	for _, part := range f.parts {
		dst = part.append(dst, &date, int(ofDay))
	}
	return dst
}

func (p datePart) append(dst []byte, date *calendarDate, millis int) []byte {
	switch {
	case p.letter == 0:
		return append(dst, p.literal...)
	case p.letter == 'G' && date.year < 1:
		return append(dst, "BC"...)
	case p.letter == 'G':
		return append(dst, "AD"...)
	case p.letter == 'a':
		return append(dst, halfDayNames[millis/(millisPerDay/2)]...)
	case p.letter == 'E':
		return append(dst, p.shorten(date.weekday().String())...)
	case p.isMonthName():
		return append(dst, p.shorten(time.Month(date.month).String())...)
	case p.letter == 'z' && p.count > 3:
		return append(dst, "Coordinated Universal Time"...)
	case p.letter == 'z':
		return append(dst, "UTC"...)
	case p.letter == 'Z':
		return append(dst, "+0000"...)
	case p.letter == 'X':
		return append(dst, 'Z')
	}
	var scratch [20]byte
	digits := strconv.AppendInt(scratch[:0], int64(p.number(date, millis)), 10)
	for range p.count - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

var halfDayNames = []string{"AM", "PM"}

func (p datePart) isMonthName() bool { return (p.letter == 'M' || p.letter == 'L') && p.count > 2 }

func (p datePart) shorten(name string) string {
	if p.count < 4 {
		return name[:3]
	}
	return name
}

func (p datePart) number(date *calendarDate, millis int) int {
	hour := millis / 3_600_000
	switch p.letter {
	case 'y':
		return p.year(date.year)
	case 'Y':
		return p.year(date.endOfWeek().year)
	case 'w':
		return (date.endOfWeek().dayOfYear() + 6) / 7
	case 'W':
		return (date.day + 12 - int(date.weekday())) / 7
	case 'M', 'L':
		return date.month
	case 'D':
		return date.dayOfYear()
	case 'd':
		return date.day
	case 'F':
		return (date.day + 6) / 7
	case 'u':
		return int(date.weekday()+6)%7 + 1
	case 'H':
		return hour
	case 'k':
		return (hour+23)%24 + 1
	case 'K':
		return hour % 12
	case 'h':
		return (hour+11)%12 + 1
	case 'm':
		return millis / 60_000 % 60
	case 's':
		return millis / 1000 % 60
	}
	return millis % 1000
}

// year returns the year of the era.
func (p datePart) year(year int) int {
	if year < 1 {
		year = 1 - year
	}
	if p.count == 2 {
		return year % 100
	}
	return year
}
