package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/walfeed/walfeed/connector/config/security"
	"github.com/walfeed/walfeed/envelope"
	"github.com/walfeed/walfeed/envelope/connectavro"
)

var errUnsupportedOption = errors.New("is not supported by walfeed: remove it")

// avroOptions reads what both Avro converters have.
func avroOptions(o *converterOptions) connectavro.Options {
	if o.key == "header.converter" {
		o.p.refuse(o.key, "headers cannot be written as Avro: remove this key")
	}
	if records := &o.p.config.Records; records.FieldNames == envelope.AdjustNone {
		records.FieldNames = envelope.AdjustAvro
	}
	if types := &o.p.config.Records.Types; !o.isKey {
		types.FixedDimensions, types.RequiredElements = true, true
	}
	// These tune caches, or concern only schemas that came from Avro.
	o.ignore("schemas.cache.config", "enhanced.avro.schema.support", "schemas.enable")
	return connectavro.Options{
		Key:          o.isKey,
		PlainFirst:   o.p.config.Defaults >= DebeziumShape,
		NoMetadata:   !o.boolean("connect.meta.data", true),
		ScrubNames:   o.boolean("scrub.invalid.names", false),
		ReplaceNulls: !o.boolean("ignore.default.for.nullables", o.p.config.Defaults < DebeziumDefaults),
	}
}

// ignore reads options that have no effect here.
func (o *converterOptions) ignore(options ...string) {
	for _, option := range options {
		o.text(option, "")
	}
}

// refuseUnread refuses the options still unread that start with one of the prefixes.
func (o *converterOptions) refuseUnread(prefixes ...string) {
	for _, option := range slices.Sorted(maps.Keys(o.unread)) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) }) && o.text(option, "") != "" {
			o.check(option, errUnsupportedOption)
		}
	}
}

func (o *converterOptions) integer(option string, fallback, least int) int {
	number, err := parseInteger(o.text(option, fmt.Sprint(fallback)), int64(least), math.MaxInt32)
	o.check(option, err)
	return int(number)
}

// class reads an option that names a Java class, of which only the last part counts.
func (o *converterOptions) class(option, fallback string, classes ...string) string {
	name := o.text(option, fallback)
	class, err := pick(name[strings.LastIndexByte(name, '.')+1:], classes)
	o.check(option, err)
	return class
}

// urls reads a list of one or more URLs. Its errors quote none, as they may hold passwords.
func (o *converterOptions) urls(option string) []string {
	urls := SplitList(o.text(option, ""))
	if len(urls) == 0 {
		o.check(option, errors.New("a value is required"))
	}
	for _, text := range urls {
		if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			o.check(option, errors.New("must start with http:// or https:// and a host"))
			return nil
		}
	}
	return urls
}

func (o *converterOptions) headers(prefix string) http.Header {
	headers := http.Header{}
	for name, value := range o.takePrefixed(prefix) {
		headers.Set(name, value)
	}
	return headers
}

func (o *converterOptions) proxy(prefix string) *url.URL {
	host, port := o.text(prefix+"host", ""), o.text(prefix+"port", "80")
	if host == "" {
		return nil
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
}

// tls reads the options under prefix as the Kafka client reads those under "ssl.".
func (o *converterOptions) tls(prefix string) *tls.Config {
	properties := map[string]string{}
	for option, value := range o.takePrefixed(prefix) {
		properties["ssl."+option] = value
	}
	config, err := security.ClientTLS(properties)
	for _, fault := range security.SettingErrors(err) {
		o.check(prefix+strings.TrimPrefix(fault.Key, "ssl."), errors.New(fault.Message))
	}
	return config
}

func confluentConverter(o *converterOptions) envelope.Converter {
	const clientPrefix = "schema.registry."
	registry := &connectavro.Confluent{}
	registry.URLs = o.urls(clientPrefix + "url")
	// The client's options may be given with its prefix, which then wins.
	for option, value := range maps.Clone(o.unread) {
		if bare, prefixed := strings.CutPrefix(option, clientPrefix); prefixed && !strings.HasPrefix(bare, "ssl.") {
			delete(o.unread, option)
			o.unread[bare] = value
		} else if strings.HasPrefix(option, "ssl.") {
			o.check(option, errors.New("does not reach the registry's client: write "+clientPrefix+option))
			o.ignore(option)
		}
	}
	confluentConnection(o, &registry.Connection)
	registry.Normalize = o.boolean("normalize.schemas", false)
	registry.PinnedID = o.integer("use.schema.id", -1, -1)

	options := avroOptions(o)
	strictID, strictLatest := o.boolean("id.compatibility.strict", true), o.boolean("latest.compatibility.strict", true)
	switch register, latest := o.boolean("auto.register.schemas", true), o.boolean("use.latest.version", false); {
	case register && (latest || registry.PinnedID >= 0):
		o.p.warn(o.key+".auto.register.schemas", "is true, so use.latest.version and use.schema.id have no effect")
	case register:
	case registry.PinnedID >= 0:
		registry.Choice, options.DropFields = connectavro.Pinned, !strictID
	case latest:
		registry.Choice, options.DropFields = connectavro.Latest, !strictLatest
	default:
		registry.Choice = connectavro.LookUp
	}

	own, other := "value.", "key."
	if o.isKey {
		own, other = other, own
	}
	strategies := []string{"TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy"}
	options.Naming = connectavro.Naming(slices.Index(strategies, o.class(own+"subject.name.strategy", strategies[0], strategies...)))
	o.class(own+"schema.id.serializer", "PrefixSchemaIdSerializer", "PrefixSchemaIdSerializer")
	o.class("context.name.strategy", "NullContextNameStrategy", "NullContextNameStrategy")
	o.oneOf("discard.type.doc.default", "false", "false")
	o.ignore(other+"subject.name.strategy", other+"schema.id.serializer", "max.schemas.per.subject", "latest.cache.size", "latest.cache.ttl.sec",
		"max.retries", "retries.wait.ms", "retries.max.wait.ms", "url.randomize", "flatten.singleton.unions", "allow.optional.map.keys")
	o.refuseUnread("rule.", "use.", "basic.auth.", "bearer.auth.", "validation.", "propagate.")
	return connectavro.New(options, registry)
}

func confluentConnection(o *converterOptions, c *connectavro.Connection) {
	c.TLS, c.Headers, c.Proxy = o.tls("schema.registry.ssl."), o.headers("request.header."), o.proxy("proxy.")
	c.Timeout = time.Duration(max(o.integer("http.connect.timeout.ms", 0, 0), o.integer("http.read.timeout.ms", 0, 0))) * time.Millisecond

	const userInfo, source = "basic.auth.user.info", "basic.auth.credentials.source"
	credentials := o.text(userInfo, "")
	if o.oneOf(source, "URL", "URL", "USER_INFO") == "USER_INFO" || credentials != "" {
		var found bool
		if c.User, c.Password, found = strings.Cut(credentials, ":"); !found {
			o.check(userInfo, errors.New("must be user:password"))
		}
	}

	c.Token = o.text("bearer.auth.token", "")
	o.ignore("bearer.auth.cache.expiry.buffer.seconds", "bearer.auth.scope.claim.name", "bearer.auth.sub.claim.name")
	if o.oneOf("bearer.auth.credentials.source", "STATIC_TOKEN", "STATIC_TOKEN", "OAUTHBEARER") == "OAUTHBEARER" {
		o.grant(c, "bearer.auth.issuer.endpoint.url", "bearer.auth.client.", "bearer.auth.scope")
	}
	for option, header := range map[string]string{"bearer.auth.logical.cluster": "Target-Sr-Cluster", "bearer.auth.identity.pool.id": "Confluent-Identity-Pool-Id"} {
		if value := o.text(option, ""); value != "" {
			c.Headers.Set(header, value)
		}
	}
}

// grant reads the options of OAuth's client credentials grant.
func (o *converterOptions) grant(c *connectavro.Connection, endpoint, clientPrefix, scope string) {
	if urls := o.urls(endpoint); len(urls) > 0 {
		c.Grant.TokenURL = urls[0]
	}
	c.Grant.ClientID, c.Grant.ClientSecret = o.text(clientPrefix+"id", ""), o.text(clientPrefix+"secret", "")
	c.Grant.Scopes = strings.Fields(o.text(scope, ""))
	if c.Grant.ClientID == "" || c.Grant.ClientSecret == "" {
		o.check(clientPrefix+"id", errors.New("is required, with "+clientPrefix+"secret"))
	}
}
