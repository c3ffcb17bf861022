package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
)

// A server dials connections for one login.
type server struct {
	config *mysql.Config
	// setUp is run on each connection before a pool uses it.
	setUp []string
}

func newServer(l sqlqueue.Login) (sqlqueue.Server, error) {
	a, err := parseURL(l.URL)
	if err != nil {
		return sqlqueue.Server{}, fmt.Errorf("url_file %w", err)
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = a.network, a.endpoint, a.database
	config.User, config.Passwd = a.user, cmp.Or(l.Password, a.password)
	config.ConnectionAttributes, config.Logger = "program_name:qscaled", &mysql.NopLogger{}
	if err := secure(config, a.tls, l.TLS); err != nil {
		return sqlqueue.Server{}, err
	}
	// The whole session is read-only, because a statement such as DROP would end a single read-only transaction and then run.
	// Without autocommit, every poll would see the first one's snapshot.
	// The planner would rather scan a table than an index with few distinct keys, and pass over every other queue's jobs.
	variables := "SET SESSION autocommit = 1, max_seeks_for_key = 1"
	if a.timeZone != "" {
		variables += ", time_zone = '" + a.timeZone + "'"
	}
	s := &server{config, []string{"SET SESSION TRANSACTION READ ONLY", variables}}
	return sqlqueue.Server{Dial: s.dial, Password: config.Passwd, NamesTimeZone: a.timeZone != ""}, nil
}

// secure sets up TLS. Any setting in the tls table replaces the URL's mode.
func secure(config *mysql.Config, mode tlsMode, settings connect.TLS) (err error) {
	switch {
	case settings.IsSet() || mode == tlsVerified:
		config.TLS, err = settings.Config()
	case mode == tlsRequired || mode == tlsPreferred && config.Net == "tcp":
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true}
		config.AllowFallbackToPlaintext = mode == tlsPreferred
	}
	return err
}

func (s *server) dial(ctx context.Context) (sqlqueue.Conn, error) {
	c, err := s.logIn(ctx)
	if err != nil {
		return nil, err
	}
	for _, statement := range s.setUp {
		if err := c.exec(ctx, statement); err != nil {
			c.Drop()
			return nil, fmt.Errorf("set up the session: %w", c.explain(err))
		}
	}
	return c, nil
}

// logIn opens a connection, and learns its id and which server it has reached.
func (s *server) logIn(ctx context.Context) (*conn, error) {
	c, config := &conn{server: s, socket: &socket{}}, s.config.Clone()
	config.DialFunc = c.socket.dial
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return nil, fmt.Errorf("log in (check the user, password and database in url, and the account's host and grants): %w", refusal)
	}
	if err == nil {
		c.session = opened.(session)
		if err = c.identify(ctx); err == nil {
			return c, nil
		}
		c.Drop()
	}
	return nil, fmt.Errorf("connect (check url, tls, and that the server is up): %w", c.explain(err))
}
