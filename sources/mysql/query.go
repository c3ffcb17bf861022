package mysql

import (
	"context"
	"regexp"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

// startsSelect matches a query whose first word, after any comments, is SELECT or WITH.
// MySQL limits the time of no other statement, and a SET would change a connection that other pools share.
var startsSelect = regexp.MustCompile(`(?is)^(?:[\s(]|(?:--|#)[^\n]*\n|/\*.*?\*/)*(?:SELECT|WITH)\b`)

// usesLocalTime matches the functions whose result depends on the session's time zone.
var usesLocalTime = regexp.MustCompile(`(?i)\b(?:(?:NOW|SYSDATE|CURDATE|CURTIME|FROM_UNIXTIME)\s*\(|CURRENT_(?:TIME|DATE)|LOCALTIME|UNIX_TIMESTAMP\s*\(\s*[^\s)])`)

type ownQuery struct{ sqlqueue.OwnQuery }

// Advise looks for a time zone that could make a full queue read as empty, with no error.
func (q ownQuery) Advise(ctx context.Context, db sqlqueue.Database, _ scaler.Queue) []string {
	if db.NamesTimeZone() || !usesLocalTime.MatchString(q.SQL) {
		return nil
	}
	if row, err := db.Row(ctx, sqlqueue.Statement{SQL: "SELECT NOW() <> UTC_TIMESTAMP()"}); err != nil || !row.IsTrue(0) {
		return nil
	}
	return []string{"The query uses the database's time zone, which is not UTC: say in url which zone its DATETIME columns are in, " +
		"such as ?time_zone=UTC for Rails, Laravel and Django."}
}
