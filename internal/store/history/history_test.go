package history_test

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/history"
)

const day = 24 * time.Hour

var start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func open(t *testing.T, dir string, keep time.Duration) *history.Store {
	s := history.NewStore(dir, keep)
	t.Cleanup(s.Release)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(s *history.Store, pool string, at time.Duration, age float64) {
	f := figure.Empty(start.Add(at), 10*time.Second)
	f.CoveredSeconds, f.WorkerSeconds, f.AgeSeconds = 10, 30, age
	s.AddFigure(pool, &f)
}

// run gives pools a, ab and b a figure every 10 s, and an event and a save every half hour.
// Pool ab has a peak at 01:30:20, and 20 s unwatched at 02:10:00.
func run(t *testing.T, s *history.Store, length time.Duration) {
	t.Helper()
	for at := time.Duration(0); at < length; at += 10 * time.Second {
		add(s, "a", at, 1)
		add(s, "b", at, 1)
		switch at {
		case 90*time.Minute + 20*time.Second:
			add(s, "ab", at, 500)
		case 130 * time.Minute, 130*time.Minute + 10*time.Second:
		default:
			add(s, "ab", at, 2)
		}
		if at%(30*time.Minute) == 0 {
			for _, pool := range []string{"b", "ab", "", "a"} {
				s.AddEvent(api.Event{Time: start.Add(at), Pool: pool, Kind: map[bool]api.EventKind{true: api.EventStart, false: api.EventScaled}[pool == ""], From: new(1), To: new(2)})
			}
			must(t, s.WriteAll(start.Add(at), nil))
		}
	}
}

func covered(t *testing.T, s *history.Store, pool string, from, to, step time.Duration) (seconds float64) {
	t.Helper()
	figures, err := s.Figures(pool, start.Add(from), start.Add(to), step)
	must(t, err)
	for _, f := range figures {
		seconds += f.CoveredSeconds
	}
	return seconds
}

func TestEveryStepGivesTheSameSums(t *testing.T) {
	s := open(t, t.TempDir(), day)
	run(t, s, 6*time.Hour) // Some is folded, some is recent, and some is still in memory.
	for _, step := range []time.Duration{0, time.Minute, 7 * time.Minute, time.Hour, 2 * time.Hour} {
		if got := covered(t, s, "ab", 25*time.Minute, 350*time.Minute, step); got != 325*60-20 {
			t.Errorf("step %s: %v s", step, got)
		}
		if got := covered(t, s, "ab", 25*time.Minute, 3*time.Hour, step); got != 155*60-20 {
			t.Errorf("step %s, to a whole hour: %v s", step, got)
		}
	}
	figures, _ := s.Figures("a", start, start.Add(day), 0)
	if first, last := figures[0], figures[len(figures)-361]; first.Length != time.Minute || last.Length != 10*time.Second {
		t.Errorf("old figures are %s long, and those an hour ago %s", first.Length, last.Length)
	}
}

func TestPeaksAndGapsSurviveAtAnyRange(t *testing.T) {
	s := open(t, t.TempDir(), 35*day)
	run(t, s, 30*time.Hour)
	for _, length := range []time.Duration{3 * time.Hour, day, 400 * day} {
		got, err := s.History("ab", api.Range{Since: start, Until: start.Add(length)}, 10*time.Second)
		must(t, err)
		peak := slices.MaxFunc(got.Points, func(a, b api.Point) int { return int(*a.OldestAgeSeconds - *b.OldestAgeSeconds) })
		gaps := slices.DeleteFunc(slices.Clone(got.Points), func(p api.Point) bool { return !p.Gap })
		if len(got.Points) > api.MaxPoints || *peak.OldestAgeSeconds != 500 || len(gaps) != 1 || len(got.Changes) != min(60, int(2*length.Hours())+1) {
			t.Errorf("%s: %d points, peak %v, %d gaps, %d changes", length, len(got.Points), *peak.OldestAgeSeconds, len(gaps), len(got.Changes))
		}
	}
}

func TestEvents(t *testing.T) {
	s := open(t, t.TempDir(), day)
	run(t, s, 4*time.Hour)
	s.AddEvent(api.Event{Time: start.Add(4 * time.Hour), Pool: "ab"})
	for pool, want := range map[string]int{"": 4*7 + 1, "ab": 2*7 + 1, "a": 2 * 7, "gone": 7} {
		events, err := s.Events(strings.Fields(pool), start.Add(time.Minute), start.Add(day), 100)
		if err != nil || len(events) != want || !slices.IsSortedFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) }) {
			t.Errorf("pool %q: %d events, want %d in order: %v", pool, len(events), want, err)
		}
	}
	if _, err := s.Events(nil, start, start.Add(day), 10); !errors.Is(err, api.ErrTooMany) {
		t.Errorf("got %v", err)
	}
}

func TestExpiry(t *testing.T) {
	s := open(t, t.TempDir(), 5*time.Hour)
	run(t, s, 12*time.Hour)
	events, _ := s.Events([]string{"a"}, start, start.Add(day), 100)
	if got := covered(t, s, "a", 0, day, time.Hour); got != 6*3600 || !events[0].Time.Equal(start.Add(6*time.Hour)) {
		t.Errorf("%v s kept, and events from %s", got, events[0].Time)
	}
	must(t, s.WriteAll(start.AddDate(10, 0, 0), nil))
	if got := covered(t, s, "a", 0, day, time.Hour); got != 5*3600 {
		t.Errorf("a wrong clock left %v s", got)
	}
}

func TestClockSetBackLosesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, day)
	run(t, s, 4*time.Hour)
	run(t, s, 4*time.Hour)
	events, _ := s.Events([]string{"a"}, start, start.Add(day), 100)
	db, err := bbolt.Open(filepath.Join(dir, history.FileName), 0o600, &bbolt.Options{ReadOnly: true})
	must(t, err)
	must(t, errors.Join(db.View(func(tx *bbolt.Tx) (err error) {
		for problem := range tx.Check() {
			err = errors.Join(err, problem)
		}
		return err
	}), db.Close()))
	if got := covered(t, s, "a", 0, day, time.Hour); got != 8*3600 || len(events) != 32 {
		t.Errorf("%v s and %d events", got, len(events))
	}
}

func states(pairs ...string) history.States {
	all := map[string][]byte{}
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = []byte(pair[1])
	}
	return maps.All(all)
}

func TestTheLastStateWins(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	has := func(want string) {
		t.Helper()
		if got, err := s.States(); err != nil || string(got["a"])+string(got["b"]) != want {
			t.Fatalf("%q, %v", got, err)
		}
	}
	has("")
	must(t, s.WriteAll(start, states("a", "1", "b", "2")))
	must(t, s.WriteUrgent(states("a", "3")))
	must(t, s.WriteUrgent(states("a", "4")))
	must(t, s.WriteAll(start, nil))
	has("42")
	must(t, s.WriteAll(start, states("a", "5")))
	has("5")
}

func TestWhileLockedTheLastHourWaitsInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		other, err := bbolt.Open(filepath.Join(dir, history.FileName), 0o600, nil)
		must(t, err)
		s := open(t, dir, day)
		s.AddEvent(api.Event{Time: start})
		for at := time.Duration(0); at < 2*time.Hour; at += 10 * time.Second {
			add(s, "a", at, 1)
		}
		if err := s.WriteAll(start, nil); err == nil || !strings.Contains(err.Error(), "locked by another process") {
			t.Fatalf("got %v", err)
		}
		s.Trim(start.Add(2*time.Hour + time.Second))
		must(t, other.Close())
		must(t, s.WriteAll(start, nil))

		s = open(t, dir, day)
		if events, _ := s.Events(nil, start, start, 1); len(events) != 1 || covered(t, s, "a", 0, day, 0) != 3600 {
			t.Errorf("%d events and %v s", len(events), covered(t, s, "a", 0, day, 0))
		}
	})
}

// However the file is damaged, no call panics or hangs, no wrong figure comes back, and writing works again.
func TestDamage(t *testing.T) {
	whole := t.TempDir()
	run(t, open(t, whole, day), 5*time.Hour)
	good, err := os.ReadFile(filepath.Join(whole, history.FileName))
	must(t, err)
	const page = 2048
	used := len(bytes.TrimRight(good, "\x00"))
	random := rand.NewChaCha8([32]byte{})
	damaged := [][]byte{good[:100], good[:2*page], good[:used/2], []byte("not a database")}
	for at := 0; at < used; at += page {
		zeroed, scrambled, flipped := bytes.Clone(good), bytes.Clone(good), bytes.Clone(good)
		clear(zeroed[at : at+page])
		_, _ = random.Read(scrambled[at : at+page])
		flipped[at+page/4] ^= 0x10
		damaged = append(damaged, zeroed, scrambled, flipped)
	}
	var setAside int
	for i, content := range damaged {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, history.FileName), content, 0o600))
		s := open(t, dir, day)
		_, _ = s.States()
		_, _ = s.Events(nil, start, start.Add(day), math.MaxInt)
		figures, _ := s.Figures("a", start, start.Add(day), time.Minute)
		if slices.ContainsFunc(figures, func(f figure.Figure) bool { return f.AgeSeconds != 1 || f.CoveredSeconds > 60 }) {
			t.Errorf("case %d: a wrong figure was read", i)
		}
		s.AddEvent(api.Event{Time: start.Add(9 * time.Hour)})
		for range 4 {
			if err := s.WriteAll(start.Add(9*time.Hour), states("a", "1")); errors.Is(err, history.ErrSetAside) {
				setAside++
			} else if err != nil {
				t.Errorf("case %d: %v", i, err)
			}
		}
		if got, err := s.States(); err != nil || string(got["a"]) != "1" {
			t.Errorf("case %d: states %q, %v", i, got, err)
		}
	}
	if setAside < 4 {
		t.Errorf("only %d of %d were set aside", setAside, len(damaged))
	}
}

// A limit on the size of files fails the same writes that a full disk would.
func TestFullDiskLosesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, day)
	run(t, s, time.Hour)
	s.AddEvent(api.Event{Time: start.Add(time.Hour), Pool: "a"})

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: limit.Max}))
	err := s.WriteAll(start.Add(time.Hour), nil)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if err == nil || errors.Is(err, history.ErrSetAside) || covered(t, s, "a", 0, day, 0) != 3600 {
		t.Fatalf("error %v, with %v s to be read", err, covered(t, s, "a", 0, day, 0))
	}

	must(t, s.WriteAll(start.Add(time.Hour), nil))
	s = open(t, dir, day)
	if events, _ := s.Events([]string{"a"}, start, start.Add(day), 100); len(events) != 5 || covered(t, s, "a", 0, day, 0) != 3600 {
		t.Errorf("%d events and %v s", len(events), covered(t, s, "a", 0, day, 0))
	}
}

func TestForecastsAreReplacedOneByOne(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	must(t, s.WriteForecasts(states("a", "1", "b", "2", "c", "3"), nil))
	must(t, s.WriteAll(start, states("a", "recent")))
	must(t, s.WriteForecasts(states("b", "4"), []string{"c", "never stored"}))
	got := ""
	must(t, s.Forecasts(func(pool string, record []byte) { got += pool + string(record) }))
	if got != "a1b4" {
		t.Error(got)
	}
}
