package learn

const (
	// fullPolls is how many polls of full workers it takes to follow a change in what a worker holds.
	fullPolls = 8.0
	// fewStopped is the ratio of workers that may hold messages to those working, under which the stopped ones can be ignored.
	fewStopped = 1.05
	// farFewer is the share of the configured concurrency under which full workers show that the setting is wrong.
	farFewer = 2.0 / 3
)

// Slots learns how many messages a worker holds.
type Slots struct {
	// InFlight counts all that a worker holds. Started leaves out those that the queue says are prefetched.
	InFlight PerWorker `json:"in_flight,omitzero"`
	Started  PerWorker `json:"started,omitzero"`
}

// PerWorker is a number of messages for each worker.
type PerWorker struct {
	Most float64 `json:"most,omitempty"`
	// Full is whether Most was seen with messages waiting. Otherwise a worker may be able to hold more.
	Full bool `json:"full,omitempty"`
}

// Add takes a step. Lasting says that there was a backlog all through it.
func (l *Slots) Add(s step, w *Workers, lasting bool) {
	// A worker may take messages before it is counted as ready, so those starting share in them too.
	holders := max(w.Lingering, float64(s.Desired))
	if holders < 1 {
		return
	}
	settled := w.Settled(s.At, s.startup) && holders <= fewStopped*s.working && s.started > 0
	l.InFlight.add(s.held/holders, settled && s.backlogged, settled && lasting)
	l.Started.add(s.started/holders, settled && (s.backlogged || value(s.Prefetched) >= holders), settled && lasting)
}

func (w *PerWorker) add(each float64, full, lasting bool) {
	switch {
	case each > w.Most, lasting && !w.Full:
		w.Most = each
	case lasting:
		w.Most += (each - w.Most) / fullPolls
	}
	w.Full = w.Full || full && each >= nearlyFull*w.Most
}

// concurrency is how many messages a worker runs at once: as configured, unless full workers
// are seen to run far fewer. Unset, it is the most that one has held, less any prefetch.
func (p *Pool) concurrency(set Settings) float64 {
	switch seen := p.Slots.Started; {
	case set.Concurrency > 0 && !(seen.Full && seen.Most < farFewer*set.Concurrency):
		return set.Concurrency
	case set.Concurrency == 0 && p.Service.Limit > 0:
		return p.Service.Limit
	default:
		return max(1, seen.Most)
	}
}
