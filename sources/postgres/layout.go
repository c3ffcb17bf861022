package postgres

import "github.com/qscaled/qscaled/internal/adapter/sqlqueue"

const (
	layoutRiver    = "river"
	layoutPgBoss   = "pg_boss"
	layoutGraphile = "graphile"
)

var layoutNames = []string{layoutRiver, layoutPgBoss, layoutGraphile, sqlqueue.Laravel, sqlqueue.SolidQueue, sqlqueue.GoodJob}

var dialect = &sqlqueue.Dialect{
	Parameter: "$1", Quote: `"`,
	// As a subquery, the Unix time is worked out once, and not for each row.
	Now: "now()", UnixNow: "(SELECT floor(extract(epoch FROM now()))::bigint)",
	AgeFormat: "extract(epoch FROM now() - %s)", ListFormat: "string_agg(%s, ', ')",
	AllRows: []string{rowSecurity}, OnIndex: onIndex,
}

func newLayout(s sqlqueue.Settings) sqlqueue.Layout {
	switch s.Layout {
	case layoutRiver:
		return river{dialect.Tables(s, "")}
	case layoutPgBoss:
		return &pgBoss{Tables: dialect.Tables(s, "pgboss")}
	case layoutGraphile:
		return &graphile{Tables: dialect.Tables(s, "graphile_worker")}
	case sqlqueue.Laravel:
		return sqlqueue.NewLaravel(dialect, s)
	case sqlqueue.SolidQueue:
		return sqlqueue.NewSolidQueue(dialect, s)
	case sqlqueue.GoodJob:
		return newGoodJob(s)
	}
	return ownQuery{sqlqueue.NewOwnQuery(s)}
}

// countHeld is SQL that counts the running jobs for which held is true. The others have lost
// their workers. If there are only those, they count as one, since one worker can recover them.
func countHeld(held string) string {
	return "greatest(count(*) FILTER (WHERE " + held + "), least(count(*), 1))"
}
