package worker

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/walfeed/walfeed/connector/config"
)

// Mask stands in for a secret in a reply.
const Mask = "********"

// urlPassword finds a password in a URL's user information.
var urlPassword = regexp.MustCompile(`(://[^/:@\s]*:)[^/\s]+@`)

// parameterPassword finds one among the parameters of a URL or a connection string.
var parameterPassword = regexp.MustCompile(`(?i)([?&;]\s*\w*(?:password|pwd|secret|token)=)[^&;]+`)

// Masked returns the properties without their secrets, which a hash rule has in
// its key. A value that is only a placeholder is no secret.
func Masked(properties map[string]string) map[string]string {
	masked, shown := make(map[string]string, len(properties)), maskedKeys(properties)
	for key, value := range properties {
		masked[cmp.Or(shown[key], key)] = maskedValue(key, value)
	}
	return masked
}

// isWholeSecret reports whether all of a key's value is a secret.
func isWholeSecret(key string) bool {
	return config.IsSecret(hideSaltOfKey(key)) && !strings.HasSuffix(key, ".url") || strings.HasSuffix(strings.ToLower(key), "salt") && !saltedKey.MatchString(key)
}

func maskedValue(key, value string) string {
	if isWholeSecret(key) && placeholder.FindString(value) != value {
		return Mask
	}
	return parameterPassword.ReplaceAllString(urlPassword.ReplaceAllString(value, "${1}"+Mask+"@"), "${1}"+Mask)
}

// A redactor maps what config providers returned to the placeholders that
// asked for it, so that a message about a bad value cannot be used to read a file.
type redactor map[string]string

var quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)+"`)

func (r redactor) redact(message string) string {
	if len(r) == 0 {
		return message
	}
	values := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	// A message may quote one item of a list, or escape a value.
	message = quotedText.ReplaceAllStringFunc(message, func(quoted string) string {
		text, err := strconv.Unquote(quoted)
		for _, value := range values {
			if err == nil && strings.Contains(value, strings.TrimSpace(text)) {
				return `"` + r[value] + `"`
			}
		}
		return quoted
	})
	patterns := []string{placeholder.String()}
	for _, value := range values {
		pattern := regexp.QuoteMeta(value)
		if shortWord.MatchString(value) {
			pattern = `\b` + pattern + `\b`
		}
		patterns = append(patterns, pattern)
	}
	anyValue, err := regexp.Compile(strings.Join(patterns, "|"))
	if err != nil {
		return "the message is withheld, because it may quote a value from a config provider"
	}
	return anyValue.ReplaceAllStringFunc(message, func(found string) string { return cmp.Or(r[found], found) })
}

// shortWord matches values that also occur by chance inside other words.
var shortWord = regexp.MustCompile(`^\w{1,8}$`)
