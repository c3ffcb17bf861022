// Package simulate runs a policy against a model of a queue and its workers: closed loop,
// in virtual time, one message at a time. The same inputs always give the same result.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// Bounds on the time and memory that one run takes.
const (
	maxMessages = 250_000_000
	maxPolls    = 5_000_000
	maxWorkers  = 100_000
	maxInFlight = 2_000_000
)

// LongestRun bounds a run's virtual time.
const LongestRun = 366 * 24 * time.Hour

// Defaults for a Scenario's zero fields.
const (
	DefaultInterval  = 2 * time.Second
	DefaultLateAfter = time.Minute
)

// DefaultStart is a Monday's midnight, for the sake of schedules.
var DefaultStart = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// A Scenario is everything about a run except the policy.
type Scenario struct {
	Load Load
	WorkerModel
	Visibility
	// Changes alter the worker model as the run goes. They are in order of time.
	Changes []Change

	// Duration is the load's length if zero.
	Duration time.Duration
	// Overtime is how much longer the run may go on while messages still wait.
	Overtime time.Duration
	// InitialWorkers is kept within the policy's bounds. Nil is as many as the opening load needs.
	InitialWorkers *int
	// LateAfter is the longest wait that is on time: if zero, the policy's target age, else a minute.
	LateAfter time.Duration
	// Seed fixes when messages arrive and how long each takes, whatever the policy.
	Seed uint64

	// Alter may change each observation before the policy sees it.
	Alter func(elapsed time.Duration, seen *scaler.Observation)
	// Watch is shown each observation and its decision.
	Watch func(elapsed time.Duration, seen scaler.Observation, d scaler.Decision)
}

// A WorkerModel is how the workers really behave, whatever the policy believes.
type WorkerModel struct {
	// Service is the mean time that a message takes when nothing slows it.
	Service time.Duration
	// Spread is that time's standard deviation over its mean. The distribution is log-normal.
	Spread float64
	// Concurrency is how many messages a worker runs at once.
	Concurrency int
	// Prefetch is how many more it fetches ahead. Those wait for that worker alone, and go back to
	// the head of the queue if it is stopped.
	Prefetch int
	// Startup is the mean time until a new worker takes work. StartupSpread is as Spread, for that time.
	Startup       time.Duration
	StartupSpread float64
	// ReadyAfter is how soon a platform with no health check calls a new worker ready.
	// If it is zero, a worker is called ready when it takes work.
	ReadyAfter time.Duration
	// DependencyLimit is how many messages the workers' dependency serves at full speed.
	// Beyond it, all slow down in proportion. Zero is no limit.
	DependencyLimit int
	// Stalled stops all progress on the messages in flight.
	Stalled bool

	// A worker uses IdleCPU percent, and MessageCPU more for each message it runs. Beyond 100,
	// messages slow down. If MessageCPU is zero, a full worker is halfway from idle to 100.
	IdleCPU, MessageCPU float64
}

// Visibility says which readings the policy gets, and how often.
type Visibility struct {
	// Interval is the time between polls.
	Interval time.Duration
	// StatsDelay makes the age and the totals arrive this late, and only once a minute, as on SQS.
	StatsDelay time.Duration

	NoTotals, NoInFlight, NoAge bool
	// Prefetched reports how many of those in flight have not started, and counts them in the age.
	Prefetched bool
}

// A Change alters the worker model at a time. A new Service applies to messages that start afterwards.
type Change struct {
	At    time.Duration
	Apply func(*WorkerModel)
}

func (p WorkerModel) messageCPU() float64 {
	return cmp.Or(p.MessageCPU, (100-p.IdleCPU)/2/float64(p.Concurrency))
}

func (p WorkerModel) validate() error {
	switch {
	case p.Service <= 0:
		return errors.New("the service time must be above 0")
	case !(p.Spread >= 0 && p.Spread <= 10):
		return errors.New("the spread must be from 0 to 10: it is the service time's standard deviation over its mean")
	case p.Concurrency < 1:
		return errors.New("the concurrency must be at least 1")
	case p.Prefetch < 0 || p.Prefetch > maxInFlight:
		return fmt.Errorf("the prefetch must be from 0 to %s", prose.Count(maxInFlight))
	case p.Startup < 0 || p.ReadyAfter < 0:
		return errors.New("the start-up time and the time until a worker is called ready must not be negative")
	case !(p.StartupSpread >= 0 && p.StartupSpread <= 10):
		return errors.New("the start-up time's spread must be from 0 to 10")
	case p.DependencyLimit < 0:
		return errors.New("the dependency's limit must not be negative")
	case !(p.IdleCPU >= 0 && p.IdleCPU < 100):
		return errors.New("an idle worker's CPU must be at least 0 and under 100 percent")
	case !(p.MessageCPU >= 0 && p.MessageCPU <= 100):
		return errors.New("a message's CPU must be from 0 to 100 percent")
	}
	return nil
}

func (s Scenario) withDefaults(policy scaler.Policy) Scenario {
	s.Duration = cmp.Or(s.Duration, s.Load.Length)
	s.Interval = cmp.Or(s.Interval, DefaultInterval)
	s.LateAfter = cmp.Or(s.LateAfter, policy.TargetAge, DefaultLateAfter)
	if s.Load.Start.IsZero() {
		s.Load.Start = DefaultStart
	}
	return s
}

func (s Scenario) validate() error {
	switch messages := s.Load.Before(s.Duration + s.Overtime); {
	case s.Duration <= 0 || s.Interval <= 0 || s.LateAfter <= 0:
		return errors.New("the duration, the poll interval and the longest wait that is on time must all be above 0")
	case max(s.Duration, s.Overtime, s.Interval) > LongestRun:
		return fmt.Errorf("the duration and the poll interval must be at most %s", prose.Duration(LongestRun))
	case s.Load.Batch < 0:
		return errors.New("a batch's size must not be negative")
	case s.StatsDelay < 0:
		return errors.New("the statistics' delay must not be negative")
	case max(s.Duration, s.Overtime)/s.Interval > maxPolls:
		return fmt.Errorf("%s with a poll every %s is over %s polls: shorten the duration or lengthen the interval",
			prose.Duration(max(s.Duration, s.Overtime)), prose.Duration(s.Interval), prose.Count(maxPolls))
	case !(messages <= maxMessages):
		return fmt.Errorf("%.3g messages is over the %s that one run takes: scale the load down or shorten the duration", messages, prose.Count(maxMessages))
	}
	return s.WorkerModel.validate()
}
