package check_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/check"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// lateQueue has its age only once it has been asked for advice, as SQS has.
type lateQueue struct{ age *float64 }

func (q *lateQueue) Read(context.Context) (scaler.Queue, error) {
	return scaler.Queue{Ready: 50_000, InFlight: new(int64(64)), OldestAgeSeconds: q.age}, nil
}

func (q *lateQueue) Advise(context.Context) []string {
	q.age = new(3720.0)
	return []string{"see https://app:hunter2@host\x1b[2J"}
}

func (*lateQueue) Close() error { return nil }

type boundedWorkers struct{ t *testing.T }

func (boundedWorkers) Read(context.Context) (scaler.Workers, error) {
	return scaler.Workers{Desired: 4, Ready: 4, Max: new(20)}, nil
}

func (w boundedWorkers) Scale(context.Context, int, string) error {
	w.t.Error("check wrote to the target")
	return errors.ErrUnsupported
}

func (boundedWorkers) Close() error { return nil }

func TestSaysWhatItWouldDoAndWritesNothing(t *testing.T) {
	c := config.Pool{Name: "ingest", Policy: scaler.Policy{Min: 4, Max: 30, BacklogPerWorker: 30}}
	c.FillDefaults(time.Second)
	adapters := pool.Adapters{Sources: []queues.Source{{Source: &lateQueue{}, Label: "sqs"}}, Target: boundedWorkers{t}, TargetLabel: "nomad"}
	var out strings.Builder
	if tally, err := check.Pools(t.Context(), &out, []check.Subject{{Config: c, Adapters: adapters}}); tally != (check.Tally{Untested: 1}) || err != nil {
		t.Fatal(tally, err)
	}
	for text, want := range map[string]bool{
		"ingest: would scale from 4 to 20 workers": true,
		"Warning: nomad: has its own max of 20":    true,
		"Warning: sqs: see https://":               true,
		"1h2m":                                     true,
		"no oldest age":                            false,
		"hunter2":                                  false,
		"\x1b":                                     false,
	} {
		if strings.Contains(out.String(), text) != want {
			t.Errorf("%q should be there: %t\n%s", text, want, &out)
		}
	}
}

type preflightWorkers struct {
	boundedWorkers
	result preflight.Result
}

func (w preflightWorkers) Preflight(context.Context, int) preflight.Result { return w.result }

func (w preflightWorkers) Advise(context.Context) []string { return strings.Fields(w.result.Obstacle) }

func TestAnObstacleFailsOnlyAChangeThatIsWanted(t *testing.T) {
	locked := preflight.Result{Obstacle: "locked"}
	for _, c := range []struct {
		result preflight.Result
		max    int
		dryRun bool
		text   string
		want   check.Tally
	}{
		{locked, 9, false, "ingest: cannot scale from 4 to 9 workers: locked", check.Tally{Stuck: 1}},
		{locked, 9, true, "Warning: nomad: locked", check.Tally{Untested: 1}},
		{locked, 4, false, "Warning: nomad: locked", check.Tally{Untested: 1}},
		{preflight.Result{Obstacle: "locked", Stalled: true}, 4, false, "ingest: cannot run 4 workers: locked", check.Tally{Stuck: 1}},
		{preflight.Result{Permitted: true}, 9, false, "ingest: would scale from 4 to 9", check.Tally{}},
	} {
		settings := config.Pool{Name: "ingest", DryRun: c.dryRun, Policy: scaler.Policy{Min: 4, Max: c.max, BacklogPerWorker: 30}}
		settings.FillDefaults(time.Second)
		adapters := pool.Adapters{Sources: []queues.Source{{Source: &lateQueue{}}}, Target: preflightWorkers{boundedWorkers{t}, c.result}, TargetLabel: "nomad"}
		var out strings.Builder
		tally, err := check.Pools(t.Context(), &out, []check.Subject{{Config: settings, Adapters: adapters}})
		if err != nil || tally != c.want || !strings.Contains(out.String(), c.text) || strings.Count(out.String(), "locked") > 1 {
			t.Errorf("got %+v and %v, want %+v and %q once in:\n%s", tally, err, c.want, c.text, &out)
		}
	}
}

type fixedQueue scaler.Queue

func (q fixedQueue) Read(context.Context) (scaler.Queue, error) { return scaler.Queue(q), nil }
func (fixedQueue) Close() error                                 { return nil }

func TestAsksForConcurrencyAndExplainsPartialCounts(t *testing.T) {
	const asks, partial = "runs at once, not its prefetch", "in_flight_partial"
	byAge, none := scaler.Policy{Max: 9, TargetAge: time.Minute}, new(int64(0))
	for name, c := range map[string]struct {
		policy scaler.Policy
		queue  fixedQueue
		want   string
	}{
		"prefetch unknown": {byAge, fixedQueue{InFlight: none}, asks},
		"prefetch known":   {byAge, fixedQueue{InFlight: none, Prefetched: none}, ""},
		"concurrency set":  {scaler.Policy{Max: 9, TargetAge: time.Minute, Concurrency: 4}, fixedQueue{InFlight: none}, ""},
		"no target_age":    {scaler.Policy{Max: 9, BacklogPerWorker: 30}, fixedQueue{InFlight: none}, ""},
		"partial":          {byAge, fixedQueue{InFlight: none, Prefetched: none, InFlightPartial: true}, partial},
	} {
		settings := config.Pool{Name: "ingest", Policy: c.policy}
		settings.FillDefaults(time.Second)
		adapters := pool.Adapters{Sources: []queues.Source{{Source: c.queue}}, Target: boundedWorkers{t}}
		var out strings.Builder
		if _, err := check.Pools(t.Context(), &out, []check.Subject{{Config: settings, Adapters: adapters}}); err != nil {
			t.Fatal(err)
		}
		_, warnings, _ := strings.Cut(out.String(), "Warning:")
		if strings.Contains(warnings, asks) != (c.want == asks) || strings.Contains(warnings, partial) != (c.want == partial) {
			t.Errorf("%s: want only %q in:\n%s", name, c.want, &out)
		}
	}
}

type scheduledQueue struct{ lateQueue }

func (*scheduledQueue) AdviseOnZero(context.Context) []string { return []string{"periodic jobs stop"} }

func TestWarnsOfAnEmptyPoolOnlyIfMinIsZero(t *testing.T) {
	for _, minimum := range []int{0, 1} {
		settings := config.Pool{Name: "ingest", Policy: scaler.Policy{Min: minimum, Max: 9, BacklogPerWorker: 30}}
		settings.FillDefaults(time.Second)
		adapters := pool.Adapters{Sources: []queues.Source{{Source: new(scheduledQueue)}}, Target: boundedWorkers{t}}
		var out strings.Builder
		_, err := check.Pools(t.Context(), &out, []check.Subject{{Config: settings, Adapters: adapters}})
		if err != nil || strings.Contains(out.String(), "periodic jobs stop") != (minimum == 0) {
			t.Errorf("with min %d, got %v and:\n%s", minimum, err, &out)
		}
	}
}

// deafQueue ignores its context until it is closed as a channel.
type deafQueue chan struct{}

func (q deafQueue) Read(context.Context) (scaler.Queue, error) { <-q; return scaler.Queue{}, nil }
func (q deafQueue) Close() error                               { <-q; return nil }

func TestASourceThatIgnoresItsDeadlineFailsTheCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, source := config.Pool{Name: "ingest", Policy: scaler.Policy{Min: 4, Max: 30, BacklogPerWorker: 30}}, make(deafQueue)
		defer close(source)
		c.FillDefaults(time.Second)
		subjects := []check.Subject{{Config: c, Adapters: pool.Adapters{Sources: []queues.Source{{Source: source}}, Target: boundedWorkers{t}}}}
		var out strings.Builder
		tally, err := check.Pools(t.Context(), &out, subjects)
		if check.Close(subjects); err != nil || tally.Unreadable != 1 || !strings.Contains(out.String(), "the source is stuck") {
			t.Errorf("got %+v and %v:\n%s", tally, err, &out)
		}
	})
}
