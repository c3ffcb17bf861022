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
	if !fresh || p.Service.Known() && jumped(finished, s.slots*max(1, s.working, p.Workers.Holders)*s.seconds, service) {
		finished = s.busy / service * s.seconds
		in.Assumed = finished
	} else if s.unseen {
		in.Done = finished * in.Each
	}
	in.Arrived = s.growth + finished
	return in
}
