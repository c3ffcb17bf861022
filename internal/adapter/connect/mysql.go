package connect

import "regexp"

var mysqlScheme = regexp.MustCompile(`(?i)^(jdbc:)?(mysql2?|mariadb|trilogy)(\+\w+)?://`)

// MySQLURL replaces the schemes that MariaDB, Rails, JDBC and SQLAlchemy use for MySQL with mysql://. Any other URL is unchanged.
func MySQLURL(raw string) string { return mysqlScheme.ReplaceAllString(raw, "mysql://") }
