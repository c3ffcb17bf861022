package testserver

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Postgres is a running PostgreSQL server. The superuser, postgres, needs no password, and
// every other role does. It offers TLS, and a role named "certified" needs a client certificate too.
type Postgres struct {
	*Process
	Addr         string
	SocketDir    string
	Certificates Certificates

	binDir string
}

const postgresAccess = `
host    all postgres  127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
host    all certified 127.0.0.1/32 reject
host    all all       127.0.0.1/32 scram-sha-256
local   all all                    scram-sha-256
`

// StartPostgres starts an empty PostgreSQL server that neither waits for its disk nor vacuums by itself.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(installed)
	initdb, port, dir := Find(t, append(installed, "initdb")...), Port(t), Dir(t)
	server := &Postgres{Addr: "127.0.0.1:" + port, SocketDir: dir, Certificates: NewCertificates(t), binDir: filepath.Dir(initdb)}
	data, access, certificates := filepath.Join(dir, "data"), WriteFile(t, dir, "hba.conf", postgresAccess), server.Certificates
	owner := unprivilegedOwner(t, dir, access, certificates.Dir, certificates.CAFile, certificates.CertFile, certificates.KeyFile)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(server.binDir, program), args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}

	mustPrint(t, command("initdb", "-D", data, "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"))
	server.Process = Start(t, command("postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", dir,
		"--hba_file="+access, "--fsync=off", "--autovacuum=off", "--full_page_writes=off", "--ssl=on",
		"--ssl_ca_file="+certificates.CAFile, "--ssl_cert_file="+certificates.CertFile, "--ssl_key_file="+certificates.KeyFile))
	// SIGTERM alone would wait for every client to leave.
	t.Cleanup(func() { server.Signal(syscall.SIGINT) })
	server.WaitReady(t, func() error {
		_, err := printed(server.psql("postgres", "SELECT 1"))
		return err
	})
	return server
}

// URL logs in to a database as the superuser.
func (p *Postgres) URL(database string) string {
	return "postgres://postgres@" + p.Addr + "/" + database + "?sslmode=disable"
}

// SQL runs a script as the superuser, and returns what it selects with no headings.
func (p *Postgres) SQL(t testing.TB, database, script string) string {
	t.Helper()
	return mustPrint(t, p.psql(database, script))
}

func (p *Postgres) psql(database, script string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.binDir, "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", p.URL(database))
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

// unprivilegedOwner gives the paths to nobody if the tests run as root, which PostgreSQL refuses to be.
func unprivilegedOwner(t testing.TB, paths ...string) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	for _, path := range paths {
		if err := os.Chown(path, uid, gid); err != nil {
			t.Fatal(err)
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
