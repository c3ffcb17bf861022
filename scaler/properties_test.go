package scaler_test

import (
	"flag"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/qscaled/qscaled/scaler"
)

func drawPolicy(t *rapid.T) scaler.Policy {
	p := scaler.Policy{Min: rapid.IntRange(0, 5).Draw(t, "min")}
	p.Max = rapid.IntRange(max(1, p.Min), 60).Draw(t, "max")
	p.TargetAge = rapid.SampledFrom([]time.Duration{0, 0, 10 * time.Second, 5 * time.Minute}).Draw(t, "target_age")
	if p.TargetAge == 0 || rapid.Bool().Draw(t, "both") {
		p.BacklogPerWorker = rapid.SampledFrom([]float64{0.1, 0.7, 1, 30, 2500}).Draw(t, "backlog_per_worker")
	}
	p.CPUPercent = rapid.SampledFrom([]float64{0, 0, 70}).Draw(t, "cpu_percent")
	p.Concurrency = rapid.SampledFrom([]int{0, 1, 16}).Draw(t, "concurrency")
	p.Tolerance = rapid.Ptr(rapid.SampledFrom([]float64{0, 0.1, 0.5}), true).Draw(t, "tolerance")
	windows := rapid.SampledFrom([]time.Duration{0, 20 * time.Second, 5 * time.Minute})
	p.ScaleDownWindow = rapid.Ptr(windows, true).Draw(t, "scale_down_window")
	p.ScaleUpWindow = windows.Draw(t, "scale_up_window")
	rates := rapid.SampledFrom([]scaler.Rate{{}, {}, {Workers: 2}, {Percent: 50}})
	p.MaxUpPerMinute, p.MaxDownPerMinute = rates.Draw(t, "up"), rates.Draw(t, "down")
	p.Fallback = rapid.IntRange(0, p.Max).Draw(t, "fallback")
	return p
}

var drawCount = rapid.OneOf(rapid.Int64Range(0, 3), rapid.Int64Range(0, 500), rapid.Int64Min(0))

func drawObservation(t *rapid.T, at time.Time, lastDecided int) scaler.Observation {
	seen := scaler.Observation{Time: at, Workers: &scaler.Workers{Desired: lastDecided}}
	sometimes := func(label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 7 }
	if sometimes("moved by others") {
		seen.Workers.Desired = rapid.IntRange(0, 80).Draw(t, "desired")
	}
	if seen.Workers.Ready = seen.Workers.Desired; sometimes("starting") {
		seen.Workers.Ready = rapid.IntRange(0, seen.Workers.Desired).Draw(t, "ready")
	}
	if !sometimes("no cpu") {
		seen.Workers.CPUPercent = new(rapid.Float64Range(0, 300).Draw(t, "cpu"))
	}
	if sometimes("failed") {
		seen.QueueError = "failed"
	}
	if seen.QueueError == "" || sometimes("partly") {
		seen.Queue = &scaler.Queue{
			Ready:            drawCount.Draw(t, "waiting"),
			InFlight:         rapid.Ptr(drawCount, true).Draw(t, "in flight"),
			EnqueuedTotal:    rapid.Ptr(drawCount, true).Draw(t, "enqueued"),
			CompletedTotal:   rapid.Ptr(drawCount, true).Draw(t, "completed"),
			OldestAgeSeconds: rapid.Ptr(rapid.Float64Range(0, 4000), true).Draw(t, "age"),
			Paused:           sometimes("paused"),
		}
	}
	seen.Resumed = sometimes("resumed")
	return seen
}

// forEveryDecision checks a property on random histories. twin returns a copy of the Scaler as it was before the decision.
func forEveryDecision(t *testing.T, property func(t *rapid.T, p scaler.Policy, seen scaler.Observation, d scaler.Decision, twin func() *scaler.Scaler)) {
	// A fixed seed makes a failure repeatable. Pass -rapid.seed to explore further.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		policy := drawPolicy(t)
		fromSaved := func(saved []byte) *scaler.Scaler {
			s, err := scaler.New(policy)
			if err == nil {
				err = s.Restore(saved)
			}
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		s, now, decided := fromSaved([]byte("{}")), dawn, policy.Min
		for range rapid.IntRange(1, 80).Draw(t, "polls") {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, 2 * time.Second, 5 * time.Second, time.Minute}).Draw(t, "gap"))
			seen := drawObservation(t, now, decided)
			saved, err := s.Save()
			if err != nil {
				t.Fatal(err)
			}
			d := s.Decide(seen)
			decided = *d.Replicas
			property(t, policy, seen, d, func() *scaler.Scaler { return fromSaved(saved) })
		}
	})
}

func TestAlwaysWithinBoundsAndWithAReason(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, p scaler.Policy, _ scaler.Observation, d scaler.Decision, _ func() *scaler.Scaler) {
		if *d.Replicas < p.Min || *d.Replicas > p.Max || d.Reason == "" {
			t.Fatalf("decided %d: %q", *d.Replicas, d.Reason)
		}
	})
}

func TestNeverDownWhileBlindExceptToMax(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, p scaler.Policy, seen scaler.Observation, d scaler.Decision, _ func() *scaler.Scaler) {
		blind := seen.QueueError != "" || p.CPUPercent > 0 && seen.Workers.Ready > 0 && seen.Workers.CPUPercent == nil
		if blind && *d.Replicas < min(seen.Workers.Desired, p.Max) {
			t.Fatalf("from %d to %d: %s", seen.Workers.Desired, *d.Replicas, d.Reason)
		}
	})
}

func TestNeverZeroWithWorkInFlight(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, p scaler.Policy, seen scaler.Observation, d scaler.Decision, _ func() *scaler.Scaler) {
		inFlight := seen.Queue != nil && seen.Queue.InFlight != nil && *seen.Queue.InFlight > 0
		// A pool already at zero has no worker to lose, and rises as fast as its own settings let it.
		slowToRise := seen.Workers.Desired == 0 && (p.ScaleUpWindow > 0 || p.MaxUpPerMinute != scaler.Rate{})
		if inFlight && !slowToRise && *d.Replicas == 0 {
			t.Fatal(d.Reason)
		}
	})
}

func TestMoreBacklogNeverMeansFewerWorkers(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, _ scaler.Policy, seen scaler.Observation, d scaler.Decision, twin func() *scaler.Scaler) {
		if seen.Queue == nil {
			return
		}
		deeper := *seen.Queue
		deeper.Ready = max(deeper.Ready, deeper.Ready+drawCount.Draw(t, "more"))
		seen.Queue = &deeper
		if other := twin().Decide(seen); *other.Replicas < *d.Replicas {
			t.Fatalf("%d (%s), but with more waiting %d (%s)", *d.Replicas, d.Reason, *other.Replicas, other.Reason)
		}
	})
}

func TestSavedHistoryDecidesAlike(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, _ scaler.Policy, seen scaler.Observation, d scaler.Decision, twin func() *scaler.Scaler) {
		if diff := cmp.Diff(d, twin().Decide(seen)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestDecidingOnACloneLeavesTheOriginalAlone(t *testing.T) {
	forEveryDecision(t, func(t *rapid.T, _ scaler.Policy, seen scaler.Observation, d scaler.Decision, twin func() *scaler.Scaler) {
		original := twin()
		before, _ := original.Save()
		if diff := cmp.Diff(d, original.Clone().Decide(seen)); diff != "" {
			t.Fatal(diff)
		}
		if after, _ := original.Save(); string(after) != string(before) {
			t.Fatalf("the history changed:\n%s\n%s", before, after)
		}
	})
}
