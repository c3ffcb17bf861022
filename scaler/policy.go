package scaler

import (
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/setting"
)

// Defaults for the Policy fields that are left nil.
const (
	defaultTolerance     = 0.1
	defaultDownWindow    = 5 * time.Minute
	defaultFallbackAfter = time.Minute
)

// mostWorkers bounds every count, so that arithmetic on counts cannot overflow.
const mostWorkers = 1_000_000_000

// A Policy is one pool's scaling settings. A rule whose setting is zero is off.
// The tags name the keys in a configuration file.
type Policy struct {
	Min int `koanf:"min,required"`
	Max int `koanf:"max,required"`

	BacklogPerWorker float64       `koanf:"backlog_per_worker,positive"`
	TargetAge        time.Duration `koanf:"target_age,positive"`
	CPUPercent       float64       `koanf:"cpu_percent,positive,percent"`
	// Concurrency is how many messages a worker runs at once, not counting those it has prefetched. Zero means learn it.
	Concurrency int `koanf:"concurrency,positive"`
	// Forecast is ForecastAuto if empty and there is a TargetAge, and otherwise ForecastOff.
	Forecast ForecastMode `koanf:"forecast,lower"`

	// Tolerance is 0.1 if nil.
	Tolerance *float64 `koanf:"tolerance,fraction"`
	// ScaleDownWindow is five minutes if nil, except that the age rule then picks its own.
	ScaleDownWindow *time.Duration `koanf:"scale_down_window"`
	ScaleUpWindow   time.Duration  `koanf:"scale_up_window"`

	MaxUpPerMinute   Rate `koanf:"max_up_per_minute"`
	MaxDownPerMinute Rate `koanf:"max_down_per_minute"`

	// Fallback is a floor once the queue has been unreadable for FallbackAfter, a minute if nil.
	Fallback      int            `koanf:"fallback"`
	FallbackAfter *time.Duration `koanf:"fallback_after"`

	Schedule []Schedule `koanf:"schedule"`
}

// Validate reports every mistake in the policy, one a line, each with its key.
func (p Policy) Validate() error {
	var problems setting.Problems
	checkCount(&problems, "min", p.Min)
	checkCount(&problems, "max", p.Max)
	checkCount(&problems, "concurrency", p.Concurrency)
	checkCount(&problems, "fallback", p.Fallback)
	if p.Min > p.Max {
		problems.Add("min", "%d is above max %d", p.Min, p.Max)
	}
	if p.Fallback > p.Max {
		problems.Add("fallback", "%d is above max %d", p.Fallback, p.Max)
	}
	p.checkRules(&problems)
	checkDuration(&problems, "target_age", p.TargetAge)
	checkDuration(&problems, "scale_down_window", p.downWindow())
	checkDuration(&problems, "scale_up_window", p.ScaleUpWindow)
	checkDuration(&problems, "fallback_after", p.fallbackAfter())
	problems.Nest("max_up_per_minute", p.MaxUpPerMinute.validate())
	problems.Nest("max_down_per_minute", p.MaxDownPerMinute.validate())
	for i, schedule := range p.Schedule {
		_, err := schedule.compile(p)
		problems.Nest(setting.Index("schedule", i), err)
	}
	return problems.Err()
}

func (p Policy) checkRules(problems *setting.Problems) {
	if p.BacklogPerWorker == 0 && p.TargetAge == 0 && p.CPUPercent == 0 {
		problems.Add("backlog_per_worker", `set this, target_age or both, such as target_age = "60s"`)
	}
	if !isAmount(p.BacklogPerWorker) {
		problems.Add("backlog_per_worker", "must be a number above 0")
	}
	switch {
	case !isAmount(p.CPUPercent):
		problems.Add("cpu_percent", "must be a number above 0")
	case p.CPUPercent > 0 && p.CPUPercent <= 1:
		problems.Add("cpu_percent", "%g is a percentage, not a fraction: did you mean %.4g?", p.CPUPercent, p.CPUPercent*100)
	}
	switch p.ForecastMode() {
	case ForecastAuto, ForecastObserve, ForecastOff:
	default:
		problems.Add("forecast", `must be "auto", "observe" or "off", not %q`, p.Forecast)
	}
	switch tolerance := p.tolerance(); {
	case !isAmount(tolerance) || tolerance >= 100:
		problems.Add("tolerance", "must be at least 0 and below 1")
	case tolerance >= 1:
		problems.Add("tolerance", "%g must be below 1: did you mean %.4g?", tolerance, tolerance/100)
	}
}

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }

func checkCount(problems *setting.Problems, key string, count int) {
	if !isCount(count) {
		problems.Add(key, "%d is not from 0 to %d", count, mostWorkers)
	}
}

func checkDuration(problems *setting.Problems, key string, d time.Duration) {
	if d < 0 {
		problems.Add(key, "must not be negative")
	}
}

// ForecastMode is the mode in force, since Forecast may be empty.
func (p Policy) ForecastMode() ForecastMode {
	switch {
	case p.Forecast != "":
		return p.Forecast
	case p.TargetAge > 0:
		return ForecastAuto
	}
	return ForecastOff
}

func (p Policy) tolerance() float64           { return valueOr(p.Tolerance, defaultTolerance) }
func (p Policy) downWindow() time.Duration    { return valueOr(p.ScaleDownWindow, defaultDownWindow) }
func (p Policy) fallbackAfter() time.Duration { return valueOr(p.FallbackAfter, defaultFallbackAfter) }

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
