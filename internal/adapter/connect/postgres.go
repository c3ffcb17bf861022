package connect

import "regexp"

var postgresScheme = regexp.MustCompile(`(?i)^(jdbc:)?(postgres(ql)?|postgis|ecto)(\+\w+)?://`)

// PostgresURL replaces the schemes that JDBC, SQLAlchemy, Django and Ecto use for PostgreSQL with postgres://. Any other URL is unchanged.
func PostgresURL(raw string) string { return postgresScheme.ReplaceAllString(raw, "postgres://") }
