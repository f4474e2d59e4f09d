package envelope

import (
	"crypto"
	_ "crypto/md5" // these register themselves with package crypto
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/walfeed/walfeed/schema"
	"github.com/walfeed/walfeed/schema/java"
)

// HashRule replaces values by the hexadecimal digest of a salt and the value.
type HashRule struct {
	Columns   java.Patterns
	Algorithm crypto.Hash
	Salt      string
	// Serialized digests the string as Java serializes it, which is what the
	// key without "v2" means.
	Serialized bool
}

var hashAlgorithms = []crypto.Hash{
	crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA512_224, crypto.SHA512_256,
	crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
}

// HashAlgorithm returns the algorithm that Java knows by the given name.
func HashAlgorithm(name string) (crypto.Hash, error) {
	if strings.EqualFold(name, "SHA") {
		return crypto.SHA1, nil
	}
	names := make([]string, len(hashAlgorithms))
	for i, algorithm := range hashAlgorithms {
		names[i] = algorithm.String()
		if strings.EqualFold(name, names[i]) || strings.EqualFold(name, strings.Replace(names[i], "SHA-", "SHA", 1)) {
			return algorithm, nil
		}
	}
	return 0, fmt.Errorf("%q is not a known hash algorithm: use one of %s", name, strings.Join(names, ", "))
}

// hasher returns a rewriter that keeps at most maxLength digits.
func (r *HashRule) hasher(maxLength int) rewriter {
	hash, salt := r.Algorithm.New(), []byte(r.Salt)
	digest := make([]byte, 0, hash.Size())
	var piece []byte
	return func(text []byte, arena *schema.Arena) schema.Value {
		hash.Reset()
		hash.Write(salt)
		if r.Serialized {
			piece = writeSerialized(hash, piece, text)
		} else {
			hash.Write(text)
		}
		digits := arena.Keep(hex.AppendEncode(arena.Buffer(), hash.Sum(digest)))
		return schema.PlainValue(digits[:min(len(digits), maxLength)])
	}
}

// writeSerialized writes what ObjectOutputStream writes for a String: a
// header, a length, and the text in modified UTF-8. It does so in pieces,
// through a buffer that it returns for the next call.
func writeSerialized(to hash.Hash, dst, text []byte) []byte {
	const pieceBytes = 4 << 10
	const streamHeader, shortString, longString = "\xAC\xED\x00\x05", 0x74, 0x7C
	length := len(text)
	for _, c := range text {
		if c >= 0xF0 {
			length += 2
		}
	}
	dst = append(dst[:0], streamHeader...)
	if length <= math.MaxUint16 {
		dst = binary.BigEndian.AppendUint16(append(dst, shortString), uint16(length))
	} else {
		dst = binary.BigEndian.AppendUint64(append(dst, longString), uint64(length))
	}
	// PostgreSQL's text has no NUL, so only characters above U+FFFF differ from UTF-8.
	for i := 0; i < len(text); i++ {
		if len(dst) >= pieceBytes {
			to.Write(dst)
			dst = dst[:0]
		}
		if text[i] < 0xF0 {
			dst = append(dst, text[i])
			continue
		}
		r, width := utf8.DecodeRune(text[i:])
		high, low := utf16.EncodeRune(r)
		for _, unit := range [...]rune{high, low} {
			dst = append(dst, 0xE0|byte(unit>>12), 0x80|byte(unit>>6&0x3F), 0x80|byte(unit&0x3F))
		}
		i += width - 1
	}
	to.Write(dst)
	return dst
}
