package testserver

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// MySQL is a running MariaDB server or, if QSCALED_TEST_MYSQL names its mysqld, MySQL's own.
// The account root needs no password. The server offers TLS, and its time zone is nine hours ahead of UTC.
type MySQL struct {
	*Process
	Addr, Socket string
	Certificates Certificates
}

// StartMySQL starts an empty server that does not wait for its disk.
func StartMySQL(t testing.TB) *MySQL {
	t.Helper()
	oracle := os.Getenv("QSCALED_TEST_MYSQL")
	program, port, dir, certificates := Find(t, cmp.Or(oracle, "/usr/sbin/mariadbd")), Port(t), Dir(t), NewCertificates(t)
	server := &MySQL{Addr: "127.0.0.1:" + port, Socket: filepath.Join(dir, "socket"), Certificates: certificates}
	owner := unprivilegedOwner(t, dir, certificates.Dir, certificates.CAFile, certificates.CertFile, certificates.KeyFile)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--no-defaults", "--datadir=" + dir + "/data", "--tmpdir=" + dir, "--innodb-flush-log-at-trx-commit=0"}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}

	if oracle != "" {
		mustPrint(t, command(program, "--initialize-insecure"))
	} else {
		mustPrint(t, command(Find(t, "mariadb-install-db"), "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"))
	}
	server.Process = Start(t, command(program, "--bind-address=127.0.0.1", "--port="+port, "--socket="+server.Socket, "--loose-mysqlx=OFF", "--skip-log-bin",
		"--character-set-server=utf8mb4", "--default-time-zone=+09:00",
		"--ssl-ca="+certificates.CAFile, "--ssl-cert="+certificates.CertFile, "--ssl-key="+certificates.KeyFile))
	// A clean shutdown would only flush what is about to be deleted.
	t.Cleanup(server.Kill)
	server.WaitReady(t, func() error {
		_, err := server.run("", "SELECT 1")
		return err
	})
	return server
}

// URL logs in to a database as root.
func (m *MySQL) URL(database string) string { return "mysql://root@" + m.Addr + "/" + database }

// SQL runs a script as root, and returns what it selects with no headings.
func (m *MySQL) SQL(t testing.TB, database, script string) string {
	t.Helper()
	text, err := m.run(database, script)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, script)
	}
	return text
}

// Session returns root's one connection to a database, for a test that must hold a lock. The caller closes it.
func (m *MySQL) Session(database string) *sql.DB {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "unix", m.Socket, database
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	// Only a setting that is not used here can fail.
	connector, _ := mysql.NewConnector(config)
	session := sql.OpenDB(connector)
	session.SetMaxOpenConns(1)
	return session
}

func (m *MySQL) run(database, script string) (string, error) {
	session := m.Session(database)
	defer func() { _ = session.Close() }()
	rows, err := session.QueryContext(context.Background(), script)
	if err != nil {
		return "", err
	}
	defer func() { _ = rows.Close() }()
	var text strings.Builder
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			names, _ := rows.Columns()
			values := make([]any, len(names))
			for i := range values {
				values[i] = new(sql.NullString)
			}
			if err := rows.Scan(values...); err != nil {
				return "", err
			}
			for i, value := range values {
				values[i] = value.(*sql.NullString).String
			}
			fmt.Fprintln(&text, values...)
		}
	}
	return strings.TrimSpace(text.String()), rows.Err()
}
