package postgres

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qscaled/qscaled/scaler"
)

// ownQuery is the user's own SQL. It gets the session's settings, so that it answers as it does in psql.
type ownQuery statement

func (q ownQuery) read(ctx context.Context, db database) (scaler.Queue, error) {
	return db.queryQueue(ctx, statement(q))
}

func (ownQuery) adviseOnSchedule(context.Context, database) []string { return nil }

// advise looks for the two settings that can make a query read a full queue as empty, with no error.
func (q ownQuery) advise(ctx context.Context, db database, _ scaler.Queue) (advice []string) {
	inUTC, unfiltered := statement(q), statement(q)
	inUTC.inUTC, unfiltered.turnOff = true, []string{rowSecurity}
	rows, err := db.queryRows(ctx, statement(q), inUTC)
	if err != nil {
		return nil
	}
	isZone := func(name string) bool { return strings.EqualFold(name, "timezone") }
	if chosen := slices.ContainsFunc(slices.Collect(maps.Keys(db.pool.config.RuntimeParams)), isZone); !chosen && differ(rows[0], rows[1]) {
		advice = append(advice, "The query runs in the database's time zone, as in psql, and would give another answer in UTC: "+
			"say in url which zone its timestamps are in, such as ?timezone=UTC for Rails and Oban.")
	}
	_, err = db.queryRow(ctx, unfiltered)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeDenied {
		advice = append(advice, "Row-level security applies to the query, and jobs that it hides from this role are not counted: check the policy, or read through a view.")
	}
	return advice
}

// differ reports whether two rows disagree on what is waiting.
func differ(a, b []column) bool {
	first, firstErr := decode(a)
	second, secondErr := decode(b)
	if firstErr != nil || secondErr != nil {
		return false
	}
	// An age from clock_timestamp() moves a little between two statements. Time zones differ by far more.
	const slackSeconds = 60
	aged := first.OldestAgeSeconds != nil && second.OldestAgeSeconds != nil
	return first.Ready != second.Ready || aged && math.Abs(*first.OldestAgeSeconds-*second.OldestAgeSeconds) > slackSeconds
}
