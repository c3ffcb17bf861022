package busyprobe_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
)

func TestWhenAWaitStartsAgain(t *testing.T) {
	const maxGap = 5 * time.Minute
	start := time.Unix(1_000_000, 0)
	for name, c := range map[string]struct {
		between    func(*busyprobe.Wait)
		next, want time.Duration
	}{
		"not at the longest gap":      {func(*busyprobe.Wait) {}, maxGap, maxGap},
		"after a longer gap":          {func(*busyprobe.Wait) {}, maxGap + time.Second, 0},
		"after it has ended":          {(*busyprobe.Wait).End, time.Second, 0},
		"not with a long interval":    {func(w *busyprobe.Wait) { w.NoteRead(start.Add(maxGap)) }, maxGap, maxGap},
		"not after a minute of reads": {func(w *busyprobe.Wait) { w.NoteRead(start) }, time.Minute, time.Minute},
		"after longer with only reads": {func(w *busyprobe.Wait) {
			w.NoteRead(start)
			w.NoteRead(start.Add(time.Minute))
		}, time.Minute + time.Second, 0},
	} {
		var wait busyprobe.Wait
		first := wait.Attempt(start, maxGap)
		c.between(&wait)
		if second := wait.Attempt(start.Add(c.next), maxGap); first != 0 || second != c.want {
			t.Errorf("%s: waited %s and then %s, want 0s and then %s", name, first, second, c.want)
		}
	}
}
