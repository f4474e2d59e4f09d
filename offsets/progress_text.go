package offsets

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	progressVersion = 1
	// Progress is stored as JSON, which is deflated and put in base64 past this size.
	maxPlainProgress = 1 << 10
	maxProgress      = 16 << 20
)

// storedText caches the text of a Progress, which goes out with every commit.
type storedText struct {
	once sync.Once
	text []byte
	err  error
}

// progressFields is a Progress without its methods, which encoding/json would call.
type progressFields Progress

type versionedProgress struct {
	Version int `json:"version"`
	*progressFields
}

// MarshalText returns the stored form. The caller must not change it.
func (p *Progress) MarshalText() ([]byte, error) {
	p.stored.once.Do(func() { p.stored.text, p.stored.err = p.marshal() })
	return p.stored.text, p.stored.err
}

func (p *Progress) marshal() ([]byte, error) {
	plain, err := json.Marshal(versionedProgress{progressVersion, (*progressFields)(p)})
	if err != nil || len(plain) <= maxPlainProgress {
		return plain, err
	}
	var packed bytes.Buffer
	deflater, err := flate.NewWriter(&packed, flate.DefaultCompression)
	if err != nil {
		return nil, err
	}
	if _, err := deflater.Write(plain); err != nil {
		return nil, err
	}
	if err := deflater.Close(); err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), nil
}

// UnmarshalText reads the stored form into a new Progress.
func (p *Progress) UnmarshalText(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		inflater := flate.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text)))
		var err error
		if text, err = io.ReadAll(io.LimitReader(inflater, maxProgress)); err != nil {
			return fmt.Errorf("unpack snapshot progress: %w", err)
		}
	}
	stored := versionedProgress{progressFields: (*progressFields)(p)}
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("read snapshot progress: %w", err)
	}
	if stored.Version != progressVersion {
		return fmt.Errorf("snapshot progress has format %d and this walfeed reads format %d: run the release that wrote it",
			stored.Version, progressVersion)
	}
	for _, c := range p.Copies {
		if err := c.check(); err != nil {
			return fmt.Errorf("read snapshot progress: %w", err)
		}
	}
	return nil
}

func (c *Copy) check() error {
	if !slices.Contains([]CopyKind{CopyFirst, CopyRepeat, CopyCreated, CopyAdded, CopyBackfill, CopyBlocking}, c.Kind) {
		return fmt.Errorf("unknown kind of copy %q", c.Kind)
	}
	for _, part := range c.Parts {
		tooLong := func(r Range) bool { return max(len(r.Low), len(r.High)) > len(part.Key) }
		if len(part.Key) == 0 || len(part.Left) == 0 || slices.ContainsFunc(part.Left, tooLong) {
			return fmt.Errorf("the ranges of table %d do not fit its key", part.Table)
		}
	}
	return nil
}

// TableSet is a sorted list of table OIDs without repeats.
type TableSet []uint32

// NewTableSet returns the set of the given OIDs.
func NewTableSet(oids ...uint32) TableSet {
	return slices.Compact(slices.Sorted(slices.Values(oids)))
}

// Has reports whether the set holds oid.
func (s TableSet) Has(oid uint32) bool {
	_, found := slices.BinarySearch(s, oid)
	return found
}

// MarshalJSON writes each OID as its distance from the one before, which deflates well.
func (s TableSet) MarshalJSON() ([]byte, error) {
	steps := make([]uint32, len(s))
	var previous uint32
	for i, oid := range s {
		steps[i], previous = oid-previous, oid
	}
	return json.Marshal(steps)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *TableSet) UnmarshalJSON(text []byte) error {
	var oids []uint32
	if err := json.Unmarshal(text, &oids); err != nil {
		return err
	}
	for i := 1; i < len(oids); i++ {
		oids[i] += oids[i-1]
	}
	*s = NewTableSet(oids...)
	return nil
}
