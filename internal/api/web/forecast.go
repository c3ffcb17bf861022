package web

import (
	"net/http"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// A pool's page looks this many periods of its slowest timer ahead, and at least shortestAhead.
const periodsAhead, shortestAhead = 3, 10 * time.Minute

func (s *server) pool(r *http.Request) (*api.Pool, error) {
	pool, err := s.Backend.Pool(r.PathValue("name"))
	if err != nil || !r.URL.Query().Has("ahead") {
		return pool, err
	}
	span, err := time.ParseDuration(r.URL.Query().Get("ahead"))
	if err != nil || span < time.Minute || span > api.LongestOutlook {
		return nil, refuse(http.StatusBadRequest, "ahead must be a length of time from 1m to 23h, such as 6h")
	}
	withOutlook := *pool
	withOutlook.Outlook = s.Backend.Outlook(pool.Pool, span)
	return &withOutlook, nil
}

// An aheadSeries is an outlook in columns, as the charts take it.
type aheadSeries struct {
	Step     float64   `json:"step"`
	Time     []float64 `json:"time"`
	Expected []float64 `json:"expected"`
	Workers  []int     `json:"workers"`
}

// aheadOf is nil unless the pool has a trusted pattern.
func (s *server) aheadOf(pool *api.Pool) *aheadSeries {
	span := spanToShow(pool.Outlook)
	if span == 0 {
		return nil
	}
	outlook := s.Backend.Outlook(pool.Pool, span)
	if outlook == nil || len(outlook.Ahead) == 0 {
		return nil
	}
	columns := &aheadSeries{Step: outlook.StepSeconds}
	for _, point := range outlook.Ahead {
		columns.Time = append(columns.Time, float64(point.Time.UnixMilli())/1000)
		columns.Expected, columns.Workers = append(columns.Expected, point.ArrivalsPerSecond), append(columns.Workers, point.Workers)
	}
	return columns
}

func spanToShow(outlook *scaler.Outlook) (span time.Duration) {
	if outlook == nil {
		return 0
	}
	for _, pattern := range outlook.Patterns {
		switch {
		case !pattern.Trusted:
		case pattern.PeriodSeconds == 0:
			return api.LongestOutlook
		default:
			span = max(span, shortestAhead, periodsAhead*time.Duration(pattern.PeriodSeconds)*time.Second)
		}
	}
	return min(span, api.LongestOutlook)
}
