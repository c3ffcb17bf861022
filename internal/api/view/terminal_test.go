package view_test

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("got:\n%s\n%s", got, diff)
	}
}

func TestStatus(t *testing.T) {
	pools := []*api.Pool{webtest.Quiet("メール"), webtest.Incident()}
	expectText(t, view.Terminal{}.Status(pools, now), `
POOL    STATE                WAITING  OLDEST   WORKERS   TREND  DRAIN  REASON
ingest  old message, at max   50,000    1h2m  4/4 → 30   +12/s      -  all 64 slots are full while CPU is 11%
メール  ok                        12      3s       2/2  steady      -  2 in flight keep 2 workers busy
`)
	expectText(t, view.Terminal{Width: 80}.Status(pools, now), `
POOL    STATE                WAITING  OLDEST   WORKERS   TREND  DRAIN
ingest  old message, at max   50,000    1h2m  4/4 → 30   +12/s      -
  all 64 slots are full while CPU is 11%
メール  ok                        12      3s       2/2  steady      -
  2 in flight keep 2 workers busy
`)
}

func TestStatusFitsTheScreen(t *testing.T) {
	for _, total := range []int{1, 2, 5, 11, 12, 23, 24, 25, 1000} {
		pools := append(webtest.Many(total-1), webtest.Incident())
		for _, screen := range []view.Terminal{{Width: 40, Height: 2}, {Width: 40, Height: 9}, {Width: 80, Height: 24}, {Width: 140, Height: 24}} {
			text := screen.Status(pools, now)
			if strings.Count(text, "\n") > screen.Height {
				t.Errorf("%d pools overflow %+v:\n%s", total, screen, text)
			}
			for line := range strings.Lines(text) {
				if utf8.RuneCountInString(line)-1 > screen.Width {
					t.Errorf("too wide for %+v: %q", screen, line)
				}
			}
			shown := strings.Count(text, "pool-") + strings.Count(text, "ingest")
			if strings.HasSuffix(text, " more\n") != (shown < total) {
				t.Errorf("%d of %d pools on %+v:\n%s", shown, total, screen, text)
			}
		}
	}
}

func TestNoticeKeepsItsLinesUnlessTheScreenIsFixed(t *testing.T) {
	notices := []view.Notice{{Title: "Refused", Text: "2 mistakes:\n  min is wrong\n  max is wrong"}}
	expectText(t, view.Terminal{}.Notices(notices), "Refused: 2 mistakes:\n  min is wrong\n  max is wrong\n")
	expectText(t, view.Terminal{Width: 30, Height: 9}.Notices(notices), "Refused: 2 mistakes:   min is…\n")
}

func TestExplain(t *testing.T) {
	var text strings.Builder
	text.WriteString(view.Terminal{}.Explain(webtest.Incident(), webtest.IncidentHistory().Changes, now.In(time.FixedZone("CET", 3600))))
	expectText(t, text.String(), `
ingest: Scale up from 4 to 30 workers
  50,000 waiting is 12,500 per worker (target 30): wants 1,667, limited to max 30

Problems
  old message  for 52m  the oldest message has waited 1h2m
  at max        for 3m  wants 1,667 workers, and max is 30

Diagnosis
  short of concurrency  all 64 slots are full while CPU is 11%

Queue (sqs documents, read 2s ago)
  waiting     50,000  growing 12/s
  oldest age    1h2m  target 5m, as of 1m2s ago
  in flight       64
Workers (nomad ingest/worker, read 9s ago)
  asked for        4  min 4, max 30
  ready            4
  CPU            11%  target 70%, mean from 32s ago

Proposals (the highest wins)
  backlog (wins)  1,667  50,000 waiting is 12,500 per worker (target 30)
  busy                4  64 in flight at 16 each
  cpu                 1  CPU is 11% (target 70%)

Limits, in order
  rate  1,667 → 104  at most 100 more a minute (until 10:00:45)
  max      104 → 30  max is 30

Learnt
  arrivals      20/s
  completions    8/s
  service time    8s  for one message
  concurrency     16  at once, per worker

Recent changes
  09:50:00  10m ago  12 → 4 (outside)  something else set the count
  09:15:00  45m ago            4 → 12  360 waiting is 90 per worker (target 30)
`)
}

func FuzzNoControlCharacterReachesTheTerminal(f *testing.F) {
	f.Add("\x1b[2J\x1b]0;title\a\r\n\b\x7f\u009b31m\x9b\u202e\u2028")
	f.Add("")
	ownColors := regexp.MustCompile("\x1b\\[[0-9;]+m")
	f.Fuzz(func(t *testing.T, hostile string) {
		pool := webtest.Everywhere(hostile)
		pools := []*api.Pool{pool}
		daemon := api.Daemon{Role: api.RoleStandby, LeaseHolder: hostile, LeaseError: hostile, ReloadError: hostile, StateError: hostile}
		render := func(terminal view.Terminal) string {
			return terminal.Status(pools, now) + terminal.Notices(view.Notices(daemon, pools)) +
				terminal.Explain(pool, []api.Change{{Time: now, Reason: hostile}}, now) + view.Confirmation(hostile, nil, now)
		}
		for _, terminal := range []view.Terminal{{}, {Width: 60}, {Width: 1, Height: 3}} {
			plain := render(terminal)
			if !utf8.ValidString(plain) || strings.ContainsFunc(plain, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl) }) {
				t.Fatalf("%+v wrote %q", terminal, plain)
			}
			terminal.Color = true
			colored := render(terminal)
			if colored == plain || strings.Contains(ownColors.ReplaceAllString(colored, ""), "\x1b") {
				t.Fatalf("%+v wrote %q", terminal, colored)
			}
		}
		if lines := strings.Count(view.Terminal{}.Status(pools, now), "\n"); lines != 2 {
			t.Errorf("one pool took %d lines with its header", lines)
		}
	})
}
