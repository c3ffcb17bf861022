package trace

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/scaler"
)

// recordRush writes the journal of a pool whose load and workers are known.
func recordRush(t *testing.T, visibility simulate.Visibility, edit func(time.Duration, *scaler.Observation)) (string, simulate.Scenario) {
	dir := t.TempDir()
	lines := journal.NewWriter(dir, 64<<20)
	visibility.Interval = 5 * time.Second
	s := simulate.Scenario{
		Load: simulate.Phases(
			simulate.Phase{For: 10 * time.Minute, PerSecond: 10}, simulate.Phase{For: 10 * time.Minute, PerSecond: 40}, simulate.Phase{For: 20 * time.Minute, PerSecond: 10}),
		WorkerModel: simulate.WorkerModel{Service: 3 * time.Second, Spread: 0.5, Concurrency: 6, Startup: 45 * time.Second, MessageCPU: 8},
		Visibility:  visibility,
		Watch: func(elapsed time.Duration, seen scaler.Observation, d scaler.Decision) {
			if edit != nil {
				edit(elapsed, &seen)
			}
			lines.Add(&seen, &d)
		},
	}
	if visibility.Prefetched {
		s.Prefetch = 12
	}
	if _, err := simulate.Run(t.Context(), s, scaler.Policy{Min: 1, Max: 40, BacklogPerWorker: 100, Concurrency: 6}); err != nil {
		t.Fatal(err)
	}
	if err := lines.Flush(); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, journal.FileName))
	if err != nil {
		t.Fatal(err)
	}
	return string(text), s
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want) {
		t.Errorf("%s = %g, want %g within %g%%", what, got, want, 100*share)
	}
}

func TestAJournalGivesBackTheLoadThatMadeIt(t *testing.T) {
	for name, c := range map[string]struct {
		visibility simulate.Visibility
		edit       func(time.Duration, *scaler.Observation)
		note       string
	}{
		"totals":      {note: "from enqueued_total"},
		"late totals": {visibility: simulate.Visibility{StatsDelay: 2 * time.Minute}, note: "from enqueued_total"},
		"completions": {edit: func(_ time.Duration, o *scaler.Observation) { o.Queue.EnqueuedTotal = nil }, note: "completed_total plus"},
		"counts":      {visibility: simulate.Visibility{NoTotals: true, NoAge: true}, note: "only as right as --service"},
		"prefetch":    {visibility: simulate.Visibility{Prefetched: true}, note: "from enqueued_total"},
		"a reset": {note: "from enqueued_total", edit: func(elapsed time.Duration, o *scaler.Observation) {
			if elapsed < 15*time.Minute {
				o.Queue.EnqueuedTotal = new(*o.Queue.EnqueuedTotal + 1e6)
			}
		}},
		"an outage": {note: "gaps of up to 3m", edit: func(elapsed time.Duration, o *scaler.Observation) {
			if elapsed > 25*time.Minute && elapsed < 28*time.Minute {
				o.Queue, o.QueueError = &scaler.Queue{EnqueuedTotal: new(int64(3))}, "one of two is down"
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			text, truth := recordRush(t, c.visibility, c.edit)
			got, err := Read(strings.NewReader(text), Options{Service: truth.Service})
			if err != nil {
				t.Fatal(err)
			}
			s := got.Scenario
			for _, at := range []time.Duration{10 * time.Minute, 20 * time.Minute, 40 * time.Minute} {
				near(t, "arrivals by "+at.String(), s.Load.Before(at), truth.Load.Before(at), 0.04)
			}
			if s.Visibility != truth.Visibility || s.Concurrency != truth.Concurrency || s.Prefetch != truth.Prefetch || s.Startup != truth.Startup || *s.InitialWorkers != 5 {
				t.Errorf("got %+v, %+v, %d workers", s.Visibility, s.WorkerModel, *s.InitialWorkers)
			}
			near(t, "CPU", s.MessageCPU, truth.MessageCPU, 0.04)
			if truth.NoTotals {
				truth.Service = 0
			}
			near(t, "service time", s.Service.Seconds(), truth.Service.Seconds(), 0.04)
			if notes := strings.Join(got.Notes, "\n"); !strings.Contains(notes, c.note) {
				t.Errorf("no %q in:\n%s", c.note, notes)
			}
		})
	}
}

func line(pool, clock, queue string) string {
	return `{"time":"2026-01-05T09:` + clock + `Z","pool":"` + pool + `","queue":{` + queue + `},"workers":{"desired":2,"ready":2}}` + "\n"
}

func TestTimesThatRepeatOrGoBackMakeNoBurst(t *testing.T) {
	// Ten messages arrive between any two lines, which were really written ten seconds apart.
	journalAt := func(firstTotal int, seconds ...int) (text string) {
		for i, s := range seconds {
			text += line("a", fmt.Sprintf("%02d:%02d", s/60, s%60), fmt.Sprintf(`"ready":0,"enqueued_total":%d`, firstTotal+10*i))
		}
		return text
	}
	older, newer := journalAt(0, 0, 10, 20), journalAt(30, 30, 40, 50)
	for name, c := range map[string]struct{ text, note string }{
		"newest file first": {newer + older, ""},
		"a file twice":      {older + older + newer, "Left out 3 readings"},
		"clock set back":    {journalAt(0, 0, 10, 20, 30, 5, 15, 25, 35, 45), "Left out 3 readings whose time repeats or goes back over time already read, the first at line 5"},
		"to the same times": {journalAt(0, 0, 10, 20, 30, 10, 20, 30, 40, 50), "Left out 3 readings"},
	} {
		got, err := Read(strings.NewReader(c.text), Options{})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		near(t, name, got.Scenario.Load.Before(45*time.Second), 45, 1e-9)
		if notes := strings.Join(got.Notes, "\n"); !strings.Contains(notes, c.note) || (c.note == "" && strings.Contains(notes, "Left out")) {
			t.Errorf("%s: want %q in:\n%s", name, c.note, notes)
		}
	}
}

func TestShortJournals(t *testing.T) {
	a := line("a", "00:00", `"ready":100`) + line("a", "00:10", `"ready":150`)
	b := line("b", "00:10", `"ready":0,"enqueued_total":9`) + line("b", "00:00", `"ready":0,"enqueued_total":2`)
	for name, c := range map[string]struct {
		text  string
		pools []string
		want  string
	}{
		// Two workers with three slots each finish 12 five-second messages in ten seconds.
		"depth alone":       {a, nil, "0-0:100 0-10:62"},
		"another pool name": {a, []string{"z"}, "0-0:100 0-10:62"},
		"second, unsorted":  {a + b, []string{"b", "z"}, "0-0:0 0-10:7"},
		"cut at both ends":  {`"ready":2}}` + "\n" + b + `{"time":"2026`, nil, "0-0:0 0-10:7"},
		"no pool chosen":    {a + b, nil, `holds several pools: choose one with --pool, such as "a, b"`},
		"both chosen":       {a + b, []string{"a", "b"}, "holds several pools"},
		"one reading":       {line("a", "00:00", `"ready":1`), nil, "has 1 whole reading"},
		"other JSON":        {`{"level":"info"}`, nil, `line 1: "time" is required`},
	} {
		if got := spans(t, c.text, Options{Pools: c.pools, Service: 5 * time.Second, Concurrency: 3}); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
