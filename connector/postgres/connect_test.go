package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/walfeed/walfeed/test/rig"
)

// ask returns the answer to a query on a new connection.
func ask(t *testing.T, db *rig.Database, sql string, settings ...string) (answer string, err error) {
	t.Helper()
	conn, err := Dial(t.Context(), configure(t, db, settings...))
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	return answer, conn.QueryRow(t.Context(), sql).Scan(&answer)
}

func TestFailedConnectionNamesTheKey(t *testing.T) {
	db := newDatabase(t)
	for setting, want := range map[string]string{
		"database.password=hunter2":                   "database.password",
		"database.dbname=it's absent":                 "database.dbname",
		"database.sslmode=require":                    "database.sslmode",
		"database.sslrootcert=/absent":                "database.sslrootcert",
		"database.initial.statements=SELEC":           "database.initial.statements",
		fmt.Sprint("database.port=", rig.FreePort(t)): "cannot reach PostgreSQL at 127.0.0.1",
	} {
		_, err := ask(t, db, "SELECT ''", setting)
		wantError(t, err, want)
		equal(t, setting+" is retriable", Retriable(err), strings.HasPrefix(setting, "database.port"))
		if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), db.Server.Password) {
			t.Errorf("a password is in %v", err)
		}
	}
}

func TestSessionOverridesTheRolesSettings(t *testing.T) {
	db := newDatabase(t)
	name, role := newRole(t, db, "REPLICATION")
	for _, setting := range []string{"statement_timeout = '2s'", "wal_sender_timeout = 0", "DateStyle = German"} {
		db.Exec(t, "ALTER ROLE "+name+" SET "+setting)
	}
	t.Setenv("PGOPTIONS", "-c maintenance_work_mem=77MB")
	role = append(role, "database.initial.statements=SET TimeZone = 'Asia/Tokyo'; SET my.text = 'a;;b'",
		"driver.options=-c work_mem=5MB", "database.ApplicationName=mine", "driver.currentSchema=one,two")
	const sql = `SELECT concat_ws(' ', current_setting('statement_timeout'), '2020-01-02 03:04Z'::timestamptz, current_setting('my.text'),
		current_setting('work_mem'), current_setting('maintenance_work_mem'), current_setting('application_name'), current_setting('search_path'),
		current_setting('wal_sender_timeout'))`
	const want = "0 2020-01-02 03:04:00+00 a;b 5MB 64MB mine one,two "
	got, err := ask(t, db, sql, role...)
	rig.Check(t, err)
	equal(t, "ordinary session", got, want+"0")

	repl, err := DialReplication(t.Context(), configure(t, db, role...))
	rig.Check(t, err)
	defer repl.Close(t.Context())
	results, err := repl.Exec(t.Context(), sql).ReadAll()
	rig.Check(t, err)
	equal(t, "replication session", string(results[0].Rows[0][0]), want+"1min")
	equal(t, "sender timeout", openSource(t, db, role...).Server().SenderTimeout, time.Minute)
}

func TestHostsAreChosenByRole(t *testing.T) {
	db := newDatabase(t)
	primary, standby, down := rig.Loopback(db.Server.Port), rig.Loopback(db.Server.StartStandby(t, nil).Port), rig.Loopback(rig.FreePort(t))
	for _, test := range []struct{ hosts, target, want string }{
		{down + "," + standby + "," + primary, "", "false"},
		{standby, "", "true"},
		{standby + "," + primary, "preferPrimary", "false"},
		{primary + "," + standby, "secondary", "true"},
		{primary + "," + down, "preferSecondary", "false"},
		{standby + "," + down, "", ""},
	} {
		got, err := ask(t, db, "SELECT pg_is_in_recovery()::text", "database.hostname="+test.hosts, "driver.targetServerType="+test.target)
		if got != test.want || err != nil && !Retriable(err) {
			t.Errorf("%+v gave %q, %v", test, got, err)
		}
	}
}

type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func issue(t *testing.T, name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	rig.Check(t, err)
	cert, err := x509.ParseCertificate(der)
	rig.Check(t, err)
	return &identity{cert, key}
}

func (i *identity) certPEM() string { return armor("CERTIFICATE", i.cert.Raw) }

func (i *identity) keyDER(t *testing.T, password string) []byte {
	der, err := pkcs8.MarshalPrivateKey(i.key, []byte(password), nil)
	rig.Check(t, err)
	return der
}

func armor(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestTLS(t *testing.T) {
	authority := issue(t, "authority", nil)
	server, client := issue(t, "server", authority), issue(t, "client", authority)
	db := rig.StartPostgres(t, rig.PostgresOptions{Settings: map[string]string{"ssl": "on", "ssl_ca_file": "root.crt"}, Files: map[string]string{
		"server.crt": server.certPEM(), "server.key": armor("PRIVATE KEY", server.keyDER(t, "")), "root.crt": authority.certPEM(),
		"pg_hba.conf": "hostssl all client 127.0.0.1/32 cert\nhost all postgres 127.0.0.1/32 scram-sha-256\n",
	}}).NewDatabase(t, "CREATE ROLE client LOGIN")
	bundle, err := pkcs12.Modern.Encode(client.key, client.cert, nil, "secret")
	rig.Check(t, err)
	file := func(key, name, content string) string {
		return " database." + key + "=" + rig.WriteFile(t, name, content)
	}
	trusted, stranger := file("sslrootcert", "root.crt", authority.certPEM()), file("sslrootcert", "other.crt", issue(t, "other", nil).certPEM())
	asClient := "database.user=client database.password= database.sslmode=verify-full" + trusted
	withCert := asClient + file("sslcert", "client.crt", client.certPEM())
	encrypted := file("sslkey", "client.pk8", string(client.keyDER(t, "secret")))
	for _, test := range []struct{ settings, want string }{
		{"database.sslmode=disable", "false"},
		{"database.sslmode=allow", "false"},
		{"", "true"},
		{"database.sslmode=require driver.channelBinding=require", "true"},
		{"database.sslmode=disable driver.channelBinding=require", "channel binding"},
		{"database.sslmode=verify-ca" + trusted, "true"},
		{"database.sslmode=verify-ca" + stranger, "certificate is not accepted"},
		{"database.sslmode=require" + stranger, "certificate is not accepted"},
		{"database.sslmode=verify-ca database.hostname=localhost" + trusted, "true"},
		{"database.sslmode=verify-full database.hostname=localhost" + trusted, "certificate is not accepted"},
		{"driver.ssl=true", "certificate is not accepted"},
		{asClient, "pg_hba.conf"},
		{withCert + file("sslkey", "client.key", armor("PRIVATE KEY", client.keyDER(t, ""))), "true"},
		{withCert + file("sslkey", "client.pk8", string(client.keyDER(t, ""))), "true"},
		{withCert + encrypted + " database.sslpassword=secret", "true"},
		{withCert + encrypted + " database.sslpassword=wrong", "check database.sslpassword"},
		{withCert + file("sslkey", "client.key", armor("ENCRYPTED PRIVATE KEY", client.keyDER(t, "secret"))) + " database.sslpassword=secret", "true"},
		{asClient + file("sslkey", "client.p12", string(bundle)) + " database.sslpassword=secret", "true"},
	} {
		got, err := ask(t, db, "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()", strings.Fields(test.settings)...)
		if got != test.want && (err == nil || !strings.Contains(err.Error(), test.want) || Retriable(err)) {
			t.Errorf("%s gave %q, %v; want %q", test.settings, got, err, test.want)
		}
	}
}

func TestInitialStatementsDoNotRaceEachOther(t *testing.T) {
	db := newDatabase(t)
	cfg := configure(t, db, "database.initial.statements=DO $$ BEGIN CREATE TABLE IF NOT EXISTS beats (id int PRIMARY KEY);; PERFORM pg_sleep(0.2);; END $$")
	equal(t, "problems", Preflight(t.Context(), cfg), nil)
}
