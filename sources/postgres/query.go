package postgres

import (
	"context"
	"errors"
	"math"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

type ownQuery struct{ sqlqueue.OwnQuery }

// Advise looks for the two settings that can make a query read a full queue as empty, with no error.
func (q ownQuery) Advise(ctx context.Context, db sqlqueue.Database, _ scaler.Queue) (advice []string) {
	inUTC, unfiltered := q.Statement, q.Statement
	inUTC.InUTC, unfiltered.TurnOff = true, []string{rowSecurity}
	rows, err := db.Rows(ctx, q.Statement, inUTC)
	if err != nil {
		return nil
	}
	if !db.NamesTimeZone() && differ(rows[0], rows[1]) {
		advice = append(advice, "The query runs in the database's time zone, as in psql, and would give another answer in UTC: "+
			"say in url which zone its timestamps are in, such as ?timezone=UTC for Rails and Oban.")
	}
	_, err = db.Row(ctx, unfiltered)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeDenied {
		advice = append(advice, "Row-level security applies to the query, and jobs that it hides from this role are not counted: check the policy, or read through a view.")
	}
	return advice
}

// differ reports whether two rows disagree on what is waiting.
func differ(a, b sqlqueue.Row) bool {
	first, firstErr := dialect.Decode(a)
	second, secondErr := dialect.Decode(b)
	if firstErr != nil || secondErr != nil {
		return false
	}
	// An age from clock_timestamp() moves a little between two statements. Time zones differ by far more.
	const slackSeconds = 60
	aged := first.OldestAgeSeconds != nil && second.OldestAgeSeconds != nil
	return first.Ready != second.Ready || aged && math.Abs(*first.OldestAgeSeconds-*second.OldestAgeSeconds) > slackSeconds
}
