package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const (
	password = "reader-password"
	// webConfig holds the password's bcrypt hash, at the lowest cost.
	webConfig = "basic_auth_users: {reader: '$2b$04$UvR2KZQxmoYtlXmkGPMUYOh7wJ5UdpLxDHwuCk3efZFdAoI43VuP2'}"

	scrapeConfig = `
global: {scrape_interval: 200ms}
scrape_configs:
  - {job_name: steady, static_configs: [{targets: [%[1]q]}]}
  - {job_name: mortal, metrics_path: /mortal, static_configs: [{targets: [%[1]q]}]}
`
	steadyMetrics = `
queue_ready{queue="idle"} 0
queue_ready{queue="documents"} 5
queue_in_flight{queue="idle"} 0
queue_in_flight{queue="documents"} 2
queue_delayed{queue="documents"} 3
queue_age_seconds{queue="documents"} 61.5
queue_enqueued_total{queue="documents"} 20
queue_completed_total{queue="documents"} 10
queue_partitions{queue="documents"} 8
queue_paused{queue="idle"} 0
queue_paused{queue="documents"} 1
`
)

func TestAgainstPrometheus(t *testing.T) {
	var exporterDown atomic.Bool
	stamped := time.Now().Add(-time.Minute)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		switch {
		case r.URL.Path != "/mortal":
			_, _ = io.WriteString(w, steadyMetrics)
		case exporterDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = fmt.Fprintf(w, "mortal_ready 9\nstamped_ready 4 %d\n", stamped.UnixMilli())
		}
	}))
	t.Cleanup(exporter.Close)
	server := testserver.StartPrometheus(t, fmt.Sprintf(scrapeConfig, exporter.Listener.Addr()),
		"--web.config.file="+testserver.WriteFile(t, t.TempDir(), "web.yml", webConfig))
	open := func(t *testing.T, cfg Config) scaler.Source {
		cfg.URL, cfg.Username, cfg.Password = server.URL+cfg.URL, "reader", password
		return testkit.Open(t, new(Connector).Open, cfg)
	}
	ready := func(count int64) sourcetest.Case { return sourcetest.Case{Want: scaler.Queue{Ready: count}} }
	sourcetest.Expect(t, open(t, Config{Ready: "sum(queue_ready) + sum(mortal_ready) + sum(stamped_ready)"}), ready(18))

	t.Run("contract", func(t *testing.T) { sourcetest.Run(t, fixture(server)) })

	t.Run("no usable figure is an error", func(t *testing.T) {
		for promQL, want := range map[string]string{
			"absent_metric":              "no series",
			"sum(absent_metric)":         "no series",
			"sum(queue_ready) > 100":     "no series",
			"vector(0) / 0":              "NaN",
			"sum(queue_ready) / 0":       "+Inf",
			"-sum(queue_ready)":          "is -5",
			"queue_ready":                "2 series",
			"queue_delayed or vector(0)": "2 series",
			"scalar(queue_ready)":        "NaN",
			"scalar(absent_metric)":      "NaN",
			"queue_delayed[1m]":          "a range",
			`"queue_ready"`:              "a string",
			"sum(queue_ready":            "parse error",
		} {
			sourcetest.ExpectError(t, open(t, Config{Ready: promQL}), "ready query", want)
			sourcetest.ExpectError(t, open(t, Config{Ready: "1", InFlight: promQL}), "in_flight query", want)
		}
	})

	t.Run("scalars, fractions and addresses are read as meant", func(t *testing.T) {
		sourcetest.Expect(t, open(t, Config{Ready: "scalar(queue_delayed)", URL: "/"}), ready(3))
		sourcetest.Expect(t, open(t, Config{Ready: "sum(queue_ready) / 100", URL: "/api/v1/query"}), ready(1))
	})

	t.Run("in flight can be declared partial", func(t *testing.T) {
		sourcetest.Expect(t, open(t, Config{Ready: "sum(queue_ready)", InFlightPartial: true}), sourcetest.Case{Want: scaler.Queue{Ready: 5, InFlightPartial: true}})
	})

	t.Run("a missing age leaves the counts", func(t *testing.T) {
		for _, promQL := range []string{"absent_metric", "0 / 0"} {
			source := open(t, Config{Ready: "sum(queue_ready)", OldestAgeSeconds: promQL})
			sourcetest.Expect(t, source, ready(5))
			sourcetest.ExpectAdvice(t, source, "unknown", "oldest_age_seconds")
		}
		sourcetest.ExpectError(t, open(t, Config{Ready: "1", OldestAgeSeconds: "queue_ready"}), "2 series")
	})

	t.Run("exporter down", func(t *testing.T) {
		exporterDown.Store(true)
		for _, cfg := range []Config{{Ready: "sum(mortal_ready) or vector(0)"}, {Ready: "mortal_ready", EmptyIsZero: true}} {
			sourcetest.Expect(t, open(t, cfg), ready(0))
			sourcetest.ExpectAdvice(t, open(t, cfg), "reads as 0 when its exporter is down")
			cfg.StatsLagSeconds = "time() - timestamp(mortal_ready)"
			sourcetest.ExpectError(t, open(t, cfg), "stats_lag_seconds query", "no series")
		}
		sourcetest.ExpectError(t, open(t, Config{Ready: "sum(mortal_ready)"}), "no series")
	})

	t.Run("samples with their own timestamps outlive the exporter", func(t *testing.T) {
		cfg := Config{Ready: "stamped_ready", StatsLagSeconds: "time() - timestamp(stamped_ready)", MaxStaleness: time.Hour}
		if queue, err := open(t, cfg).Read(t.Context()); err != nil || queue.Ready != 4 || queue.StatsLagSeconds < 60 {
			t.Errorf("got %+v and error %v, want 4 ready as of a minute ago or more", queue, err)
		}
		sourcetest.ExpectAdvice(t, open(t, cfg))
		cfg.MaxStaleness = 30 * time.Second
		sourcetest.ExpectError(t, open(t, cfg), "beyond max_staleness")
		cfg.StatsLagSeconds = "time() - timestamp(sum(stamped_ready))"
		sourcetest.ExpectAdvice(t, open(t, cfg), "always now")
	})
}

func fixture(server *testserver.Prometheus) sourcetest.Fixture {
	return sourcetest.Fixture{
		Addr:     server.Addr,
		Password: password,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				labels := fmt.Sprintf("{queue=%q}", queue)
				return connector.Open(Config{
					URL:   "http://reader:" + password + "@" + addr,
					Ready: "queue_ready" + labels, InFlight: "queue_in_flight" + labels, Delayed: "queue_delayed" + labels,
					OldestAgeSeconds: "queue_age_seconds" + labels, MaxWorkers: "queue_partitions" + labels,
					EnqueuedTotal: "queue_enqueued_total" + labels, CompletedTotal: "queue_completed_total" + labels,
					Paused: "queue_paused" + labels + " == 1",
				})
			}
		},
		Empty: sourcetest.Case{Queue: "idle", Want: scaler.Queue{InFlight: new(int64(0)), OldestAgeSeconds: new(0.0)}},
		Loaded: sourcetest.Case{Queue: "documents", Want: scaler.Queue{
			Ready: 5, InFlight: new(int64(2)), Delayed: new(int64(3)), OldestAgeSeconds: new(61.5),
			EnqueuedTotal: new(int64(20)), CompletedTotal: new(int64(10)), MaxWorkers: new(8), Paused: true,
		}},
		Missing: "typo",
		Snapshot: func(t *testing.T) string {
			client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
			response, err := client.Get("http://reader:" + password + "@" + server.Addr + "/api/v1/series?match[]={queue='documents'}")
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = response.Body.Close() }()
			series, _ := io.ReadAll(response.Body)
			return string(series)
		},
	}
}

// These replies come only from other servers and versions, so a stand-in gives them.
func TestPartialResults(t *testing.T) {
	open := func(extra string) scaler.Source {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"value": [1, "7"]}]}, %s}`, extra)
		}))
		t.Cleanup(server.Close)
		return testkit.Open(t, new(Connector).Open, Config{URL: server.URL, Ready: "queue_ready", Token: password})
	}
	sourcetest.ExpectError(t, open(`"isPartial": true`), "partial")
	sourcetest.ExpectError(t, open(`"warnings": ["a store did not answer"]`), "partial", "a store did not answer")
	sourcetest.ExpectError(t, open(`"warnings": ["`+strings.Repeat("x", maxQuoted-len("[hidden]"))+password+`"]`), "x[hidden]")
	sourcetest.Expect(t, open(`"warnings": ["PromQL info: metric might not be a counter"]`), sourcetest.Case{Want: scaler.Queue{Ready: 7}})
}

func TestValidate(t *testing.T) {
	sourcetest.ExpectProblems(t, Config{MaxStaleness: time.Minute}.Validate(), "url", "ready", "stats_lag_seconds")
	sourcetest.ExpectProblems(t, Config{URL: "prometheus:9090", Ready: " ", MaxStaleness: -1}.Validate(), "url", "ready", "max_staleness")
}
