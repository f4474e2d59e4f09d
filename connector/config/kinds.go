package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/walfeed/walfeed/schema/java"
)

// custom declares a key with a setter of its own. The setter gets the default too, unless that is empty.
func custom(name, fallback, doc string, set func(value string) error) *key {
	return &key{name: name, kind: "STRING", fallback: fallback, doc: doc, set: set}
}

// parsed declares a key whose field is the result of parse.
func parsed[T any](name string, field *T, fallback, doc string, parse func(string) (T, error)) *key {
	return custom(name, fallback, doc, func(value string) (err error) {
		*field, err = parse(value)
		return err
	})
}

func (k *key) typed(kind string) *key { k.kind = kind; return k }

// blankable lets an empty value override the default.
func (k *key) blankable() *key { k.keepsBlank = true; return k }

func text(name string, field *string, fallback, doc string) *key {
	return parsed(name, field, fallback, doc, func(value string) (string, error) { return value, nil })
}

func boolean(name string, field *bool, fallback bool, doc string) *key {
	return parsed(name, field, strconv.FormatBool(fallback), doc, parseBool).typed("BOOLEAN")
}

func parseBool(value string) (bool, error) {
	known, err := pick(value, []string{"true", "false"})
	return known == "true", err
}

// integer declares a whole number from least to most.
func integer[T ~int | ~int32 | ~int64 | ~uint16 | ~uint32](name string, field *T, fallback, least, most T, doc string) *key {
	kind := "INT"
	if int64(most) > math.MaxInt32 {
		kind = "LONG"
	}
	return parsed(name, field, strconv.FormatInt(int64(fallback), 10), doc, func(value string) (T, error) {
		number, err := parseInteger(value, int64(least), int64(most))
		return T(number), err
	}).typed(kind)
}

func parseInteger(value string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", value, least, most)
	}
	return number, nil
}

// millis declares a duration that is written in milliseconds and is not negative.
func millis(name string, field *time.Duration, fallback time.Duration, doc string) *key {
	return parsed(name, field, strconv.FormatInt(fallback.Milliseconds(), 10), doc, func(value string) (time.Duration, error) {
		number, err := parseInteger(value, 0, math.MaxInt64)
		// Long.MAX_VALUE is how Java configurations say "for ever".
		return time.Duration(min(number, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, err
	}).typed("LONG")
}

// enum declares a key whose field takes one of values.
func enum[T ~string](name string, field *T, fallback T, doc string, values ...T) *key {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return custom(name, string(fallback), doc, func(value string) error { *field = T(value); return nil }).oneOf(names...)
}

// ordinal declares a key whose field takes the position of its value among names, as iota counts.
func ordinal[T ~int | ~uint8](name string, field *T, fallback, doc string, names ...string) *key {
	return custom(name, fallback, doc, func(value string) error {
		*field = T(slices.Index(names, value))
		return nil
	}).oneOf(names...)
}

// list declares comma-separated words. If allowed is given, each must be one of those, in any case.
func list(name string, field *[]string, fallback, doc string, allowed ...string) *key {
	k := parsed(name, field, fallback, doc, func(value string) (words []string, err error) {
		words = SplitList(value)
		for i := 0; i < len(words) && len(allowed) > 0 && err == nil; i++ {
			words[i], err = pick(words[i], allowed)
		}
		return words, err
	})
	k.values = allowed
	return k.typed("LIST").blankable()
}

// SplitList cuts a comma-separated value into its words, without blanks and surrounding spaces.
func SplitList(value string) []string {
	var words []string
	for word := range strings.SplitSeq(value, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// patterns declares a list of regular expressions. Such lists filter, so the key is a guard.
func patterns(name string, field *java.Patterns, doc string) *key {
	return parsed(name, field, "", doc, java.CompilePatterns).typed("LIST").guard()
}

// family declares the keys of one form, such as "column.mask.with.<n>.chars". Each <part> stands for
// any text, and set receives those texts. Members are set in the order of their names. A key declared
// outright wins over a family, and a family with more fixed text wins over one with less.
func family(form, doc string, set func(parts []string, value string) error) *key {
	expr := formPart.ReplaceAllLiteralString(regexp.QuoteMeta(form), "(.+?)")
	return &key{name: form, kind: "STRING", doc: doc, form: whole("(?s)" + expr), setMember: set}
}

var formPart = regexp.MustCompile(`<[^>]+>`)

// prefixed declares every key that starts with prefix, and collects them without it.
func prefixed(prefix string, field *map[string]string, doc string) *key {
	return family(prefix+"<key>", doc, func(parts []string, value string) error {
		if *field == nil {
			*field = map[string]string{}
		}
		(*field)[parts[0]] = value
		return nil
	})
}

func pick(value string, values []string) (string, error) {
	for _, known := range values {
		if strings.EqualFold(value, known) {
			return known, nil
		}
	}
	return "", fmt.Errorf("%q is not one of %s", value, strings.Join(values, ", "))
}
