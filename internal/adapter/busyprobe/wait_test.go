package busyprobe_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
)

func TestHowLongAWaitHasLasted(t *testing.T) {
	// A poll comes some time after the one before, reads the target, and may attempt to scale down.
	type poll struct {
		after    time.Duration
		attempts bool
	}
	const minute, hour = time.Minute, time.Hour
	for name, c := range map[string]struct {
		polls []poll
		want  time.Duration
	}{
		"a short interval":              {[]poll{{0, true}, {minute, true}, {5 * minute, true}}, 6 * minute},
		"an interval of 6 minutes":      {[]poll{{0, false}, {6 * minute, true}, {6 * minute, true}, {6 * minute, true}}, 12 * minute},
		"an interval of 2 hours":        {[]poll{{0, false}, {2 * hour, true}, {2 * hour, true}}, 2 * hour},
		"a long interval not yet known": {[]poll{{0, true}, {hour, true}, {hour, true}}, hour},
		"a time on standby":             {[]poll{{0, true}, {minute, true}, {6 * minute, true}}, 0},
		"a second time on standby":      {[]poll{{0, true}, {hour, true}, {minute, true}, {hour, true}}, 0},
		"standby with a long interval":  {[]poll{{0, false}, {hour, true}, {hour, true}, {3 * hour, true}}, 0},
		"a minute with only reads":      {[]poll{{0, true}, {minute, false}, {minute, true}}, 2 * minute},
		"longer with only reads":        {[]poll{{0, true}, {minute, false}, {minute, false}, {minute, true}}, 0},
	} {
		var (
			wait   busyprobe.Wait
			waited time.Duration
		)
		now := time.Unix(1_000_000, 0)
		for _, poll := range c.polls {
			now = now.Add(poll.after)
			if wait.NoteRead(now); poll.attempts {
				waited = wait.Attempt(now)
			}
		}
		if waited != c.want {
			t.Errorf("%s: waited %s, want %s", name, waited, c.want)
		}
		if wait.End(); wait.Attempt(now) != 0 {
			t.Errorf("%s: the wait outlasted its end", name)
		}
	}
}
