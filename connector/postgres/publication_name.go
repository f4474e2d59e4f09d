package postgres

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

const ownPrefix = "walfeed_"

// isOwn reports whether p has the name of ownPublication, for any slot.
func (p *publication) isOwn() bool { return strings.HasPrefix(p.name, ownPrefix) }

// ownPublication returns the name of the publication that a connector makes for itself. Under Debezium's
// default name, a job that started later on its defaults would reuse it, and get no changes of its tables.
func ownPublication(slot string) string {
	const longest = 63
	name := ownPrefix + slot
	if len(name) <= longest {
		return name
	}
	digest := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(slot)))
	return name[:longest-len(digest)] + digest
}

// PublicationName returns the name of the publication that the stream reads. Publish settles it.
func (s *Source) PublicationName() string {
	if name := s.publicationName.Load(); name != nil {
		return *name
	}
	return s.cfg.Capture.Publication
}

// choosePublication returns the connector's publication, which may not exist.
func (s *Source) choosePublication(existing publications) *publication {
	named, own := existing.named(s.PublicationName()), existing.named(ownPublication(s.cfg.Capture.Slot))
	m := s.history.latest()
	var isOwn bool
	switch {
	case s.cfg.IsSet("publication.name") || s.publicationName.Load() != nil:
	case m != nil && m.publication != 0:
		isOwn = m.terms != nil && m.terms.own
		// It keeps its name when slot.name changes.
		if at := slices.IndexFunc(existing, func(p *publication) bool { return p.oid == m.publication && p.isOwn() }); at >= 0 {
			own = existing[at]
		}
	case s.hasOffset.Load():
		// An offset without a mark is Debezium's, or was written by hand.
		isOwn = named.oid == 0 && own.oid != 0
	default:
		isOwn = named.oid == 0 || own.oid != 0
	}
	if isOwn {
		return own
	}
	return named
}
