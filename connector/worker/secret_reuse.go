package worker

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
)

// These match the keys that decide who is sent a secret, or what is done with it. They go by words and
// prefixes, so that they also hold for the keys of converters and for those that are added later.
var (
	addressKey = regexp.MustCompile(`(?i)(^|[._-])(hosts?|hostname|hostaddr|port|urls?|uri|endpoint|servers|address|proxy|protocol|mechanism|` +
		`ssl\w*|tls|sasl|security|\w*store|file|filename|path|location)($|[._-])`)
	connectionKey = regexp.MustCompile(`(?i)^(debezium\.)?(database|driver|jdbc)[.-]`)
	// Signals carry conditions, which are SQL.
	sqlKey = regexp.MustCompile(`(?i)(^|[._-])(statements?|query|sql|filter|projection|signal|stream\.params)($|[._-])`)
	// secretPlaceKey says where a secret is to be had, though its name may pass for that of a secret.
	secretPlaceKey = regexp.MustCompile(`(?i)[._-](endpoint|uri|file|path|location|source)$`)
	// aliasPrefix ends in a name of the user's choice, which says nothing of the key.
	aliasPrefix = regexp.MustCompile(`^(transforms|predicates|topic\.creation)\.[^.]+\.`)
	// harmlessKey is the exceptions among those.
	harmlessKey = regexp.MustCompile(`(?i)\.(user|server\.name|tcpKeepAlive|connectTimeout|ms)$`)
)

// steersSecrets reports whether giving a key this value could hand a secret to someone, or act with it.
func steersSecrets(key, value string) bool {
	key = hideSaltOfKey(strings.TrimSpace(key))
	if strings.HasPrefix(key, "snapshot.select.statement.overrides") {
		return true // the rest is a table's name, which may be any word
	}
	key = aliasPrefix.ReplaceAllString(key, "")
	if isWholeSecret(key) && !strings.Contains(value, "://") && !secretPlaceKey.MatchString(key) {
		return false
	}
	return !harmlessKey.MatchString(key) && (addressKey.MatchString(key) || connectionKey.MatchString(key) || sqlKey.MatchString(key))
}

// changedSteeringKey returns a key that steers secrets and differs between two configurations, if there is one.
func changedSteeringKey(wanted, stored map[string]string) string {
	// One of Flink's names may set such a key without looking like one. A configuration that cannot be translated is refused anyway.
	canonicalWanted, _ := config.Canonical(wanted)
	canonicalStored, _ := config.Canonical(stored)
	pairs := [][2]map[string]string{{wanted, stored}}
	if canonicalWanted != nil {
		pairs = append(pairs, [2]map[string]string{canonicalWanted, canonicalStored})
	}
	for _, pair := range pairs {
		for _, key := range slices.Sorted(maps.Keys(merged(pair[0], pair[1]))) {
			value, isSet := pair[0][key]
			old, wasSet := pair[1][key]
			if (value != old || isSet != wasSet) && steersSecrets(key, value) {
				return key
			}
		}
	}
	return ""
}

// unmask fills the masks in wanted from stored. It refuses to carry a secret over to another address, or
// to other SQL, which would give it or its powers to whoever made the change.
func unmask(wanted, stored map[string]string) (map[string]string, error) {
	filled, kept, err := unmaskKeys(wanted, stored)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(filled)) {
		switch value, old := filled[key], stored[key]; {
		case value != old && value == maskedValue(key, old) && value != "":
			filled[key], kept = old, append(kept, hideSaltOfKey(key))
		case value != old && (value == Mask || strings.Contains(value, ":"+Mask+"@") || strings.Contains(value, "="+Mask)):
			return nil, refuse(ErrInvalid, "%s is masked, and there is no stored value to keep: send the secret itself", hideSaltOfKey(key))
		}
	}
	if len(kept) == 0 {
		return filled, nil
	}
	if key := changedSteeringKey(filled, stored); key != "" {
		slices.Sort(kept)
		return nil, refuse(ErrInvalid, "%s has changed, so stored secrets are not carried over: send %s again", hideSaltOfKey(key), strings.Join(kept, " and "))
	}
	return filled, nil
}
