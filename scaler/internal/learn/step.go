package learn

// nearlyFull is the share of slots in use at which workers count as full. It allows for the moment between two messages.
const nearlyFull = 0.9

// countsRefresh is how stale a queue's counts may be, in seconds. RabbitMQ's are that old.
const countsRefresh = 5.0

// A step is a reading as the model sees it, and the change since the one before.
type step struct {
	Reading
	// seconds is zero where there is no change to learn from.
	seconds float64
	// The figures learnt before this reading.
	service, slots, startup float64

	// unseen says that the queue does not show how many messages are running, so running is a guess.
	unseen bool
	// backlogged says that so much is queued that no worker has a reason to be idle.
	backlogged bool
	// working is the workers that take messages.
	working float64
	// held is the messages in flight. started leaves out those that the queue says are prefetched,
	// and running also those that cannot have a slot.
	held, started, running float64
	// waiting is the messages that have not started, queued or prefetched.
	waiting float64

	// growth is the change in messages queued or in flight, and busy is the mean of running.
	growth, busy float64
	// starts is how many messages started.
	starts float64
}

func (p *Pool) stepTo(r Reading, set Settings) step {
	s := step{Reading: r, held: value(r.InFlight), started: value(r.InFlight) - value(r.Prefetched)}
	last := p.Last
	// A reading that repeats a time, as a line out of order does, shows no rate.
	if last.Valid && r.At > last.At {
		s.seconds = r.At - last.At
	}
	s.unseen = r.InFlight == nil || r.Partial || p.Unseen.Uncounted && s.held == 0
	s.service, s.slots = p.serviceTime(r.At, set), p.concurrency(set)
	s.startup = p.Workers.StartupTime(r.At, p.Interval, set.Target)
	s.working = p.Workers.Advance(r, s.seconds, s.startup, s.service, p.Interval, s.held/max(s.slots, p.Slots.InFlight.Most))

	all := s.slots * s.working
	if s.unseen {
		s.waiting = r.Queued + value(r.Prefetched)
		if stuck := p.Unseen.Stuck; stuck < s.working {
			// Workers have passed these over, so more would not help. The last worker is kept for them.
			s.waiting = max(0, s.waiting-stuck)
		}
		s.backlogged = p.backloggedUnseen(s, set)
		s.running = p.guessRunning(s, set)
	} else {
		p.Workers.Holders = max(s.working, min(p.Workers.Holders, s.started/s.slots))
		s.running = s.started
		if set.Concurrency > 0 || r.Prefetched == nil && p.Service.Limit > 0 {
			s.running = min(s.started, s.slots*p.Workers.Holders)
		}
		s.waiting = r.Queued + s.held - s.running
		// A few messages prove nothing unless the workers are full: they may be stuck, or on their way to one.
		s.backlogged = r.Queued > 0 && (r.Queued >= s.working || s.running >= nearlyFull*all)
	}
	if s.seconds == 0 {
		return s
	}
	s.growth, s.busy = r.Queued+s.held-last.Queued-last.Held, (s.running+last.Running)/2
	filled := s.running - last.Running
	if s.unseen {
		// A change in the guess moves no message, but a new worker does fill its slots from a backlog.
		filled = 0
		if s.backlogged && last.Backlogged {
			filled = max(0, s.working-last.Working) * s.slots
		}
	}
	s.starts = max(0, p.completions(s)+filled)
	return s
}

// completions is how many messages finished during the step.
func (p *Pool) completions(s step) float64 {
	if rise, fresh := p.Totals.FreshRise(s, p.Interval); fresh {
		return rise
	}
	// Where completions are rare, each shows as a fall in the counts, and no fall means none.
	// Where they are common, arrivals hide them, and the service time is the better guide.
	rate := s.busy / s.service
	common := min(1, rate*max(s.seconds, countsRefresh))
	hidden := common * common
	return hidden*rate*s.seconds + (1-hidden)*max(0, -s.growth)
}
