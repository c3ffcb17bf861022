package view_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

var now = webtest.Now

func quiet(name string, edit func(*api.Pool)) *api.Pool {
	pool := webtest.Quiet(name)
	edit(pool)
	return pool
}

func aged(seconds float64) func(*api.Pool) {
	return func(p *api.Pool) { p.Queue.OldestAgeSeconds, p.Settings.TargetAgeSeconds = &seconds, 100 }
}

func unpolled(p *api.Pool) {
	*p = api.Pool{Observation: scaler.Observation{Pool: p.Pool}, Settings: p.Settings}
}

func TestSummary(t *testing.T) {
	// Each row is: state and tags | waiting | oldest | workers | trend | drain.
	for want, edit := range map[string]func(*api.Pool){
		"ok|12|3s|2/2|steady|-":    func(*api.Pool) {},
		"not polled|?|?|?|?|?":     unpolled,
		"age unknown|12|?|2/2|?|?": func(p *api.Pool) { p.Queue.OldestAgeSeconds, p.TrendPerSecond = nil, nil },
		"ok|0|-|2/2|steady|-":      func(p *api.Pool) { p.Queue, p.TrendPerSecond = &scaler.Queue{}, new(-5.0) },
		"ok|12|~3s|2/2|steady|-":   func(p *api.Pool) { p.Queue.OldestAgeEstimated = true },
		"ok|12|3s|2/2|-6/min|2m":   func(p *api.Pool) { p.TrendPerSecond, p.DrainSeconds = new(-0.1), new(120.0) },
		"ok|12|3s|2/2|+1,250/s|-":  func(p *api.Pool) { p.TrendPerSecond = new(1250.2) },

		"blind|?|?|2/2|?|?":                    func(p *api.Pool) { p.Queue, p.QueueError = nil, "refused" },
		"blind|0+|?|2/2|?|?":                   func(p *api.Pool) { p.Queue, p.QueueError = &scaler.Queue{}, "one of two refused" },
		"stale|12|4s|2/2|steady|-":             func(p *api.Pool) { p.Queue.OldestAgeSeconds, p.Queue.StatsLagSeconds = new(4.0), 7200 },
		"old message,at max,blind|?|?|2/2|?|?": func(p *api.Pool) { p.Alerts, p.Queue, p.QueueError = webtest.Incident().Alerts, nil, "refused" },
		"blind|12+|3s+|2/2|?|?":                func(p *api.Pool) { p.QueueError = "one of two refused" },
		"blind|12|3s|?|steady|-":               func(p *api.Pool) { p.Workers, p.WorkersError = nil, "refused" },
		"blocked|12|3s|2/2 → 5|steady|-":       func(p *api.Pool) { p.Blocked, p.Decision.Replicas = "forbidden", new(5) },
		"late|12|1m41s|2/2|steady|-":           aged(101),
		"ok|12|1m40s|2/2|steady|-":             aged(100),
		"stale|12|3s|2/2|steady|-":             func(p *api.Pool) { p.Time = now.Add(-time.Minute) },
		"pinned|12|3s|2/2|steady|-":            func(p *api.Pool) { p.Override = &scaler.Override{Pin: new(2)} },
		"ok,dry run|12|3s|2/2|steady|-":        func(p *api.Pool) { p.Settings.DryRun, p.Override = true, &scaler.Override{Until: now} },
		"old message,at max,paused|12|3s|2/2|steady|-": func(p *api.Pool) {
			p.Alerts, p.Override = webtest.Incident().Alerts, &scaler.Override{}
		},
	} {
		s := view.Summarize(quiet("mail", edit), now)
		for _, tag := range s.Tags {
			s.State += "," + tag.State
		}
		if got := strings.Join([]string{s.State, s.Waiting, s.OldestAge, s.Workers, s.Trend, s.Drain}, "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestReasonGivesEachCauseOnce(t *testing.T) {
	for want, edit := range map[string]func(*api.Pool){
		"holding: refused": func(p *api.Pool) { p.QueueError = "refused" },
		"holding: forbidden; the queue cannot be read either: refused": func(p *api.Pool) { p.WorkersError, p.QueueError = "forbidden", "refused" },
		"cannot scale: forbidden; holding":                             func(p *api.Pool) { p.Blocked = "forbidden" },
		"last polled 2m ago; holding":                                  func(p *api.Pool) { p.Time = now.Add(-2 * time.Minute) },
	} {
		pool := quiet("mail", func(p *api.Pool) { p.Decision.Reason = "holding" })
		edit(pool)
		if got := view.Summarize(pool, now).Reason; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAgeInDoubtIsNeverFine(t *testing.T) {
	for name, doubt := range map[string]func(*api.Pool){
		"one source is down": func(p *api.Pool) { p.QueueError = "refused" },
		"the source lags":    func(p *api.Pool) { p.Queue.StatsLagSeconds = 7200 },
		"the poll is old":    func(p *api.Pool) { p.Time = now.Add(-2 * time.Hour) },
	} {
		pool := quiet("mail", doubt)
		if summary := view.Summarize(pool, now); summary.AgeTone != view.Plain || summary.Tone != view.Warning {
			t.Errorf("%s: %+v", name, summary)
		}
		if text := (view.Terminal{}).Explain(pool, nil, now); !strings.Contains(text, "at least") && !strings.Contains(text, "stale") {
			t.Errorf("%s:\n%s", name, text)
		}
		if aged(150)(pool); view.Summarize(pool, now).AgeTone != view.Warning {
			t.Errorf("%s: an age over the target is not shown as late", name)
		}
	}
}

func TestOnlyAPoolInTroubleShowsItsDiagnosis(t *testing.T) {
	pool := quiet("mail", func(p *api.Pool) { p.Decision.Diagnosis = webtest.Incident().Decision.Diagnosis })
	expectText(t, view.Summarize(pool, now).Reason, pool.Decision.Reason)
	aged(150)(pool)
	expectText(t, view.Summarize(pool, now).Reason, pool.Decision.Diagnosis.Message)
	pool.Decision.Diagnosis.Constraint = scaler.ConstraintUnknown
	expectText(t, view.Summarize(pool, now).Reason, pool.Decision.Reason)
}

func TestAPinOutsideTheBoundsReadsAsTheCountInForce(t *testing.T) {
	for pin, want := range map[int]string{
		20: "pinned at 10 workers until resumed, as max is now below the pin",
		10: "pinned at 10 workers until resumed",
		0:  "pinned at 1 worker until resumed, as min is now above the pin",
	} {
		pool := quiet("mail", func(p *api.Pool) { p.Override = &scaler.Override{Pin: &pin} })
		expectText(t, view.ExplanationOf(pool, nil, now).Override, want)
	}
}

func TestWorstFirst(t *testing.T) {
	pools := []*api.Pool{
		quiet("a-fine", aged(1)),
		quiet("b-fine-and-a-little-older", aged(20)),
		quiet("c-near-target", aged(90)),
		quiet("d-unpolled", unpolled),
		quiet("e-paused", func(p *api.Pool) { p.Override = &scaler.Override{} }),
		quiet("f-late", aged(150)),
		quiet("g-later", aged(500)),
		quiet("h-unreadable", func(p *api.Pool) { p.Queue, p.QueueError = nil, "refused" }),
		webtest.Incident(),
	}
	var initials string
	for _, pool := range view.WorstFirst(pools, now) {
		initials += pool.Pool[:1]
	}
	if initials != "ihgfedcab" || pools[0].Pool != "a-fine" {
		t.Errorf("order is %s, and the input now starts with %s", initials, pools[0].Pool)
	}
}

func TestAgeAgainstItsGoal(t *testing.T) {
	for want, edit := range map[string]func(*api.Pool){
		"within the 15m alert age":          func(*api.Pool) {},
		"within the 1m40s target":           aged(100),
		"over the 1m40s target":             aged(199),
		"2× the 1m40s target":               aged(299),
		"a source is missing, alert at 15m": func(p *api.Pool) { p.QueueError = "refused" },
		"as of 2h ago, alert at 15m":        func(p *api.Pool) { p.Queue.StatsLagSeconds = 7200 },
		"alert at 15m":                      unpolled,
	} {
		if got := view.FiguresOf(quiet("mail", edit), now).Age.Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExplainListsWarnings(t *testing.T) {
	pool := quiet("mail", func(p *api.Pool) { p.Warnings = []string{"kafka orders: no commit: check\x1b the group"} })
	if text := (view.Terminal{}).Explain(pool, nil, now); !strings.Contains(text, "Warnings\n  kafka orders  no commit: check") || strings.Contains(text, "\x1b") {
		t.Errorf("got:\n%s", text)
	}
	pool.Blocked, pool.Warnings = "wanted 2: no room", []string{"nomad mail: no room"}
	if text := (view.Terminal{}).Explain(pool, nil, now); strings.Count(text, "no room") != 1 {
		t.Errorf("got:\n%s", text)
	}
}

func TestVerdict(t *testing.T) {
	for want, edit := range map[string]func(*api.Pool){
		"Hold at 2 workers":                                func(*api.Pool) {},
		"No decision yet":                                  unpolled,
		"No decision":                                      func(p *api.Pool) { p.Workers, p.Decision.Replicas = nil, nil },
		"Scale down from 2 to 1 worker":                    func(p *api.Pool) { p.Decision.Replicas = new(1) },
		"Scale up from 2 to 3 workers (blocked)":           func(p *api.Pool) { p.Decision.Replicas, p.Blocked = new(3), "forbidden" },
		"Scale up from 2 to 3 workers (dry run: not done)": func(p *api.Pool) { p.Decision.Replicas, p.Settings.DryRun = new(3), true },
	} {
		if got := view.ExplanationOf(quiet("mail", edit), nil, now).Verdict; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	document := "[\r\n\t\"a\u009b2J\x7f\u202eé\\u001b\"]"
	text, err := view.JSON([]byte(document))
	if want := `["a\u009b2J\u007f\u202eé\u001b"]` + "\n"; err != nil || text != want {
		t.Fatalf("got %q, %v", text, err)
	}
	var before, after []string
	_, _ = json.Unmarshal([]byte(document), &before), json.Unmarshal([]byte(text), &after)
	if diff := cmp.Diff(before, after); diff != "" || len(after) != 1 {
		t.Errorf("%q: %s", after, diff)
	}
}
