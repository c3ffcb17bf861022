package postgres

import (
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// clientParameters tune some other program's connections. The driver would send them to the server, which
// refuses them. None is about TLS or the login: dropping one of those could make a connection less safe.
var clientParameters = []string{
	"pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", // Prisma
	"pool", "prepared_statements", "advisory_locks", "checkout_timeout", "reaping_frequency", "idle_timeout", "encoding", // Rails
	"pool_size", "queue_target", "queue_interval", // Ecto
	"prepared_statement_cache_size",                                                // SQLAlchemy
	"prepareThreshold", "ApplicationName", "reWriteBatchedInserts", "tcpKeepAlive", // JDBC
	"pool_max_conns", "pool_min_conns", "pool_min_idle_conns", "pool_max_conn_lifetime", "pool_max_conn_lifetime_jitter", // pgx
	"pool_max_conn_idle_time", "pool_health_check_period", "default_query_exec_mode", "statement_cache_capacity", "description_cache_capacity",
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout", "fallback_application_name", // libpq
	"uselibpqcompat", // node-postgres
}

// libpqURL checks a URL, and returns it with the scheme that the driver takes.
func libpqURL(raw string) (string, error) {
	if raw == "" {
		return "", errors.New("is required, such as postgres://USER@HOST/DATABASE")
	}
	raw = connect.PostgresURL(strings.TrimSpace(raw))
	// A Unix socket is named by a parameter: postgres:///jobs?host=/run/postgresql.
	if address, err := url.Parse(raw); err == nil && address.Scheme == "postgres" && address.Hostname() == "" && address.Query().Has("host") {
		return raw, nil
	}
	_, err := connect.ParseURL(raw, "postgres", "postgresql")
	return raw, err
}

// translateParameters lets the URL that an application uses serve here too.
func translateParameters(config *pgconn.Config) {
	for _, name := range clientParameters {
		delete(config.RuntimeParams, name)
	}
	// These are Prisma's and JDBC's names for the search path. PgBouncer refuses to set one, so the default is left out.
	for _, name := range []string{"schema", "currentSchema"} {
		if schema := config.RuntimeParams[name]; schema != "" && schema != "public" {
			config.RuntimeParams["search_path"] = schema
		}
		delete(config.RuntimeParams, name)
	}
}

// loginHint says what to check after the server, or a PgBouncer before it, has refused a login.
func loginHint(refusal *pgconn.PgError) string {
	const undefinedParameter, fixedParameter = "42704", "55P02"
	if refusal.Code == undefinedParameter || refusal.Code == fixedParameter || strings.Contains(refusal.Message, "unsupported startup parameter") {
		return "remove this parameter from url; for TLS, use sslmode or the tls settings"
	}
	return "check url, password and pg_hba.conf"
}
