package worker

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// saltedKey splits a key such as column.mask.hash.SHA-256.with.salt.X before its salt. It also
// takes Flink's prefix and misspellings, since those hold the same secret.
var saltedKey = regexp.MustCompile(`(?is)^(.*?(?:mask|hash).*?salt[._-])(.+)$`)

// saltInText finds the salt of a key that a message names. The <salt> of advice is none.
var saltInText = regexp.MustCompile(`(?i)(\.with\.salt\.)(?:[^\s<*]\S*[^\s:,;"')]|[^\s<*:,;"')])`)

// HideSalts masks the salt of each hash rule that a text names. A salt is taken to end at white space.
func HideSalts(text string) string { return saltInText.ReplaceAllString(text, "${1}"+Mask) }

func hideSaltOfKey(key string) string { return saltedKey.ReplaceAllString(key, "${1}"+Mask) }

// maskedKeys maps each key that holds a salt to the name under which it is shown. Rules that differ only
// in their salts are told apart by a checksum of their columns. A number would not do: it could come
// to mean another rule between reading a configuration and sending it back.
func maskedKeys(properties map[string]string) map[string]string {
	alike := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if saltedKey.MatchString(key) {
			alike[hideSaltOfKey(key)] = append(alike[hideSaltOfKey(key)], key)
		}
	}
	shown, taken := map[string]string{}, map[string]bool{}
	for masked, keys := range alike {
		for _, key := range keys {
			name := masked
			if len(keys) > 1 {
				name += fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(properties[key])))
			}
			for taken[name] {
				name += "*"
			}
			shown[key], taken[name] = name, true
		}
	}
	return shown
}

// unmaskKeys gives the keys of wanted their stored salts back, and lists those that it changed.
func unmaskKeys(wanted, stored map[string]string) (filled map[string]string, kept []string, err error) {
	filled = maps.Clone(wanted)
	for key, shown := range maskedKeys(stored) {
		if value, given := wanted[shown]; given && shown != key {
			delete(filled, shown)
			if _, inClear := wanted[key]; !inClear {
				filled[key], kept = value, append(kept, shown)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(filled)) {
		_, isStored := stored[key]
		if parts := saltedKey.FindStringSubmatch(key); parts != nil && strings.HasPrefix(parts[2], Mask) && !isStored {
			return nil, nil, refuse(ErrInvalid, "the salt of %s is masked, and there is no stored one to keep: send the salt itself", hideSaltOfKey(key))
		}
	}
	return filled, kept, nil
}

// saltHider returns HideSalts for a connector's own messages, in which it also finds salts that hold white space.
// It is nil if the connector has no salt.
func saltHider(properties map[string]string) func(text string) string {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, key := range slices.SortedFunc(maps.Keys(maskedKeys(properties)), longestFirst) {
		// A message may name the key without Flink's prefix.
		parts := saltedKey.FindStringSubmatch(strings.TrimSpace(key))
		if parts != nil {
			before := parts[1][max(0, len(parts[1])-len(".with.salt.")):]
			pairs = append(pairs, before+parts[2], before+Mask)
		}
	}
	if pairs == nil {
		return nil
	}
	known := strings.NewReplacer(pairs...)
	return func(text string) string {
		// Whatever follows a mask goes too, or a reply would show whether a guess began with the salt.
		return afterMask.ReplaceAllString(HideSalts(known.Replace(text)), "${1}")
	}
}

var afterMask = regexp.MustCompile(`(?i)(salt[._-]` + regexp.QuoteMeta(Mask) + `)\S*[^\s:,;"')]`)

// hidingHandler passes the messages, texts and errors of a log through hide.
type hidingHandler struct {
	slog.Handler
	hide func(string) string
}

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	hidden := slog.NewRecord(record.Time, record.Level, h.hide(record.Message), record.PC)
	for attribute := range record.Attrs {
		hidden.AddAttrs(h.hideAttribute(attribute))
	}
	return h.Handler.Handle(ctx, hidden)
}

func (h hidingHandler) hideAttribute(attribute slog.Attr) slog.Attr {
	text := attribute.Value.Resolve().String()
	if hidden := h.hide(text); hidden != text {
		return slog.String(attribute.Key, hidden)
	}
	return attribute
}

func (h hidingHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	hidden := make([]slog.Attr, len(attributes))
	for i, attribute := range attributes {
		hidden[i] = h.hideAttribute(attribute)
	}
	return hidingHandler{h.Handler.WithAttrs(hidden), h.hide}
}

func (h hidingHandler) WithGroup(name string) slog.Handler {
	return hidingHandler{h.Handler.WithGroup(name), h.hide}
}
