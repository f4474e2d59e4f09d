package postgres

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/walfeed/walfeed/connector/config"
	"github.com/walfeed/walfeed/schema"
)

// The SQLSTATEs that walfeed acts on.
const (
	codeProtocolViolation  = "08P01"
	codeUniqueViolation    = "23505"
	codeBadAuthorization   = "28000"
	codeBadPassword        = "28P01"
	codeNoSuchDatabase     = "3D000"
	codeNoPrivilege        = "42501"
	codeSyntaxError        = "42601"
	codeUndefinedObject    = "42704"
	codeDuplicateObject    = "42710"
	codeUndefinedTable     = "42P01"
	codeUndefinedColumn    = "42703"
	codeLimitExceeded      = "53400"
	codeTooManyConnections = "53300"
	codeObjectInUse        = "55006"
	codeLockNotAvailable   = "55P03"

	classDataException       = "22"
	codeInvalidSchema        = "3F000"
	codeSerializationFailure = "40001"
	codeDeadlock             = "40P01"
	codeQueryCanceled        = "57014"
)

// tlsRefused is how pgconn says that a server has no TLS. It has no error type for that.
const tlsRefused = "server refused TLS connection"

// ErrNoFreeSlot says that max_replication_slots is used up.
var ErrNoFreeSlot = errors.New("all replication slots are in use: drop one that `walfeed slots` shows to be an orphan, or raise max_replication_slots and restart PostgreSQL")

// ErrNoFreeConnection says that the server, the database or the role has no connection or WAL sender to spare.
var ErrNoFreeConnection = errors.New("PostgreSQL has no free connection")

var errPooler = &settingError{"database.hostname", errors.New("the server does not speak the replication protocol, " +
	"as happens behind a connection pooler: connect to PostgreSQL directly")}

// GapError says that changes after the stored position can no longer be had.
type GapError struct{ Reason, WaysOut string }

func (e *GapError) Error() string { return e.Reason + ". " + e.WaysOut }

// MissingPublication returns the gap that a stream meets where its publication did not exist.
func (s *Source) MissingPublication() error {
	return publicationGone(schema.QuoteIdentifier(s.PublicationName()))
}

// A settingError lies with one key of the configuration.
type settingError struct {
	key string
	err error
}

func (e *settingError) Error() string { return e.key + ": " + e.err.Error() }
func (e *settingError) Unwrap() error { return e.err }

// A transientError passes by itself, or with a new connection.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func transient(format string, args ...any) error { return transientError{fmt.Errorf(format, args...)} }

// A permanentError needs a person, whatever it wraps.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Retriable reports whether connecting again may get past err.
func Retriable(err error) bool {
	if _, ok := errors.AsType[permanentError](err); ok {
		return false
	}
	if _, ok := errors.AsType[transientError](err); ok {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection, rollback, resources, operator intervention and I/O.
		return slices.ContainsFunc([]string{"08", "40", "53", "57", "58030", codeObjectInUse, codeLockNotAvailable},
			func(class string) bool { return strings.HasPrefix(refusal.Code, class) })
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || pgconn.Timeout(err) || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

func explainSettings(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return &settingError{"database.sslrootcert", fmt.Errorf("must be a PEM file of certificates: %s", oneLine(err))}
}

// explainConnect names the key to look at, and what to do.
func explainConnect(err error, cfg *config.Config) error {
	d := &cfg.Database
	cause := errors.Unwrap(err)
	if cause == nil {
		cause = err
	}
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	refuse := func(key, fix string, args ...any) error {
		return permanentError{&settingError{key, fmt.Errorf("%s: %s", fmt.Sprintf(fix, args...), oneLine(cause))}}
	}
	switch {
	case hasCode(err, codeBadPassword):
		return refuse("database.password", "check database.user and database.password")
	case hasCode(err, codeNoSuchDatabase):
		return refuse("database.dbname", "name an existing database")
	case hasCode(err, codeNoPrivilege) && strings.Contains(strings.ToLower(strings.ReplaceAll(refusal.Message, " ", "")), "walsender"):
		return refuse("database.user", "the role may not replicate; run `ALTER ROLE %s REPLICATION;` "+
			"(on Amazon RDS `GRANT rds_replication TO %[1]s;`)", schema.QuoteIdentifier(d.User))
	case hasCode(err, codeNoPrivilege):
		return refuse("database.user", "run `GRANT CONNECT ON DATABASE %s TO %s;`", schema.QuoteIdentifier(d.Name), schema.QuoteIdentifier(d.User))
	case hasCode(err, codeBadAuthorization):
		return refuse("database.user", "the role must exist, and pg_hba.conf must admit it with these database.ssl* settings")
	case hasCode(err, codeProtocolViolation) && strings.Contains(refusal.Message, "replication"):
		return errPooler
	case hasCode(err, codeTooManyConnections):
		return transient("%w; raise max_connections, max_wal_senders or the role's limit if this lasts: %s", ErrNoFreeConnection, oneLine(cause))
	case isCertificateError(err):
		return refuse("database.sslrootcert", "the server's certificate is not accepted under database.sslmode=%s", d.TLS.Mode)
	case strings.Contains(cause.Error(), tlsRefused) && d.TLS.Mode != "prefer" && d.TLS.Mode != "allow":
		return refuse("database.sslmode", "turn ssl on in PostgreSQL, or choose another mode than %s", d.TLS.Mode)
	case refusal != nil && !Retriable(refusal), strings.Contains(cause.Error(), "channel binding"):
		return refuse("database.hostname", "PostgreSQL refused the connection")
	}
	return transientError{&settingError{"database.hostname", fmt.Errorf(
		"cannot reach PostgreSQL at %s; check that it runs, and the host and port: %s", hostList(d.Hosts), oneLine(cause))}}
}

func isCertificateError(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	return unverified || unknown || invalid
}

func hostList(hosts []config.Host) string {
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, net.JoinHostPort(host.Name, strconv.Itoa(int(host.Port))))
	}
	return strings.Join(addresses, ", ")
}

// oneLine prints the attempts of a connection without those that tell nothing. It breaks the chain of
// errors, in which one host's network error would make another's refusal look passing.
func oneLine(err error) string {
	attempts := slices.Compact(strings.Split(err.Error(), "\n"))
	if telling := slices.DeleteFunc(slices.Clone(attempts), func(line string) bool {
		return strings.HasSuffix(line, tlsRefused) || strings.HasSuffix(line, errPassedOver.Error())
	}); len(telling) > 0 {
		attempts = telling
	}
	return strings.Join(attempts, "; ")
}

// problemOf turns an error into an entry of a preflight's list.
func problemOf(err error) config.Problem {
	if setting, ok := errors.AsType[*settingError](err); ok {
		return config.Problem{Key: setting.key, Message: setting.err.Error()}
	}
	return config.Problem{Key: "database.hostname", Message: err.Error()}
}
