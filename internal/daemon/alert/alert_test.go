package alert_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/scaler"
)

// watch polls every 10 seconds for a time and lists the transitions as "2m0s at_max firing".
func watch(tracker *alert.Tracker, length time.Duration, describe func(at time.Duration, p *alert.Poll)) []string {
	var transitions []string
	for at := time.Duration(0); at < length; at += 10 * time.Second {
		p := alert.Poll{Watched: at, Seen: &scaler.Observation{Queue: &scaler.Queue{Ready: 1}, Workers: &scaler.Workers{}}, Decision: &scaler.Decision{}}
		describe(at, &p)
		for _, t := range tracker.Update(p) {
			transitions = append(transitions, fmt.Sprint(at, " ", t.Name, map[bool]string{true: " firing", false: " resolved"}[t.Firing]))
		}
	}
	return transitions
}

func wanting(p *alert.Poll, wanted int, backlog int64) {
	p.Seen.Queue.Ready = backlog
	p.Decision.Proposals = []scaler.Proposal{{Replicas: wanted}}
	p.Decision.Bounds.Max = 30
	p.Decision.Steps = []scaler.Step{{Limit: scaler.LimitMax, From: 1000, Replicas: 30}}
}

func TestTransitions(t *testing.T) {
	const minute = time.Minute
	for _, c := range []struct {
		name     string
		describe func(at time.Duration, p *alert.Poll)
		want     []string
	}{
		{"age fires past the limit and resolves under 80% of it", func(at time.Duration, p *alert.Poll) {
			p.Seen.Queue.OldestAgeSeconds = &[]float64{100, 101, 80, 500, 79, 100}[at/minute]
		}, []string{"1m0s old_message firing", "4m0s old_message resolved"}},
		{"an unknown age or a lower bound resolves nothing", func(at time.Duration, p *alert.Poll) {
			p.Seen.Queue.OldestAgeSeconds, p.AgeIsLowerBound = []*float64{new(101.0), nil, new(1.0)}[at/minute/2], true
		}, []string{"0s old_message firing"}},
		{"blindness counts only without a break", func(at time.Duration, p *alert.Poll) {
			if at != 50*time.Second && at < 4*minute {
				p.Decision.Blind = "the queue cannot be read"
			}
		}, []string{"2m0s blind firing", "4m0s blind resolved"}},
		{"blocked stays while the target cannot be read", func(at time.Duration, p *alert.Poll) {
			if at < 3*minute {
				p.Blocked = "a deployment"
			} else if at < 5*minute {
				p.Seen.Workers = nil
			}
		}, []string{"2m0s blocked firing", "5m0s blocked resolved"}},
		{"a lost poll neither restarts nor resolves blocked", func(at time.Duration, p *alert.Poll) {
			if at%(90*time.Second) == 80*time.Second {
				p.Decision.Blind = "the queue cannot be read"
			} else {
				p.Blocked = "permission denied"
			}
		}, []string{"2m0s blocked firing"}},
		{"a pinned pool is not at max", func(_ time.Duration, p *alert.Poll) {
			wanting(p, 1000, 30_000)
			p.Seen.Override = &scaler.Override{Pin: new(5)}
		}, nil},
		{"at max with a growing backlog", func(at time.Duration, p *alert.Poll) {
			if at < 4*minute {
				wanting(p, 1000, 30_000+int64(at.Seconds()))
			}
		}, []string{"2m0s at_max firing", "4m0s at_max resolved"}},
		{"at max and draining", func(at time.Duration, p *alert.Poll) { wanting(p, 1000, 30_000-int64(at.Seconds())) }, nil},
		{"at max and draining after a late peak", func(at time.Duration, p *alert.Poll) {
			wanting(p, 1000, 30_000-int64((at-70*time.Second).Abs().Seconds()))
			p.Decision.TrendPerSecond = new(-1.0)
		}, nil},
		{"at max only because of the window", func(_ time.Duration, p *alert.Poll) { wanting(p, 5, 100) }, nil},
		{"stalled workers matter only while work waits", func(at time.Duration, p *alert.Poll) {
			p.Decision.Diagnosis = &scaler.Diagnosis{Constraint: scaler.ConstraintStalled}
			if at < minute || at >= 3*minute {
				p.Seen.Queue.Ready = 0
			}
		}, []string{"1m0s stalled firing", "4m0s stalled resolved"}},
		{"a bottleneck outlasts a short lapse", func(at time.Duration, p *alert.Poll) {
			p.Decision.Diagnosis = &scaler.Diagnosis{Constraint: scaler.ConstraintNone}
			if at >= minute && at < 4*minute && at != 2*minute {
				p.Decision.Diagnosis.Constraint = scaler.ConstraintDependency
			}
		}, []string{"1m0s bottleneck firing", "5m0s bottleneck resolved"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := watch(alert.NewTracker(100*time.Second), 6*minute, c.describe); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestMessageCarriesTheDiagnosis(t *testing.T) {
	tracker := alert.NewTracker(10 * time.Minute)
	watch(tracker, time.Second, func(_ time.Duration, p *alert.Poll) {
		p.Seen.Queue = &scaler.Queue{Ready: 50_000, OldestAgeSeconds: new(3720.0)}
		p.Decision.Diagnosis = &scaler.Diagnosis{Constraint: scaler.ConstraintConcurrency, Message: "raise concurrency"}
	})
	const want = "the oldest message has waited 1h2m (alert at 10m), with 50,000 waiting. Diagnosis: raise concurrency"
	if firing := tracker.Firing(); len(firing) != 1 || !strings.EqualFold(firing[0].Message, want) {
		t.Errorf("firing: %+v", firing)
	}
}
