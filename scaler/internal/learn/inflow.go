package learn

import "github.com/qscaled/qscaled/scaler/internal/forecast"

// inflow is a step as the forecast sees it. It uses totals only while they are fresh, since late ones would misplace a batch.
func (p *Pool) inflow(s step, set Settings) forecast.Step {
	service := s.service
	if p.measured(s.At) && p.Service.Settled() {
		service = p.Service.Mean()
	}
	in := forecast.Step{
		Seconds: s.seconds, Growth: s.growth, Waiting: s.waiting, Done: s.busy / s.slots * s.seconds, Each: service / s.slots,
		Interval: p.Interval, Grace: set.Target + service, Startup: s.startup,
	}
	finished, fresh := p.Totals.FreshRise(s, p.Interval)
	switch {
	case fresh && (!p.Service.Known() || !jumped(finished, s.slots*max(1, s.working, p.Workers.Holders)*s.seconds, service)):
		if s.unseen {
			in.Done = finished * in.Each
		}
	case s.unseen:
		// The guess at what is running grows with the workers, so workers started for a batch would pass for that batch.
		in.OnlyBacklog, in.Done = true, 0
		if s.Queued > 0 || p.Last.Queued > 0 {
			in.Done = s.working * s.seconds * min(1, (s.Queued+p.Last.Queued)/max(1, s.working))
		}
		fallthrough
	default:
		finished = in.Done / in.Each
		in.Assumed = finished
	}
	in.Arrived = s.growth + finished
	return in
}
