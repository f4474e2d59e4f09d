package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/walfeed/walfeed/connector/config"
)

// Values of server_version_num.
const (
	version13 = 130000
	version15 = 150000
	version16 = 160000
	version17 = 170000
	version18 = 180000
)

// Server describes a PostgreSQL server.
type Server struct {
	Version int
	// SystemID is empty where the role may not read it.
	SystemID string
	// Timeline is zero on a standby, whose timeline changes under a running stream.
	Timeline uint32
	Standby  bool
	// SenderTimeout is the wal_sender_timeout of a connection from DialReplication.
	SenderTimeout time.Duration

	walLevel        string
	syncStandbys    string
	standbyFeedback bool
	mayCreate       bool // a publication, in this database
	moneyScale      int
}

// timelineSQL reads the name of the current WAL file, since the control file lags behind a promotion.
const timelineSQL = `CASE WHEN pg_is_in_recovery() THEN 0
	ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint END`

// walEndSQL gives the end of the WAL that a stream could read.
const walEndSQL = `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END`

func readServer(ctx context.Context, conn *pgx.Conn) (Server, error) {
	var server Server
	var timeoutMillis int64
	var batch pgx.Batch
	batch.Queue(`SELECT current_setting('server_version_num')::int, pg_is_in_recovery(), ` + timelineSQL + `,
		(extract(epoch FROM current_setting('wal_sender_timeout')::interval) * 1000)::bigint, current_setting('wal_level'),
		current_setting('synchronous_standby_names'), current_setting('hot_standby_feedback')::bool,
		has_database_privilege(current_database(), 'CREATE'), scale(1::money::numeric)`)
	batch.Queue("SELECT system_identifier::text FROM pg_control_system()")
	results := conn.SendBatch(ctx, &batch)
	defer results.Close()
	err := results.QueryRow().Scan(
		&server.Version, &server.Standby, &server.Timeline, &timeoutMillis, &server.walLevel,
		&server.syncStandbys, &server.standbyFeedback, &server.mayCreate, &server.moneyScale)
	if err != nil {
		return server, fmt.Errorf("reading the server's settings: %w", err)
	}
	if server.SenderTimeout = time.Duration(timeoutMillis) * time.Millisecond; timeoutMillis == 0 {
		server.SenderTimeout = fallbackSenderTimeout
	}
	if err := results.QueryRow().Scan(&server.SystemID); err != nil && !hasCode(err, codeNoPrivilege) {
		return server, fmt.Errorf("reading the system identifier: %w", err)
	}
	return server, nil
}

// problems lists what keeps the server from serving a connector, whatever its tables.
func (s *Server) problems(cfg *config.Config) (problems config.Problems) {
	refuse := func(key, format string, args ...any) {
		problems = append(problems, config.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
	}
	if s.Version < version13 {
		refuse("database.hostname", "the server runs PostgreSQL %d, and walfeed needs 13 or later", s.Version/10000)
	}
	if !cfg.Snapshot.Startup.Stream {
		return problems
	}
	if s.walLevel != "logical" {
		refuse("database.hostname", "wal_level is %s: run `ALTER SYSTEM SET wal_level = logical;` and restart PostgreSQL", s.walLevel)
	}
	if s.Standby && s.Version < version16 {
		// An old standby may be about to be promoted, but nothing says so.
		refuse("database.hostname", "the server is a standby, which can stream changes only from PostgreSQL 16 on: connect to the primary")
	}
	if cfg.Capture.Failover && (s.Version < version17 || s.Standby) {
		refuse("slot.failover", "needs a primary that runs PostgreSQL 17 or later: remove the key")
	}
	return append(problems, synchronousProblems(s.syncStandbys, cfg)...)
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// synchronousProblems refuses to be a synchronous standby, for which every commit would wait.
func synchronousProblems(setting string, cfg *config.Config) config.Problems {
	for _, name := range standbyName.FindAllString(setting, -1) {
		if name = strings.ReplaceAll(strings.Trim(name, `"`), `""`, `"`); name == "*" || strings.EqualFold(name, ApplicationName(cfg)) {
			return config.Problems{{Key: "database.hostname", Message: fmt.Sprintf("synchronous_standby_names is '%s', which takes in walfeed, "+
				"so commits would wait for Kafka: list the real standbys, as in `ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (standby1, standby2)';`, "+
				"and run `SELECT pg_reload_conf();`", setting)}}
		}
	}
	return nil
}

// WALEnd returns the end of the WAL that a stream could read.
func WALEnd(ctx context.Context, conn *pgx.Conn) (uint64, error) {
	var end pglogrepl.LSN
	if err := conn.QueryRow(ctx, "SELECT ("+walEndSQL+")::text").Scan(&end); err != nil {
		return 0, fmt.Errorf("reading the WAL position: %w", err)
	}
	return uint64(end), nil
}

// missesNewTables reports whether a stream ignores a table for good if a transaction
// wrote to it across its addition to the publication. The releases of May 2025 mended that.
func (s *Server) missesNewTables() bool {
	return s.Version < map[int]int{13: 130021, 14: 140018, 15: 150013, 16: 160009, 17: 170005}[s.Version/10000]
}
