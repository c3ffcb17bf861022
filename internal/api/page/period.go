package page

import (
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

// A Period is the time that a chart spans. Unless it is ByClock, its labels count from the start.
type Period struct {
	Start   time.Time
	Length  time.Duration
	ByClock bool
}

// A tick is a label on the axis of time.
type tick struct {
	at    time.Duration
	label string
}

// ticks are few enough for a phone. They fall on round times of the clock, if there is one.
func (p Period) ticks() (ticks []tick) {
	step := time.Duration(firstAtLeast(roundSeconds, p.Length.Seconds()/5) * float64(time.Second))
	start, first := p.Start, time.Duration(0)
	if p.ByClock {
		sinceMidnight := start.Sub(time.Date(start.Year(), start.Month(), start.Day(), 0, 0, 0, 0, start.Location()))
		round := min(step, 24*time.Hour)
		first = (round - sinceMidnight%round) % round
	}
	for at := first; at <= p.Length; at += step {
		switch clock := start.Add(at).Format(time.TimeOnly); {
		case !p.ByClock:
			ticks = append(ticks, tick{at, prose.Duration(at)})
		case clock == "00:00:00" && p.Length > 24*time.Hour:
			ticks = append(ticks, tick{at, start.Add(at).Format("Jan 2")})
		case step >= time.Minute:
			ticks = append(ticks, tick{at, strings.TrimSuffix(clock, ":00")})
		default:
			ticks = append(ticks, tick{at, clock})
		}
	}
	return ticks
}
