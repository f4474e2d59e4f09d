package wal

import (
	"slices"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
)

// Charset holds the UTF-8 for each byte above ASCII in a single-byte encoding.
// For a byte that is no character, it holds something that is not UTF-8.
type Charset [256 - utf8.RuneSelf]string

func (c *Charset) appendUTF8(dst, text []byte) []byte {
	for _, b := range text {
		if b < utf8.RuneSelf {
			dst = append(dst, b)
		} else {
			dst = append(dst, c[b-utf8.RuneSelf]...)
		}
	}
	return dst
}

func (c *Charset) toUTF8(text string) string { return string(c.appendUTF8(nil, []byte(text))) }

func (c *Charset) fromUTF8(text string) string {
	var encoded []byte
	for _, r := range text {
		if at := slices.Index(c[:], string(r)); at >= 0 {
			encoded = append(encoded, byte(utf8.RuneSelf+at))
		} else {
			encoded = utf8.AppendRune(encoded, r)
		}
	}
	return string(encoded)
}

// Transcoder is the Decoder of a connection whose client_encoding is a Charset. Its events are in UTF-8.
type Transcoder struct {
	Decoder Decoder
	Charset Charset

	arena schema.Arena
}

// Arguments implements Decoder.
func (t *Transcoder) Arguments() []string {
	arguments := t.Decoder.Arguments()
	for i, argument := range arguments {
		arguments[i] = t.Charset.fromUTF8(argument)
	}
	return arguments
}

// Decode implements Decoder.
func (t *Transcoder) Decode(payload []byte, event *Event) error {
	if err := t.Decoder.Decode(payload, event); err != nil {
		return err
	}
	charset := &t.Charset
	if table := event.Relation; table != nil {
		table.ID = schema.TableID{Schema: charset.toUTF8(table.ID.Schema), Name: charset.toUTF8(table.ID.Name)}
		for i := range table.Columns {
			column := &table.Columns[i]
			column.Name, column.Type.Name = charset.toUTF8(column.Name), charset.toUTF8(column.Type.Name)
		}
	}
	switch event.Kind {
	case Insert, Update, Delete:
		t.arena.Reset()
		t.transcode(event.Before)
		t.transcode(event.After)
	case Origin:
		event.Origin = charset.toUTF8(event.Origin)
	case Message:
		event.Prefix = charset.toUTF8(event.Prefix)
	default:
	}
	return nil
}

// Release implements Decoder.
func (t *Transcoder) Release() { t.Decoder.Release() }

func (t *Transcoder) transcode(row schema.Row) {
	for i := range row {
		if text := row[i].Text; slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
			row[i].Text = t.arena.Keep(t.Charset.appendUTF8(slices.Grow(t.arena.Buffer(), len(text)+len(text)/8), text))
		}
	}
}
