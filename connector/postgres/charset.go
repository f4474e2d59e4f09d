package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/wal"
)

// partialEncodings are the single-byte encodings in which a database can store a byte that is no character.
var partialEncodings = []string{
	"LATIN3", "ISO_8859_6", "ISO_8859_7", "ISO_8859_8", "WIN874", "WIN1250", "WIN1251", "WIN1252", "WIN1253", "WIN1254", "WIN1255", "WIN1257", "WIN1258",
}

// charsetSQL returns each byte above ASCII as UTF-8 in hexadecimal, and turns the server's conversion off.
// No UTF-8 holds the byte ff.
const charsetSQL = `DO $$
	DECLARE characters text := '';
	BEGIN
		FOR b IN 128..255 LOOP
			BEGIN
				characters := characters || ' ' || encode(convert(decode(to_hex(b), 'hex'), current_setting('server_encoding'), 'UTF8'), 'hex');
			EXCEPTION WHEN untranslatable_character THEN
				characters := characters || ' ff';
			END;
		END LOOP;
		PERFORM set_config('walfeed.characters', characters, false);
	END $$;
	SELECT current_setting('walfeed.characters'), set_config('client_encoding', current_setting('server_encoding'), false)`

// Transcoding returns the decoder with which to stream pgoutput over a connection. Where the
// server would end the stream at a byte that it cannot convert to UTF-8, for every table and
// for good, the decoder converts instead, and such a byte makes only its own value unfit.
func Transcoding(ctx context.Context, replication *pgconn.PgConn, decoder wal.Decoder) (wal.Decoder, error) {
	encoding := replication.ParameterStatus("server_encoding")
	if !slices.Contains(partialEncodings, encoding) {
		return decoder, nil
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	results, err := replication.Exec(ctx, charsetSQL).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("reading the characters of encoding %s: %w", encoding, err)
	}
	transcoder := &wal.Transcoder{Decoder: decoder}
	for i, digits := range strings.Fields(string(results[len(results)-1].Rows[0][0])) {
		character, _ := hex.DecodeString(digits) // the query made them
		transcoder.Charset[i] = string(character)
	}
	return transcoder, nil
}
