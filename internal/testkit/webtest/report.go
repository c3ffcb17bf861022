package webtest

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

// Reports gives the pool ingest a bad day, and every other a quiet one.
func (b *Backend) Reports(_ context.Context, pools api.Choice, span api.Range) (reports []api.Report, err error) {
	chosen, err := api.Choose(b, pools)
	seconds := span.Until.Sub(span.Since).Seconds()
	for _, pool := range chosen {
		r := api.Report{
			Pool: pool.Pool, Since: span.Since, Until: span.Until, TargetSeconds: 60, TargetSetting: "target_age", CoveredSeconds: seconds, CountedSeconds: seconds,
			PeakAgeSeconds: new(12.0), WorkerHours: 6 * seconds / 3600, PeakWorkers: new(30.0), FixedWorkerHours: 30 * seconds / 3600,
			Episodes: []api.Episode{}, Advice: []api.Advice{},
		}
		if pool.Pool == "ingest" {
			r.OverTargetSeconds, r.AtMaxSeconds, r.PeakAgeSeconds = seconds/50, seconds/40, new(840.0)
			r.Cost, r.FixedCost = api.Cost(r.WorkerHours, 0.05), api.Cost(r.FixedWorkerHours, 0.05)
			r.Episodes = []api.Episode{{
				Start: span.Until.Add(-time.Hour), End: span.Until.Add(-40 * time.Minute), OverTargetSeconds: 1200, PeakAgeSeconds: 840, PeakReady: 38_410,
				Cause: api.CauseMax, Message: "the pool was at its max of 30",
			}}
			r.Advice = []api.Advice{{Setting: "max", Suggested: new(44.0), Message: "Raise max from 30 to 44.", Evidence: "The pool was over target at its max for up to 3h21m of 7d."}}
		}
		reports = append(reports, r)
	}
	return reports, err
}
