package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// Database says how to reach PostgreSQL.
type Database struct {
	Hosts    []Host
	User     string
	Password string
	Name     string
	// Target says which of the hosts may serve.
	Target ServerTarget
	TLS    TLS

	ApplicationName   string
	Options           string // the server's command-line options, such as "-c work_mem=64MB"
	SearchPath        string
	InitialStatements []string
	// Initializing lets one connection at a time run those: two at once can fail on a GRANT.
	Initializing *sync.Mutex

	ConnectTimeout time.Duration // for each address; zero for none
	QueryTimeout   time.Duration // for catalog queries; zero for none
	KeepAlive      bool
}

// Host is the address of one server. Name is a host name, an IP address or a socket's directory.
type Host struct {
	Name string
	Port uint16
}

// ServerTarget is a value of the JDBC driver's targetServerType.
type ServerTarget string

// The kinds of server to look for.
const (
	AnyServer     ServerTarget = "any"
	Primary       ServerTarget = "primary"
	Standby       ServerTarget = "secondary"
	PreferPrimary ServerTarget = "preferPrimary"
	PreferStandby ServerTarget = "preferSecondary"
)

// TLS secures the connection to PostgreSQL. Its values are libpq's.
type TLS struct {
	Mode           string
	RootCert       string
	Cert, Key      string
	KeyPassword    string
	Negotiation    string
	ChannelBinding string
}

var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

// inertDriverKeys tune the JDBC driver in ways that have no counterpart here.
var inertDriverKeys = strings.Fields(`
	adaptiveFetch allowEncodingChanges assumeMinServerVersion autosave binaryTransfer binaryTransferDisable
	binaryTransferEnable cancelSignalTimeout databaseMetadataCacheFields databaseMetadataCacheFieldsMiB
	defaultRowFetchSize hostRecheckSeconds loadBalanceHosts loggerFile loggerLevel logServerErrorDetail
	logUnclosedConnections loginTimeout maxResultBuffer preferQueryMode preparedStatementCacheQueries
	preparedStatementCacheSizeMiB prepareThreshold receiveBufferSize reWriteBatchedInserts sendBufferSize
	socketTimeout sslResponseTimeout stringtype tcpNoDelay unknownLength`)

func databaseArea(c *Config) area {
	d := &c.Database
	d.Initializing = new(sync.Mutex)
	var (
		port   uint16
		useSSL bool
		inert  []string
	)
	keys := []*key{
		integer("database.port", &port, 5432, 1, math.MaxUint16, "The port of each host that names none."),
		parsed("database.hostname", &d.Hosts, "", "The server, or several as `a,b:5433`, of which the primary is used.",
			func(value string) ([]Host, error) { return parseHosts(value, port) }).required(),
		text("database.user", &d.User, "", "A role that may replicate, and read the captured tables.").required(),
		text("database.password", &d.Password, "", "The role's password.").secret().important(),
		text("database.dbname", &d.Name, "", "The database to capture.").required(),
		text("database.sslmode", &d.TLS.Mode, "prefer", "Whether to encrypt, and how far to check the server's certificate.").oneOf(sslModes...).guard(),
		text("database.sslrootcert", &d.TLS.RootCert, "", "A PEM file of trusted authorities, or `system`.").guard(),
		text("database.sslcert", &d.TLS.Cert, "", "The client's certificate, in PEM or DER.").guard(),
		text("database.sslkey", &d.TLS.Key, "", "The client's key: PEM, PKCS #8 in DER, or a `.p12` file that also holds the certificate.").guard(),
		text("database.sslpassword", &d.TLS.KeyPassword, "", "The password of the client's key.").secret(),
		parsed("database.initial.statements", &d.InitialStatements, "", "SQL to run on each connection, separated by `;`. Write `;;` for a semicolon. "+
			"Validation and the commands that only read run just its `SET` statements.", splitStatements),
		millis("database.query.timeout.ms", &d.QueryTimeout, 10*time.Minute, "How long a catalog query or a re-read may take; 0 for no limit."),
		boolean("database.tcpKeepAlive", &d.KeepAlive, true, "Probe idle connections."),
	}
	keys = append(keys, driverKeys(d, &useSSL)...)
	for _, prefix := range []string{"driver.", "database."} {
		keys = append(keys, driverFamily(prefix, keys, &inert))
	}
	return area{title: "Database", keys: keys, check: func(p *parser) {
		for _, name := range inert {
			p.warn(name, "has no effect: it tunes the JDBC driver")
		}
		settleDatabase(p, useSSL)
	}}
}

// driverKeys are the JDBC driver's properties that Debezium has no key for.
func driverKeys(d *Database, useSSL *bool) []*key {
	return []*key{
		enum("driver.targetServerType", &d.Target, "", "The kind of server to use. The default is `primary` with several hosts, else `preferPrimary`.",
			AnyServer, Primary, Standby, PreferPrimary, PreferStandby),
		boolean("driver.ssl", useSSL, false, "`true` stands for `database.sslmode=verify-full` where that key is absent.").guard(),
		text("driver.sslNegotiation", &d.TLS.Negotiation, "postgres", "`direct` starts TLS at once, on PostgreSQL 17 and later.").oneOf("postgres", "direct"),
		text("driver.channelBinding", &d.TLS.ChannelBinding, "prefer", "Whether SCRAM must be bound to the TLS session.").oneOf("disable", "prefer", "require").guard(),
		parsed("driver.connectTimeout", &d.ConnectTimeout, "10", "Seconds to wait for each address; 0 for no limit.", func(value string) (time.Duration, error) {
			seconds, err := parseInteger(value, 0, math.MaxInt32)
			return time.Duration(seconds) * time.Second, err
		}).typed("INT"),
		text("driver.ApplicationName", &d.ApplicationName, "", "The sessions' `application_name`. The default is `walfeed` and the connector's name."),
		text("driver.options", &d.Options, "", "Server options, such as `-c work_mem=64MB`."),
		text("driver.currentSchema", &d.SearchPath, "", "The sessions' `search_path`."),
	}
}

// driverFamily reads a driver property under either prefix, since Debezium hands both to the driver.
func driverFamily(prefix string, keys []*key, inert *[]string) *key {
	doc := "Any `database.` or `driver.` key above can take this prefix instead. Properties that only tune the JDBC driver have no effect."
	return family(prefix+"<property>", doc, func(parts []string, value string) error {
		property := parts[0]
		if strings.EqualFold(property, "port") {
			return errors.New("set database.port instead")
		}
		for _, k := range keys {
			if _, name, _ := strings.Cut(k.name, "."); k.form == nil && strings.EqualFold(name, property) && !k.isRequired {
				return setUnlessBlank(k, value)
			}
		}
		if _, err := pick(property, inertDriverKeys); err == nil {
			*inert = append(*inert, prefix+property)
			return nil
		}
		if prefix == "driver." || slices.ContainsFunc([]string{"sslhost", "sslfactory", "sslpasswordcallback", "gss", "jaas", "kerberos", "socketFactory", "authentication", "requireAuth"},
			func(start string) bool { return strings.HasPrefix(property, start) }) {
			return errors.New("walfeed does not implement this property of the JDBC driver")
		}
		return errUnknownKey
	})
}

func setUnlessBlank(k *key, value string) error {
	if value == "" {
		return nil
	}
	return k.set(value)
}

func settleDatabase(p *parser, useSSL bool) {
	d := &p.config.Database
	modeGiven := false
	for name, value := range p.config.explicit {
		if strings.EqualFold(name, "database.sslmode") || strings.EqualFold(name, "driver.sslmode") {
			modeGiven = modeGiven || value != ""
			if value != "" && !strings.EqualFold(value, d.TLS.Mode) && slices.Contains(sslModes, strings.ToLower(value)) {
				p.refuse(name, "is given twice with different values: keep only database.sslmode")
			}
		}
	}
	if useSSL && !modeGiven {
		d.TLS.Mode = "verify-full"
	}
	if d.TLS.Cert != "" && d.TLS.Key == "" {
		p.refuse("database.sslkey", "is required with database.sslcert")
	}
	if d.Target == "" {
		d.Target = PreferPrimary
		if len(d.Hosts) > 1 {
			d.Target = Primary
		}
	}
}

func parseHosts(value string, defaultPort uint16) ([]Host, error) {
	var hosts []Host
	for _, word := range SplitList(value) {
		host := Host{Name: word, Port: defaultPort}
		if strings.Contains(word, "://") || strings.Contains(word, "@") {
			return nil, errors.New("must be a host name, not a URL")
		}
		if address, err := netip.ParseAddr(strings.Trim(word, "[]")); err == nil {
			host.Name = address.String()
		} else if strings.Contains(word, ":") && !strings.HasPrefix(word, "/") {
			name, port, _ := net.SplitHostPort(word)
			number, err := parseInteger(port, 1, math.MaxUint16)
			if name == "" || err != nil {
				return nil, fmt.Errorf("%q is neither a host nor host:port", word)
			}
			host = Host{Name: name, Port: uint16(number)}
		}
		hosts = append(hosts, host)
	}
	if len(hosts) == 0 {
		return nil, errors.New("names no host")
	}
	return hosts, nil
}

func splitStatements(value string) ([]string, error) {
	var statements []string
	for statement := range strings.SplitSeq(strings.ReplaceAll(value, ";;", "\x00"), ";") {
		if statement = strings.TrimSpace(statement); statement != "" {
			statements = append(statements, strings.ReplaceAll(statement, "\x00", ";"))
		}
	}
	return statements, nil
}
