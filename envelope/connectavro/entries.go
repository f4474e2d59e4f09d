package connectavro

import "crypto/sha256"

// maxEntryBytes bounds the memory of a converter whose topics or schemas keep changing.
const maxEntryBytes = 8 << 20

// An entryCache remembers the registry's answers, and starts afresh when it is full. Its zero value is empty.
type entryCache struct {
	entries map[entryKey]entry // without text where that is the records' own
	bytes   int
}

type entryKey struct {
	subject subject
	digest  [sha256.Size]byte // of the records' own text
}

func (c *entryCache) get(name subject, own string) (entry, bool) {
	found, known := c.entries[entryKey{name, sha256.Sum256([]byte(own))}]
	if found.text == "" {
		found.text = own
	}
	return found, known
}

func (c *entryCache) put(name subject, own string, found entry) {
	const overhead = 256
	if found.text == own {
		found.text = ""
	}
	bytes := overhead + len(name.topic) + len(name.record) + len(found.text)
	if c.bytes += bytes; c.entries == nil || c.bytes > maxEntryBytes {
		c.entries, c.bytes = map[entryKey]entry{}, bytes
	}
	c.entries[entryKey{name, sha256.Sum256([]byte(own))}] = found
}
