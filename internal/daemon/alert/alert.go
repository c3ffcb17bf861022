// Package alert works out when each of a pool's alerts fires and resolves.
package alert

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// A Poll is what one turn of a pool's loop found.
type Poll struct {
	// Watched is how long the pool has been watched, which neither downtime nor the wall clock moves.
	Watched  time.Duration
	Seen     *scaler.Observation
	Decision *scaler.Decision
	// AgeIsLowerBound lets the age fire an alert but not resolve one.
	AgeIsLowerBound bool
	// LateAge is the age beyond which the pool is late.
	LateAge time.Duration
	// Blocked is why a wanted change was not made, if one was not.
	Blocked string
}

// A Transition is an alert firing or resolving.
type Transition struct {
	api.Alert
	Firing bool
}

// A Tracker follows one pool's alerts. It is not safe for concurrent use.
type Tracker struct {
	alertAge time.Duration
	firing   []api.Alert
	// inherited says that the alerts were restored, and no poll has yet got past the windows.
	inherited bool
	dampers   map[api.AlertName]damper

	blind, blocked, atMax, budget, noBottleneck, notStalled spell
	backlogWhenAtMax                                        int64
}

// NewTracker returns a Tracker with nothing firing.
func NewTracker(alertAge time.Duration) *Tracker {
	return &Tracker{alertAge: alertAge, dampers: map[api.AlertName]damper{}}
}

// Firing returns the alerts now firing, never nil.
func (t *Tracker) Firing() []api.Alert { return append([]api.Alert{}, t.firing...) }

// Restore takes over alerts that have already been announced.
func (t *Tracker) Restore(firing []api.Alert) {
	*t = Tracker{alertAge: t.alertAge, dampers: map[api.AlertName]damper{}, firing: slices.Clone(firing), inherited: len(firing) > 0}
}

// Update takes a poll and returns the alerts that it fired or resolved.
func (t *Tracker) Update(p Poll) []Transition {
	var transitions []Transition
	for _, name := range api.AlertNames {
		i := slices.IndexFunc(t.firing, func(a api.Alert) bool { return a.Name == name })
		damper := t.dampers[name]
		verdict := damper.damp(t.judge(name, p), i >= 0, p.Watched)
		if damper.resolved {
			t.dampers[name] = damper
		}
		switch {
		case verdict == fire && i < 0:
			fired := t.describe(name, p.Seen.Time, p)
			t.firing = append(t.firing, fired)
			transitions = append(transitions, Transition{fired, true})
		case verdict == fire:
			t.firing[i] = t.describe(name, t.firing[i].Since, p)
		case verdict == resolve && i >= 0:
			resolved := api.Alert{Name: name, Since: t.firing[i].Since, Message: t.resolvedMessage(name, p)}
			t.firing = slices.Delete(t.firing, i, i+1)
			transitions = append(transitions, Transition{resolved, false})
		}
	}
	return transitions
}
