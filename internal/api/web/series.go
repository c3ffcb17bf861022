package web

import (
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

// Points further apart than this many steps are not joined.
const gapSteps = 2.5

// A series is a history in columns, as the charts take it. A null breaks the line.
type series struct {
	Step float64 `json:"step"`
	// Time is in seconds since the Unix epoch, and strictly ascending.
	Time         []float64  `json:"time"`
	Age          []*float64 `json:"age"`
	Waiting      []*float64 `json:"waiting"`
	InFlight     []*float64 `json:"in_flight"`
	Desired      []*float64 `json:"desired"`
	WorkersReady []*float64 `json:"workers_ready"`
	CPU          []*float64 `json:"cpu"`
	Expected     []*float64 `json:"expected"`
	Arrived      []*float64 `json:"arrived"`
	Forecast     []*float64 `json:"forecast"`
	Notes        []note     `json:"notes"`
}

// A note is what a point has besides its figures.
type note struct {
	Estimated bool   `json:"estimated,omitempty"`
	Gap       bool   `json:"gap,omitempty"`
	InForce   string `json:"in_force,omitempty"`
}

func seriesOf(history api.History) series {
	columns := series{Step: history.StepSeconds}
	for _, point := range history.Points {
		at := float64(point.Time.UnixMilli()) / 1000
		// After the clock is set back, the newer points replace those they overlap.
		for len(columns.Time) > 0 && columns.last() >= at {
			columns.dropLast()
		}
		if len(columns.Time) > 0 && columns.Step > 0 && at-columns.last() > gapSteps*columns.Step {
			columns.add(columns.last()+columns.Step, api.Point{})
		}
		columns.add(at, point)
	}
	return columns
}

func (s *series) last() float64 { return s.Time[len(s.Time)-1] }

func (s *series) add(at float64, point api.Point) {
	s.Time = append(s.Time, at)
	s.Age = append(s.Age, point.OldestAgeSeconds)
	s.Waiting = append(s.Waiting, point.Ready)
	s.InFlight = append(s.InFlight, point.InFlight)
	s.Desired = append(s.Desired, point.WorkersDesired)
	s.WorkersReady = append(s.WorkersReady, point.WorkersReady)
	s.CPU = append(s.CPU, point.CPUPercent)
	s.Expected = append(s.Expected, point.ExpectedPerSecond)
	s.Arrived = append(s.Arrived, point.ArrivedPerSecond)
	s.Forecast = append(s.Forecast, point.ForecastWorkers)
	s.Notes = append(s.Notes, note{point.OldestAgeEstimated, point.Gap, view.InForce(point)})
}

func (s *series) dropLast() {
	n := len(s.Time) - 1
	*s = series{
		s.Step, s.Time[:n], s.Age[:n], s.Waiting[:n], s.InFlight[:n], s.Desired[:n], s.WorkersReady[:n], s.CPU[:n],
		s.Expected[:n], s.Arrived[:n], s.Forecast[:n], s.Notes[:n],
	}
}
