package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// The counts in pg-boss's own queue table are a cache that only a running instance refreshes,
// so the jobs are counted. Going through JSON lets paused_on be missing, as it is in older versions.
const pgBossCounts = `
SELECT
	(SELECT count(*) FROM (SELECT FROM {lanes} LATERAL (
		SELECT FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after <= now()
		ORDER BY start_after LIMIT {limit}) due LIMIT {limit}) jobs) AS ready,
	(SELECT count(*) FROM (SELECT FROM {lanes} LATERAL (
		SELECT FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after > now()
		ORDER BY start_after LIMIT {limit}) later LIMIT {limit}) jobs) AS delayed,
	(SELECT count(*) FROM {schema}.job WHERE name = $1 AND state = 'active') AS in_flight,
	(SELECT extract(epoch FROM now() - min(start_after)) FROM {lanes} LATERAL (
		SELECT start_after FROM {schema}.job WHERE name = $1 AND {waiting} AND start_after <= now()
		ORDER BY start_after LIMIT 1) head) AS oldest_age_seconds,
	to_jsonb(queue) ->> 'paused_on' IS NOT NULL AS paused
FROM {schema}.queue WHERE name = $1`

// Each form follows its version's index: (name, start_after) over waiting jobs,
// or (name, state, blocked, start_after) once jobs can be blocked by others.
var (
	pgBossPlainCounts    = strings.NewReplacer("{lanes}", "", "{waiting}", "state < 'active'").Replace(pgBossCounts)
	pgBossBlockingCounts = strings.NewReplacer(
		"{lanes}", "unnest('{created,retry}'::{schema}.job_state[]) lane,",
		"{waiting}", "state IN ('created', 'retry') AND state = lane AND NOT blocked",
	).Replace(pgBossCounts)
)

const pgBossHasBlocking = `SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attname = 'blocked')`

// pgBossRecheck is how soon an upgrade of pg-boss is noticed.
const pgBossRecheck = time.Minute

type pgBoss struct {
	jobTables
	counts    statement
	recheckAt time.Time
}

func (p *pgBoss) read(ctx context.Context, db database) (scaler.Queue, error) {
	if !time.Now().Before(p.recheckAt) {
		row, err := db.queryRow(ctx, statement{sql: pgBossHasBlocking, parameters: []string{p.qualifier + "job"}})
		if err != nil {
			return scaler.Queue{}, err
		}
		// The older versions index no active job, and a plain scan counts those fastest.
		p.counts, p.recheckAt = p.statement(pgBossPlainCounts, "enable_sort"), time.Now().Add(pgBossRecheck)
		if len(row) == 1 && row[0].text == "t" {
			p.counts = p.statement(pgBossBlockingCounts, onIndex...)
		}
	}
	row, err := db.queryRow(ctx, p.counts)
	if err != nil {
		return scaler.Queue{}, err
	}
	if row == nil {
		return scaler.Queue{}, fmt.Errorf("pg-boss has no queue named %q: check the spelling, or make it with createQueue", p.queue)
	}
	return decode(row)
}

func (p *pgBoss) advise(_ context.Context, _ database, last scaler.Queue) []string {
	return p.adviseOnLimit(last)
}
