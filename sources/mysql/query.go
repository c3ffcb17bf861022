package mysql

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

var (
	// firstWord captures the comments that a query starts with, and the word after them.
	firstWord = regexp.MustCompile(`(?s)^((?:[\s(]|(?:--|#)[^\n]*\n|/\*.*?\*/)*)(\w*)`)
	// The server runs the text of a comment that starts like this.
	runsComment = regexp.MustCompile(`/\*M?!`)
	writesFile  = regexp.MustCompile(`(?is)INTO.*(?:OUT|DUMP)FILE\b`)
)

// checkQuery refuses what a read-only session would let through. MySQL limits the time of no
// statement but SELECT, and a SET could make writable a connection that other pools share.
func checkQuery(query string) error {
	start := firstWord.FindStringSubmatch(query)
	switch comments, word := start[1], strings.ToUpper(start[2]); {
	case word != "SELECT" && word != "WITH" || runsComment.MatchString(comments):
		return errors.New("must be a SELECT, which may start with WITH")
	case writesFile.MatchString(query):
		return errors.New("must only read, so it cannot have INTO OUTFILE or INTO DUMPFILE")
	}
	return nil
}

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
