package config

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// An area is a group of keys with the rules that tie them together.
type area struct {
	title string
	intro string // opens the area's section of the reference page
	keys  []*key
	// check runs after every key of every area is set, also when some were invalid.
	check func(p *parser)
}

// A key is one row of the table. Its constructor binds it to the field that it sets.
type key struct {
	name     string
	kind     string // Kafka Connect's name for the type
	fallback string // walfeed's default
	doc      string
	values   []string
	set      func(value string) error

	// A family is many keys of one form, such as column.mask.with.N.chars.
	form      *regexp.Regexp
	setMember func(parts []string, value string) error

	debezium     string   // the default from debeziumFrom upwards
	debeziumFrom Defaults // zero when the defaults agree
	formerNames  []string
	formerValues map[string]string

	isRequired, isSecret, isImportant, isGuard bool
	// keepsBlank makes an empty value a setting of its own instead of standing for the default.
	keepsBlank bool
}

// errUnknownKey is returned by a family's setter to have a member treated as a stray key.
var errUnknownKey = errors.New("unknown key")

// required refuses a configuration that lacks the key.
func (k *key) required() *key { k.isRequired, k.isImportant = true, true; return k }

// important marks a key that most configurations set.
func (k *key) important() *key { k.isImportant = true; return k }

// secret hides the value from replies, and keeps its spaces.
func (k *key) secret() *key { k.isSecret, k.isGuard = true, true; return k }

// guard marks a key that filters, masks or secures, so that a misspelling of it is refused.
func (k *key) guard() *key { k.isGuard = true; return k }

// formerly lists old names, which stand for the key where it is absent, with a warning.
func (k *key) formerly(names ...string) *key {
	k.formerNames = append(k.formerNames, names...)
	return k
}

// formerValue reads an old value as today's, with a warning.
func (k *key) formerValue(old, current string) *key {
	if k.formerValues == nil {
		k.formerValues = map[string]string{}
	}
	k.formerValues[old] = current
	return k
}

// debeziumShape gives Debezium's default for a key that shapes records.
func (k *key) debeziumShape(value string) *key {
	k.debezium, k.debeziumFrom = value, DebeziumShape
	return k
}

// debeziumValue gives Debezium's default for a key that only defaults=debezium switches back.
func (k *key) debeziumValue(value string) *key {
	k.debezium, k.debeziumFrom = value, DebeziumDefaults
	return k
}

// oneOf limits the key to values, in any case. The setter receives the spelling given here.
func (k *key) oneOf(values ...string) *key {
	set := k.set
	k.values, k.keepsBlank = values, false
	k.set = func(value string) error {
		known, err := pick(value, values)
		if err != nil {
			return err
		}
		return set(known)
	}
	return k
}

// matching limits a value that is not empty to the whole of expr; want describes it to the user.
func (k *key) matching(expr, want string) *key {
	set := k.set
	k.set = func(value string) error {
		if value != "" && !whole(expr).MatchString(value) {
			return errors.New("must be " + want)
		}
		return set(value)
	}
	return k
}

func (k *key) defaultAt(level Defaults) string {
	if k.debeziumFrom != WalfeedDefaults && level >= k.debeziumFrom {
		return k.debezium
	}
	return k.fallback
}

func (k *key) clean(value string) string {
	if k.isSecret {
		return value
	}
	return strings.TrimSpace(value)
}

// compiled keeps the table's own expressions, as each Parse builds the table anew.
var compiled sync.Map

// whole returns an expression that matches all of a text.
func whole(expr string) *regexp.Regexp {
	if known, _ := compiled.Load(expr); known != nil {
		return known.(*regexp.Regexp)
	}
	made := regexp.MustCompile(`^(?:` + expr + `)$`)
	compiled.Store(expr, made)
	return made
}
