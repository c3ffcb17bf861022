package learn

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// assumedService is the most seconds that a job is taken to last until some have finished.
	assumedService = 30.0
	// fewestJobs is how many must finish before their mean is shown.
	fewestJobs = 3.0
	// shortestJob, in seconds, keeps a rate finite when jobs are too quick ever to be seen in flight.
	shortestJob = 1e-6
	// guessOutweighedBy is how many finished jobs it takes to make the first guess fade.
	guessOutweighedBy = 20.0
	// unseenSlot is the share of one slot that is allowed for jobs which fall between polls.
	unseenSlot = 0.01
	// The mean covers at least this many targets, and this many service times.
	serviceTargets, serviceLengths = 2.0, 3.0
)

const (
	// guessShare is the share of the target that a job is guessed to last, if that is under assumedService.
	guessShare = 0.2
	// guessJobs is how many jobs that guess counts for, so that a lucky first job does not set the pace.
	guessJobs = 1.4
	// settledJobs is how many must finish before the mean is good enough to measure bursts with.
	settledJobs = 12.0
	// rememberJobs is the fewest jobs that the mean covers, which gives it to within a few percent.
	rememberJobs = 2000.0
	// serviceCaution is how many standard errors the plan adds to the mean. Too short a job makes messages late.
	serviceCaution = 2.5
	// errorJobs is added to the jobs finished when working out that error, which keeps the first margins under a doubling.
	errorJobs = 10.0
)

// Service measures how long a message holds a slot, by Little's law: slot-seconds over completions.
type Service struct {
	// Completed is a fading count of finished jobs, and All is the slot-seconds that they took.
	Completed float64 `json:"completed,omitempty"`
	All       Fit     `json:"all,omitzero"`
	// Outweighed rises from 0 to 1 as measurements replace the first guess.
	Outweighed float64 `json:"outweighed,omitempty"`
	Prefetch
}

// A Span is a stretch of time, and the messages that finished in it.
type Span struct {
	Seconds   float64 `json:"seconds"`
	Completed float64 `json:"completed,omitempty"`
	// Started and Holders are the messages in flight and the workers holding them, each times the seconds.
	Started float64 `json:"started"`
	Holders float64 `json:"holders"`
	// Backlogged is the seconds for which there was a backlog.
	Backlogged float64 `json:"backlogged,omitempty"`
}

func (s Span) plus(next Span) Span {
	return Span{s.Seconds + next.Seconds, s.Completed + next.Completed, s.Started + next.Started, s.Holders + next.Holders, s.Backlogged + next.Backlogged}
}

// work is the slot-seconds spent, if a worker has so many slots.
func (s Span) work(slots float64) float64 { return min(s.Started, slots*s.Holders) }

// Known reports whether enough jobs have finished to tell their length.
func (v *Service) Known() bool { return v.Completed >= fewestJobs }

// Settled reports whether so many have that the figure no longer jumps about.
func (v *Service) Settled() bool { return v.Completed >= settledJobs }

// Mean is the measured service time. It needs Known.
func (v *Service) Mean() float64 { return max(shortestJob, v.chosen().Work/v.Completed) }

// Error is the standard error of Mean, as a share of it.
func (v *Service) Error() float64 { return 1 / math.Sqrt(v.Completed+errorJobs) }

func guessService(target float64) float64 { return min(assumedService, guessShare*target) }

// Cautious is the service time to plan on: a guess at first, and then the mean with a margin for its error.
func (v *Service) Cautious(target float64) float64 {
	guess, weight := guessService(target), guessJobs*(1-v.Outweighed)
	seconds := (v.chosen().Work + weight*guess) / max(tiny, v.Completed+weight) * (1 + serviceCaution*v.Error())
	if v.Completed < 1 {
		return max(seconds, guess)
	}
	return max(seconds, shortestJob)
}

// Add takes a span in which workers had so many slots. Weight is 1 where the completions were counted, and less where they were inferred.
func (v *Service) Add(span Span, weight, slots, seconds, target float64) {
	if span.Completed > 0 {
		span.Started = max(span.Started, unseenSlot*span.Seconds)
		span.Holders = max(span.Holders, unseenSlot*span.Seconds)
	}
	jobs := span.Completed
	if v.Known() {
		jobs = max(jobs, span.work(slots)/seconds)
	}
	keep := max(fading.Kept(span.Seconds, max(serviceTargets*target, serviceLengths*seconds)), fading.Kept(jobs*weight, rememberJobs))
	v.Outweighed = 1 - fading.Trim((1-v.Outweighed)*keep*fading.Kept(span.Completed*weight, guessOutweighedBy))
	v.All.add(span.work(slots), weight, keep, v.Completed)
	for i := range v.Limits {
		v.Limits[i].add(span.work(limitAt(i)), weight, keep, v.Completed)
	}
	v.Completed = fading.Trim(v.Completed*keep) + weight*span.Completed
}

// serviceTime is how long a message is taken to hold a slot. Where that is not measured it errs on the long side.
func (p *Pool) serviceTime(now float64, set Settings) float64 {
	seconds := p.Service.Cautious(set.Target)
	if p.Totals.Present(now, p.Interval) {
		return seconds
	}
	return p.Counts.Restrain(seconds, guessService(set.Target))
}

// measureService learns from the step's completions, counted or inferred, and reports whether any were seen.
func (p *Pool) measureService(s step, set Settings) (finished bool) {
	span := Span{Seconds: s.seconds, Holders: (p.Workers.Holders + p.Last.Holders) / 2 * s.seconds, Started: (s.started + p.Last.Started) / 2 * s.seconds}
	if p.Last.Backlogged {
		span.Backlogged = s.seconds
	}
	if s.unseen {
		span.Started = s.slots * span.Holders
	}
	var ok bool
	weight := 1.0
	if counted, ended := p.Totals.Add(s, span, p.Interval); p.Totals.Present(s.At, p.Interval) {
		span, ok, p.Counts = counted, ended, Counts{}
		if ok && !p.Totals.Believes(span, s.service, p.Service.Known()) {
			return true
		}
		if finished = ok && span.Completed > 0; ok {
			p.Totals.NoteThroughput(span, s.service, set.Target)
			p.Bottleneck.Add(span, p.conditions(s, set))
			ok = !s.unseen || p.Unseen.Proves(&span, s.slots, s.service, &p.Service, set.Target)
		}
	} else {
		span, weight, ok = p.Counts.Add(s, span, &p.Last, set.Target)
		finished = s.growth < 0 || ok && span.Completed > 0
	}
	// A stall says nothing about the length of a job.
	if ok && span.Holders+span.Started > 0 && (finished || !p.Silence.Stalled(set.Target)) {
		p.addJobs(span, weight, s, set)
	}
	return finished
}

// addJobs adds a span's completions to the service time and, where that is needed, to the search for the number of slots.
func (p *Pool) addJobs(span Span, weight float64, s step, set Settings) {
	slots := math.Inf(1)
	tellApart := set.Concurrency == 0 && s.Prefetched == nil && !s.unseen
	if tellApart {
		p.Service.extend(p.Slots.Started.Most)
	} else if p.Service.Prefetch = (Prefetch{}); s.Prefetched == nil {
		slots = s.slots
	}
	if span.Holders == 0 {
		slots = math.MaxFloat32
	}
	p.Service.Add(span, weight, slots, s.service, set.Target)
	if tellApart {
		p.Service.judge(span, weight, s.service, p.Interval)
		if ratio := p.Service.choose(p.Slots.Started, span.Seconds, weight == 1, set); ratio != 1 {
			// The same completions are now put down to another number of slots.
			p.Demand.Rescale(ratio)
			p.Counts.Rescale(ratio)
		}
	}
}
