package learn

const (
	// shortestPatience is how many seconds nothing may happen before a pool counts as stalled, while nothing is known of its timing.
	shortestPatience = 120.0
	// Jobs begun together end together, so none may finish for this many service times. A lone one may take this many more.
	quietServices, loneJobServices = 3.0, 10.0
	// overdueStartups is how many start-up times a worker may take to become ready.
	overdueStartups = 3.0
)

// A Stall is a way in which workers fail to do any work.
type Stall int

// The stalls.
const (
	NotStalled Stall = iota
	// NeverReady is workers that were asked for long ago and are not ready, while messages wait.
	NeverReady
	// NothingFinishes is workers that are ready and have work, and finish none of it.
	NothingFinishes
)

// Silence times how long the workers have had work and finished none.
type Silence struct {
	Seconds float64 `json:"seconds"`
	// Patience is how long that could last by chance, or zero if job length is unknown.
	// It is fixed at the outset, since the silence itself lengthens the measured service time.
	Patience float64 `json:"patience,omitempty"`
	// Lag is how late the totals are, and so how long a completion can go unseen.
	Lag float64 `json:"lag,omitempty"`
}

// Add takes a step, and whether anything was seen to finish in it.
func (l *Silence) Add(s step, finished, known, hasTotals bool) {
	hasWork := s.held > 0 || s.backlogged || s.Queued > 0 && (hasTotals || !s.unseen)
	// Without totals, arrivals can hide completions. They cannot if no message has been taken at all, or the oldest never is.
	mayHide := !hasTotals && s.growth > 0 && (s.unseen || s.held > 0) && value(s.Age) < l.Seconds+s.seconds
	if finished || !hasWork || s.Ready == 0 || mayHide {
		*l = Silence{}
		return
	}
	if l.Seconds == 0 && known {
		l.Patience = max(longestSpan, s.service*(quietServices+loneJobServices/max(1, s.running)))
		if s.working < float64(s.Ready) {
			l.Patience += s.startup // they may be called ready before they take work
		}
	}
	l.Seconds, l.Lag = l.Seconds+s.seconds, s.Lag
}

// Stalled reports whether the silence is too long to be chance.
func (l Silence) Stalled(target float64) bool {
	if l.Patience == 0 {
		return l.Seconds-l.Lag >= max(shortestPatience, target)
	}
	return l.Seconds-l.Lag >= l.Patience
}

// stall says how the pool is stalled, if it is, and for how long.
func (p *Pool) stall(s step, set Settings) (Stall, float64) {
	patience := max(shortestPatience, overdueStartups*p.Workers.ReadySeconds)
	if p.Workers.ReadySeconds == 0 {
		patience = max(shortestPatience, min(set.Target, longestStartup))
	}
	switch unready := p.Workers.LongestUnready(s.At); {
	case p.Silence.Stalled(set.Target) && s.Ready > 0:
		return NothingFinishes, p.Silence.Seconds
	case unready >= patience && s.waiting > 0:
		return NeverReady, unready
	}
	return NotStalled, 0
}
