package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

// The counts in pg-boss's own queue table are a cache that only a running instance refreshes,
// so the jobs are counted. Going through JSON lets paused_on be missing, as it is in older versions.
// Some policies let only one job with each singleton key be active, which caps the useful workers.
var pgBossCounts = `
SELECT
	(SELECT count(*) FROM (SELECT FROM {lanes} LATERAL (
		SELECT FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after <= now()
		ORDER BY start_after LIMIT {limit}) due LIMIT {limit}) jobs) AS ready,
	(SELECT count(*) FROM (SELECT FROM {lanes} LATERAL (
		SELECT FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after > now()
		ORDER BY start_after LIMIT {limit}) later LIMIT {limit}) jobs) AS delayed,
	(SELECT ` + countHeld("(started_on < {started_after} OR {expired}) IS NOT TRUE") + `
		FROM {schema}.job WHERE name = $1 AND state = 'active') AS in_flight,
	(SELECT extract(epoch FROM now() - min(start_after)) FROM {lanes} LATERAL (
		SELECT start_after FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after <= now()
		ORDER BY start_after LIMIT 1) head) AS oldest_age_seconds,
	CASE WHEN policy IN ('singleton', 'stately', 'exclusive', 'key_strict_fifo') THEN (
		SELECT nullif(count(DISTINCT coalesce(singleton_key, '')), count(*)) FROM (
			(SELECT singleton_key FROM {schema}.job WHERE name = $1 AND state = 'active')
			UNION ALL
			(SELECT singleton_key FROM {lanes} LATERAL (
				SELECT singleton_key FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after <= now()
				ORDER BY start_after LIMIT {limit}) due LIMIT {limit})) jobs)
	END AS max_workers,
	to_jsonb(queue) ->> 'paused_on' IS NOT NULL AS paused
FROM {schema}.queue WHERE name = $1`

// pgBossColumns tells the versions apart.
const pgBossColumns = `
SELECT bool_or(attname = 'blocked'), bool_or(attname = 'expire_seconds'), bool_or(attname = 'heartbeat_on')
FROM pg_attribute WHERE attrelid = $1::regclass`

const pgBossSchedule = `SELECT EXISTS (SELECT FROM {schema}.schedule WHERE name = $1)`

// pgBossRecheck is how soon an upgrade of pg-boss is noticed.
const pgBossRecheck = time.Minute

type pgBoss struct {
	sqlqueue.Tables
	counts    sqlqueue.Statement
	recheckAt time.Time
}

func (p *pgBoss) Read(ctx context.Context, db sqlqueue.Database) (scaler.Queue, error) {
	if !time.Now().Before(p.recheckAt) {
		has, err := db.Row(ctx, sqlqueue.Statement{SQL: pgBossColumns, Parameters: []string{p.Qualifier + "job"}})
		if err != nil {
			return scaler.Queue{}, err
		}
		p.counts, p.recheckAt = p.countsFor(has.IsTrue(0), has.IsTrue(1), has.IsTrue(2)), time.Now().Add(pgBossRecheck)
	}
	row, err := db.Row(ctx, p.counts)
	if err != nil {
		return scaler.Queue{}, err
	}
	if row == nil {
		return scaler.Queue{}, fmt.Errorf("pg-boss has no queue named %q: check the spelling, or make it with createQueue", p.Queue)
	}
	return dialect.Decode(row)
}

// countsFor follows the version's index: (name, start_after) over waiting jobs,
// or (name, state, blocked, start_after) once jobs can be blocked by others.
func (p *pgBoss) countsFor(blocking, expireSeconds, heartbeats bool) sqlqueue.Statement {
	// The older versions index no active job, and a plain scan counts those fastest.
	lanes, waiting, turnOff := "", "state < 'active'", []string{"enable_sort"}
	if blocking {
		lanes, waiting = "unnest('{created,retry}'::{schema}.job_state[]) lane,", "state IN ('created', 'retry') AND state = lane AND NOT blocked"
		turnOff = onIndex
	}
	// A worker gives up a job at its expiry. These are the tests by which pg-boss itself fails one.
	expired := "started_on + expire_in < now()"
	if expireSeconds {
		expired = "started_on + job.expire_seconds * interval '1s' < now()"
	}
	if heartbeats {
		expired += " OR heartbeat_on + job.heartbeat_seconds * interval '1s' < now()"
	}
	return p.Statement(strings.NewReplacer("{lanes}", lanes, "{waiting}", waiting, "{expired}", expired).Replace(pgBossCounts), turnOff...)
}

func (p *pgBoss) AdviseOnSchedule(ctx context.Context, db sqlqueue.Database) []string {
	return sqlqueue.WarnOfSchedule(ctx, db, "pg-boss", p.Statement(pgBossSchedule))
}

func (p *pgBoss) Advise(_ context.Context, _ sqlqueue.Database, last scaler.Queue) []string {
	return p.AdviseOnLimit(last)
}
