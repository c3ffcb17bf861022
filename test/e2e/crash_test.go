package e2e_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/store/state"
)

var crashSeed = flag.Uint64("crash-seed", 1, "seed of the moments at which TestCrashes kills the daemon")

func TestCrashes(t *testing.T) {
	s := startSite(t)
	t.Parallel()
	const (
		window      = 8 * time.Second
		longestLife = 1200 * time.Millisecond
		longestGap  = 600 * time.Millisecond
		kills       = 20
	)
	hook := startWebhook(t)
	draining, old, paused := s.pool(t, "draining", downWindow(window)), s.pool(t, "old", `alert_age = "1s"`), s.pool(t, "paused")
	// This one is scaled on nearly every poll, so that kills land among writes and saves.
	restless := s.pool(t, "restless", downWindow(0))
	var seen *witness
	draining.workers, seen = watched(t, draining.workers)
	d := start(t, `interval = "100ms"`+"\n"+draining.config()+old.config()+paused.config()+restless.config()+hook.config)

	command(t, d, "pause", "paused")
	paused.queue.add(50_000)
	draining.queue.add(50_000)
	old.queue.add(1)
	draining.reaches(draining.max)
	hook.gets(t, "old old_message firing")
	// Sending an alert and saving it cannot be one step. A kill between the two repeats it, which is better than losing it.
	eventually(t, func() error {
		if saved, err := state.Load(d.StateDir); err != nil || len(saved.Pools["old"].Alerts) == 0 || len(saved.Pools["old"].Undelivered) > 0 {
			return errors.Join(err, errors.New("the alert has not been saved"))
		}
		return nil
	})

	t.Logf("seed %d", *crashSeed)
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	upTo := func(longest time.Duration) <-chan time.Time {
		return time.After(time.Duration(random.Int64N(int64(longest))))
	}
	// ran is all the time for which the daemon has run since it last saw messages. Only that counts towards the window.
	var ran time.Duration
	began := draining.shows(d, "the backlog", hasBacklog).Time
	draining.queue.drain()
	for kill := 1; kill <= kills; kill++ {
		for over := upTo(longestLife); over != nil; {
			restless.queue.drain()
			restless.queue.add(1 + random.IntN(1000))
			select {
			case <-over:
				over = nil
			case <-time.After(50 * time.Millisecond):
			}
		}
		d.Kill()
		ran += time.Since(began)

		if saved, err := state.Load(d.StateDir); err != nil || saved.Pools["paused"].Override == nil {
			t.Fatalf("after kill %d the state has lost the pause: %v", kill, err)
		}
		if log := d.Log(); strings.Contains(log, "corrupt") || strings.Contains(log, "no saved state") || strings.Contains(log, "windows") {
			t.Fatalf("run %d did not start from the saved state", kill)
		}
		if draining.count() < draining.max && ran < window {
			t.Fatalf("shrank after running for %s of a window of %s", ran, window)
		}
		paused.has(paused.min)
		restless.count()
		<-upTo(longestGap)
		began = time.Now()
		d.Start(t)
	}

	restless.queue.add(50_000)
	restless.resumes(restless.max)
	draining.shrinksAfterWindow(began, window-ran)
	seen.sawWrites(t, draining.max, draining.min)
	paused.has(paused.min)
	old.holds(d, old.min, 2*time.Second) // long enough to find the message old again
	old.queue.drain()
	hook.gets(t, "old old_message firing", "old old_message resolved")
	restless.keepsSecrets(d)
}
