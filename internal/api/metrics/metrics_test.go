package metrics

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
	"github.com/qscaled/qscaled/scaler"
)

// fullPool has a value for every metric.
func fullPool() *api.Pool {
	return &api.Pool{
		Observation: scaler.Observation{
			Time: time.Unix(1000, 5e8), Pool: "p",
			Queue:    &scaler.Queue{Ready: 50_000, InFlight: new(int64(64)), Delayed: new(int64(7)), OldestAgeSeconds: new(3700.0)},
			Workers:  &scaler.Workers{Desired: 5, Ready: 4, CPUPercent: new(11.0)},
			Override: &scaler.Override{Pin: new(20)},
		},
		Decision: &scaler.Decision{Replicas: new(20), Forecast: &scaler.Forecast{Workers: 12, ExpectedPerSecond: new(2.5)}},
		Alerts:   []api.Alert{{Name: api.AlertOldMessage}},
		Settings: api.Settings{Min: 3, Max: 30, TargetAgeSeconds: 300, AlertAgeSeconds: 600, IntervalSeconds: 2},
		Counters: api.Counters{Polls: 100, MissedPolls: 9, ScaleUps: 8, ScaleDowns: 6, OutsideChanges: 1, WorkerSeconds: 900.5, OverTargetSeconds: 30},
	}
}

func scrape(t testing.TB, backend api.Backend) string {
	t.Helper()
	reply := httptest.NewRecorder()
	Handler(backend).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Fatalf("%d: %s", reply.Code, reply.Body)
	}
	return reply.Body.String()
}

// poolSamples returns pool p's samples, without the prefix and label that all have.
func poolSamples(t *testing.T, backend api.Backend) (samples []string) {
	short := strings.NewReplacer("qscaled_", "", `{pool="p"}`, "", `,pool="p"`, "", "\n", "")
	for line := range strings.Lines(scrape(t, backend)) {
		if strings.Contains(line, `pool="p"`) {
			samples = append(samples, short.Replace(line))
		}
	}
	return samples
}

func TestEveryMetric(t *testing.T) {
	backend := webtest.New(fullPool())
	want := []string{
		"alert_age_seconds 600",
		`alert_firing{alert="at_max"} 0`, `alert_firing{alert="blind"} 0`, `alert_firing{alert="blocked"} 0`,
		`alert_firing{alert="bottleneck"} 0`, `alert_firing{alert="budget"} 0`, `alert_firing{alert="old_message"} 1`, `alert_firing{alert="stalled"} 0`,
		"backlog_per_worker 12500", "dry_run 0", "forecast_expected_arrivals_per_second 2.5", "forecast_workers 12",
		"interval_seconds 2", "last_poll_timestamp_seconds 1000.5", "missed_polls_total 9",
		"oldest_message_age_seconds 3700", "outside_changes_total 1", "over_target_seconds_total 30", `override{kind="pin"} 1`, "polls_total 100", "pool_info 1",
		"queue_delayed 7", "queue_in_flight 64", "queue_ready 50000",
		`scale_actions_total{direction="down"} 6`, `scale_actions_total{direction="up"} 8`,
		"source_up 1", "target_age_seconds 300", "target_up 1", "worker_seconds_total 900.5",
		"workers_cpu_percent 11", "workers_decided 20", "workers_desired 5", "workers_max 30", "workers_min 3", "workers_ready 4",
	}
	if diff := cmp.Diff(want, poolSamples(t, backend)); diff != "" {
		t.Error(diff)
	}
	if problems, err := promlint.New(strings.NewReader(scrape(t, backend))).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestUnknownIsAbsent(t *testing.T) {
	for name, c := range map[string]struct {
		edit        func(*api.Pool)
		has, absent string
	}{
		"queue unread":       {func(p *api.Pool) { p.Queue, p.QueueError = nil, "down" }, "source_up 0", "queue_ oldest_ backlog_"},
		"one queue unread":   {func(p *api.Pool) { p.QueueError = "down" }, "oldest_message_age_seconds 3700", "queue_ backlog_"},
		"depth alone":        {func(p *api.Pool) { p.Queue = &scaler.Queue{} }, "queue_ready 0", "queue_in_flight queue_delayed oldest_"},
		"target unread":      {func(p *api.Pool) { p.Workers, p.Decision.Replicas = nil, nil }, "target_up 0", "workers_de workers_ready workers_cpu backlog_"},
		"no worker ready":    {func(p *api.Pool) { p.Workers = &scaler.Workers{} }, "backlog_per_worker 50000", "workers_cpu"},
		"not yet polled":     {func(p *api.Pool) { p.Observation, p.Decision = scaler.Observation{Pool: "p"}, nil }, "workers_max 30", "source_up target_up alert_firing last_poll queue_"},
		"override has ended": {func(p *api.Pool) { p.Override.Until = time.Unix(1, 0) }, "source_up 1", "override"},
		"paused, no target":  {func(p *api.Pool) { p.Override.Pin, p.Settings.TargetAgeSeconds = nil, 0 }, `override{kind="pause"} 1`, "target_age"},
	} {
		pool := fullPool()
		c.edit(pool)
		samples := poolSamples(t, webtest.New(pool))
		if !slices.Contains(samples, c.has) {
			t.Errorf("%s: no %s in %v", name, c.has, samples)
		}
		for prefix := range strings.FieldsSeq(c.absent) {
			if slices.ContainsFunc(samples, func(sample string) bool { return strings.HasPrefix(sample, prefix) }) {
				t.Errorf("%s: %s is in %v", name, prefix, samples)
			}
		}
	}
}

func TestAStandbyReportsOnlyOnItself(t *testing.T) {
	backend := webtest.New(fullPool())
	backend.Edit(func(s *webtest.State) {
		s.Daemon = api.Daemon{Version: "1.2", Role: api.RoleStandby, ReloadError: "bad", LeaseError: "down"}
		s.Daemon.Discovery = []api.Discovery{{Place: "a", Listed: true, TurnedEmpty: true, Refused: make([]api.Refusal, 2)}}
	})
	if samples := poolSamples(t, backend); samples != nil {
		t.Error(samples)
	}
	text := scrape(t, backend)
	for _, want := range []string{
		"qscaled_active 0", "qscaled_pools 1", "qscaled_reload_error 1", "qscaled_lease_error 1", "qscaled_state_error 0", `version="1.2"} 1`,
		`qscaled_discovery_error{place="a"} 1`, `qscaled_discovery_refused{place="a"} 2`,
	} {
		if !strings.Contains(text, want+"\n") {
			t.Errorf("no %s", want)
		}
	}
}

func TestOneBadNameDoesNotCostTheScrape(t *testing.T) {
	bad := fullPool()
	bad.Pool = "\xff"
	if !slices.Contains(poolSamples(t, webtest.New(bad, fullPool())), "queue_ready 50000") {
		t.Error("the other pool is missing")
	}
}

func BenchmarkScrapeOf1000Pools(b *testing.B) {
	backend := webtest.New(webtest.Many(1000)...)
	b.ReportAllocs()
	for b.Loop() {
		b.ReportMetric(float64(len(scrape(b, backend))), "bytes")
	}
}

func TestPoolsMayHaveDifferentLabels(t *testing.T) {
	mail, search := webtest.Quiet("mail"), webtest.Quiet("search")
	mail.Labels, search.Labels = label.Set{"team": `a "b"`, "env": "prod"}, label.Set{"tier": "gold"}
	text := scrape(t, webtest.New(mail, search, webtest.Quiet("plain")))
	for _, labels := range []string{`env="prod",pool="mail",team="a \"b\""`, `pool="search",tier="gold"`, `pool="plain"`} {
		if !strings.Contains(text, "qscaled_pool_info{"+labels+"} 1\n") {
			t.Errorf("no series has %s", labels)
		}
	}
}
