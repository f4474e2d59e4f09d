package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// PostgresOptions adjusts a server. The zero value is set up for logical decoding, without fsync.
type PostgresOptions struct {
	// Bin is the directory of the server's programs. The default is $WALFEED_TEST_PG_BIN, or the
	// packages in $WALFEED_TEST_PG_CONDA, or else the installed server. See CondaPostgres.
	Bin string
	// Settings go into postgresql.conf, so ALTER SYSTEM overrides them.
	Settings map[string]string
	// InitArgs are further arguments for initdb.
	InitArgs []string
	// Files go into the data directory before the first start: pg_hba.conf or server.key, say.
	Files map[string]string
}

// Postgres is a throwaway server whose superuser is "postgres".
type Postgres struct {
	*Process
	Port     int
	Password string
	DataDir  string

	bin   string
	owner *syscall.Credential
}

var sharedPostgres Shared[*Postgres]

// SharedPostgres returns the package's server. Tests must not stop it.
func SharedPostgres(t T) *Postgres {
	t.Helper()
	return sharedPostgres.Get(t, func(t T) *Postgres { return StartPostgres(t, PostgresOptions{}) })
}

var sharedPostgres18 Shared[*Postgres]

// SharedPostgres18 is SharedPostgres for PostgreSQL 18. It needs micromamba, so its tests have the build tag conda.
func SharedPostgres18(t T) *Postgres {
	t.Helper()
	return sharedPostgres18.Get(t, func(t T) *Postgres {
		return StartPostgres(t, PostgresOptions{Bin: CondaPostgres(t, "postgresql=18")})
	})
}

// StartPostgres starts a new server.
func StartPostgres(t T, options PostgresOptions) *Postgres {
	t.Helper()
	skipIfShort(t)
	p := newPostgres(t, postgresBin(t, options.Bin), rand.Text())
	passwordFile := filepath.Join(filepath.Dir(p.DataDir), "password")
	p.write(t, passwordFile, p.Password, os.O_TRUNC)
	execute(t, p.Command("initdb", append([]string{
		"-D", p.DataDir, "-U", "postgres", "-A", "scram-sha-256", "--pwfile", passwordFile,
		"-E", "UTF8", "--locale=C", "--no-sync",
	}, options.InitArgs...)...))
	p.configure(t, Merge(map[string]string{
		"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "timezone": "UTC",
		"wal_level": "logical", "max_replication_slots": "100", "max_wal_senders": "100",
		"max_connections": "300", "max_prepared_transactions": "10",
		"fsync": "off", "jit": "off", "dynamic_shared_memory_type": "mmap",
	}, options.Settings))
	for name, content := range options.Files {
		p.write(t, filepath.Join(p.DataDir, name), content, os.O_TRUNC)
	}
	p.Start(t)
	return p
}

// StartStandby starts a streaming replica of p, with further settings.
func (p *Postgres) StartStandby(t T, settings map[string]string) *Postgres {
	t.Helper()
	standby := newPostgres(t, p.bin, p.Password)
	execute(t, p.Command("pg_basebackup", "-d", p.URL("postgres"), "-D", standby.DataDir, "-R", "-c", "fast", "--no-sync"))
	standby.configure(t, settings)
	standby.Start(t)
	return standby
}

func newPostgres(t T, bin, password string) *Postgres {
	t.Helper()
	dir := TempDir(t, "postgres")
	p := &Postgres{Port: FreePort(t), Password: password, DataDir: filepath.Join(dir, "data"), bin: bin}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		nobody, err := user.Lookup("nobody")
		Check(t, err)
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	p.own(t, dir)
	return p
}

func (p *Postgres) configure(t T, settings map[string]string) {
	t.Helper()
	var text strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&text, "%s = '%s'\n", key, strings.ReplaceAll(value, "'", "''"))
	}
	p.write(t, filepath.Join(p.DataDir, "postgresql.conf"), text.String(), os.O_APPEND)
}

func (p *Postgres) write(t T, path, content string, mode int) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|mode, 0o600)
	Check(t, err)
	defer file.Close()
	_, err = file.WriteString(content)
	Check(t, err)
	p.own(t, path)
}

func (p *Postgres) own(t T, path string) {
	t.Helper()
	if p.owner != nil {
		Check(t, os.Chown(path, int(p.owner.Uid), int(p.owner.Gid)))
	}
}

// Command prepares one of the server's programs, to run as the server's user.
func (p *Postgres) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.bin, program), args...)
	command.Dir = "/"
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return command
}

// Start starts a server that was stopped or has crashed, on the same port.
func (p *Postgres) Start(t T) {
	t.Helper()
	p.Process = startProcess(t, p.Command("postgres", "-D", p.DataDir, "-p", strconv.Itoa(p.Port)), syscall.SIGQUIT)
	p.failWaitsOnExit(t, true)
	p.Await(t, "PostgreSQL to accept connections", func() bool {
		conn, err := pgx.Connect(context.Background(), p.URL("postgres"))
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Stop is a fast shutdown, as by pg_ctl stop.
func (p *Postgres) Stop(t T) {
	t.Helper()
	p.Signal(syscall.SIGINT)
	p.Wait(t)
}

// Crash ends the server without a checkpoint, so that the next Start recovers from WAL.
func (p *Postgres) Crash() { p.end(syscall.SIGQUIT) }

// URL returns the superuser's connection string for a database.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@%s/%s", p.Password, Loopback(p.Port), database)
}

// CondaPostgres installs packages from conda-forge into the cache, once, and returns the directory
// for PostgresOptions.Bin. For example: CondaPostgres(t, "postgresql=18", "pgvector").
func CondaPostgres(t T, packages ...string) string {
	t.Helper()
	skipIfShort(t)
	return filepath.Join(cached(t, "conda-"+strings.ReplaceAll(strings.Join(packages, "-"), "=", ""), func(dir string) {
		execute(t, exec.Command("micromamba", append([]string{"create", "-q", "-y", "--always-copy", "-p", dir, "-c", "conda-forge"}, packages...)...))
	}), "bin")
}

func postgresBin(t T, chosen string) string {
	t.Helper()
	for _, bin := range []string{chosen, os.Getenv("WALFEED_TEST_PG_BIN")} {
		if bin != "" {
			return bin
		}
	}
	if packages := os.Getenv("WALFEED_TEST_PG_CONDA"); packages != "" {
		return CondaPostgres(t, strings.Fields(packages)...)
	}
	// Debian keeps the server's programs off the PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		t.Fatalf("PostgreSQL's server is not installed: run `make setup`, or set WALFEED_TEST_PG_BIN to the directory of initdb")
	}
	return filepath.Dir(initdb)
}
