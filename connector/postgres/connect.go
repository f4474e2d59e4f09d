package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema/pgtypes"
)

// fallbackSenderTimeout replaces a wal_sender_timeout of zero, under which the
// session of a client that vanished would hold the slot for a quarter of an hour.
const fallbackSenderTimeout = time.Minute

const applicationPrefix = "walfeed "

// sqlASCII is the encoding of a database that stores any bytes as text.
const sqlASCII = "SQL_ASCII"

// Dial opens an ordinary connection with walfeed's session settings. It
// prepares no statement, which would double the round trips of a start.
func Dial(ctx context.Context, cfg *config.Config) (*pgx.Conn, error) {
	return dial(ctx, cfg, pgx.QueryExecModeExec)
}

// DialForCopy is Dial for a connection that asks the same of many tables, and so keeps its plans.
func DialForCopy(ctx context.Context, cfg *config.Config) (*pgx.Conn, error) {
	return dial(ctx, cfg, pgx.QueryExecModeCacheStatement)
}

func dial(ctx context.Context, cfg *config.Config, mode pgx.QueryExecMode) (*pgx.Conn, error) {
	setMode := func(settings *pgx.ConnConfig) { settings.DefaultQueryExecMode = mode }
	conn, err := connect(ctx, cfg, setMode, func(settings *pgx.ConnConfig) (*pgx.Conn, error) { return pgx.ConnectConfig(ctx, settings) })
	if err != nil {
		return nil, err
	}
	if err := prepareSession(ctx, conn.PgConn(), cfg); err != nil {
		conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// DialReplication opens a logical replication connection with the same settings.
func DialReplication(ctx context.Context, cfg *config.Config) (*pgconn.PgConn, error) {
	conn, err := connect(ctx, cfg, askForReplication, func(settings *pgx.ConnConfig) (*pgconn.PgConn, error) {
		return pgconn.ConnectConfig(ctx, &settings.Config)
	})
	if err != nil {
		return nil, err
	}
	if err := prepareReplication(ctx, conn, cfg); err != nil {
		conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// connect makes as many attempts as connect.max-retries asks.
func connect[C any](ctx context.Context, cfg *config.Config, adjust func(*pgx.ConnConfig), open func(*pgx.ConnConfig) (C, error)) (conn C, err error) {
	for attempt := 1; ; attempt++ {
		settings, err := connConfig(cfg)
		if err != nil {
			return conn, err
		}
		adjust(settings)
		if conn, err = connectByRole(&settings.Config, cfg.Database.Target, func() (C, error) { return open(settings) }); err == nil {
			return conn, nil
		}
		if err = explainConnect(err, cfg); attempt >= cfg.Flink.ConnectAttempts || !Retriable(err) || pause(ctx, 300*time.Millisecond) != nil {
			if errors.Is(ctx.Err(), context.Canceled) {
				err = ctx.Err()
			}
			return conn, err
		}
	}
}

func askForReplication(settings *pgx.ConnConfig) {
	settings.RuntimeParams["replication"] = "database"
	dial := settings.DialFunc
	settings.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wal.Prepare(conn), nil
	}
}

func prepareReplication(ctx context.Context, conn *pgconn.PgConn, cfg *config.Config) error {
	if err := prepareSession(ctx, conn, cfg); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	// A pooler may drop the replication parameter without a word, so try a command that needs it.
	if err := conn.Exec(ctx, "IDENTIFY_SYSTEM").Close(); hasCode(err, codeSyntaxError) {
		return errPooler
	} else if err != nil {
		return fmt.Errorf("identifying the server: %w", err)
	}
	return conn.Exec(ctx, fmt.Sprintf(
		"SELECT set_config('wal_sender_timeout', '%d', false) WHERE current_setting('wal_sender_timeout') = '0'",
		fallbackSenderTimeout.Milliseconds())).Close()
}

// ApplicationName returns what a connector's sessions are called in pg_stat_activity.
func ApplicationName(cfg *config.Config) string {
	if name := cfg.Database.ApplicationName; name != "" {
		return name
	}
	// The server keeps 63 bytes of printable ASCII.
	name := applicationPrefix + strings.Trim(strconv.QuoteToASCII(cfg.Name), `"`)
	return name[:min(len(name), 63)]
}

func connConfig(cfg *config.Config) (*pgx.ConnConfig, error) {
	d := &cfg.Database
	var hosts, ports []string
	for _, host := range d.Hosts {
		hosts, ports = append(hosts, host.Name), append(ports, strconv.Itoa(int(host.Port)))
	}
	// Blank values keep the worker's environment and home directory from adding to the settings.
	var text strings.Builder
	for key, value := range map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "user": d.User, "dbname": d.Name,
		"sslmode": d.TLS.Mode, "sslcert": "", "sslkey": "", "passfile": "",
		"sslnegotiation": d.TLS.Negotiation, "channel_binding": d.TLS.ChannelBinding, "target_session_attrs": "any",
	} {
		text.WriteString(connParameter(key, value))
	}
	if d.TLS.RootCert != "" {
		text.WriteString(connParameter("sslrootcert", d.TLS.RootCert))
	}
	settings, err := pgx.ParseConfig(text.String())
	if err != nil {
		return nil, explainSettings(err)
	}
	settings.Password = d.Password
	settings.ConnectTimeout = d.ConnectTimeout
	settings.RuntimeParams = map[string]string{"application_name": ApplicationName(cfg), "client_encoding": "UTF8"}
	if d.Options != "" {
		settings.RuntimeParams["options"] = d.Options
	}
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{Enable: d.KeepAlive}}
	settings.DialFunc = dialer.DialContext
	return settings, addClientCertificate(&settings.Config, &d.TLS)
}

var connEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func connParameter(key, value string) string { return key + "='" + connEscapes.Replace(value) + "' " }

// prepareSession runs the user's statements first, so that they cannot undo the settings.
func prepareSession(ctx context.Context, conn *pgconn.PgConn, cfg *config.Config) error {
	if err := runInitialStatements(ctx, conn, &cfg.Database); err != nil {
		return fmt.Errorf("database.initial.statements: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	settings := sessionSettings(majorVersion(conn))
	// The server converts nothing from SQL_ASCII, but would end a whole stream or COPY at one byte that is not UTF-8.
	encoding := conn.ParameterStatus("server_encoding")
	if encoding == sqlASCII {
		settings["client_encoding"] = sqlASCII
	}
	cfg.Records.UncheckedText.Store(encoding == sqlASCII || slices.Contains(partialEncodings, encoding))
	if path := cfg.Database.SearchPath; path != "" {
		settings["search_path"] = path
	}
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config('%s', %s, false)", name, quoteLiteral(settings[name])))
	}
	if err := conn.Exec(ctx, "SELECT "+strings.Join(calls, ", ")).Close(); err != nil {
		return fmt.Errorf("setting up the session: %w", err)
	}
	return nil
}

func runInitialStatements(ctx context.Context, conn *pgconn.PgConn, database *config.Database) error {
	database.Initializing.Lock()
	defer database.Initializing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	for _, statement := range database.InitialStatements {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return err
		}
	}
	return nil
}

func sessionSettings(major int) map[string]string {
	settings := pgtypes.SessionSettings()
	maps.Copy(settings, map[string]string{
		"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0",
		"default_transaction_isolation": "read committed",
		// A policy that hides rows becomes an error instead of an incomplete read.
		"row_security": "off",
		// Our own commits must not hold their locks while a standby is slow.
		"synchronous_commit": "local",
		// The server drops the sessions of a worker that vanished, with their locks and snapshots.
		"tcp_keepalives_idle": "60", "tcp_keepalives_interval": "10",
		"jit": "off",
	})
	if major >= 14 {
		settings["idle_session_timeout"] = "0"
	}
	if major >= 17 {
		settings["transaction_timeout"] = "0"
	}
	return settings
}

func majorVersion(conn *pgconn.PgConn) (major int) {
	_, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &major)
	return major
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// quoteLiteral is right whatever standard_conforming_strings says.
func quoteLiteral(text string) string { return "E'" + literalEscapes.Replace(text) + "'" }
