package learn

// Silence times how long the workers have had work and finished none.
type Silence struct {
	Seconds float64 `json:"seconds"`
	// Patience is how long that could last by chance, or zero if job length is unknown.
	// It is fixed at the outset, since the silence itself lengthens the measured service time.
	Patience float64 `json:"patience,omitempty"`
}

// Extend adds a stretch with busy slots at work and nothing finished.
func (s *Silence) Extend(seconds, busy float64, service Service) {
	if s.Seconds == 0 && service.Known() {
		// Jobs begun together end together, and a lone one may be ten times the mean.
		s.Patience = max(longestSpan, service.Seconds()*(3+10/max(1, busy)))
	}
	s.Seconds += seconds
}

// Stalled reports whether the silence is too long to be chance. With job length unknown,
// that is two minutes or the target, whichever is longer.
func (s Silence) Stalled(target float64) bool {
	if s.Patience == 0 {
		return s.Seconds >= max(120, target)
	}
	return s.Seconds >= s.Patience
}
