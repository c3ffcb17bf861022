package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestContract(t *testing.T) {
	testContract(t, Config{}, `{"ready": 0}`,
		`{"ready": 5, "in_flight": 2, "delayed": 3, "oldest_age_seconds": 61.5, "oldest_age_estimated": true,
			"enqueued_total": 20, "completed_total": 10, "max_workers": 8, "paused": true}`,
		scaler.Queue{
			Ready: 5, InFlight: new(int64(2)), Delayed: new(int64(3)), OldestAgeSeconds: new(61.5), OldestAgeEstimated: true,
			EnqueuedTotal: new(int64(20)), CompletedTotal: new(int64(10)), MaxWorkers: new(8), Paused: true,
		})
}

func TestContractWithPaths(t *testing.T) {
	testContract(t, Config{Ready: "queues[name=mail].size", InFlight: "workers.busy", OldestAgeSeconds: "queues[name=mail].latency"},
		`{"queues": [{"name": "mail", "size": 0, "latency": null}], "workers": null}`,
		`{"queues": [{"name": "sms", "size": 9}, {"name": "mail", "size": 1000000, "latency": 61.5}], "workers": {"busy": "2"}}`,
		scaler.Queue{Ready: 1_000_000, InFlight: new(int64(2)), OldestAgeSeconds: new(61.5)})
}

func testContract(t *testing.T, paths Config, empty, loaded string, want scaler.Queue) {
	const token = "reader-token"
	replies := map[string]string{"/idle": empty, "/documents": loaded}
	var writes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch login := r.Header.Get("Authorization"); {
		case r.Method != http.MethodGet:
			writes.Add(1)
		case login != "Bearer "+token:
			http.Error(w, "unknown login "+login, http.StatusUnauthorized)
		case replies[r.URL.Path] == "":
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, replies[r.URL.Path])
		}
	}))
	defer server.Close()

	sourcetest.Run(t, sourcetest.Fixture{
		Addr:     server.Listener.Addr().String(),
		Password: token,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				cfg := paths
				cfg.URL, cfg.Token = "http://"+addr+"/"+queue+"?key="+password, password
				return connector.Open(cfg)
			}
		},
		SkipNeighbours: paths.Ready != "",
		Empty:          sourcetest.Case{Queue: "idle"},
		Loaded:         sourcetest.Case{Queue: "documents", Want: want},
		Missing:        "typo", MissingError: "check the path in url",
		Snapshot: func(*testing.T) string { return fmt.Sprint(writes.Load(), " writes") },
	})
}

func answering(t *testing.T, body string) scaler.Source { return answeringTo(t, Config{}, body) }

func answeringTo(t *testing.T, cfg Config, body string) scaler.Source {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	cfg.URL = server.URL
	return testkit.Open(t, new(Connector).Open, cfg)
}

func TestRepliesAreReadAsMeant(t *testing.T) {
	for _, body := range []string{
		`{"ready": 1e3}`, `{"ready": 1000.0}`, `{"ready": 999.2}`, `{"ready": "1000"}`,
		"\ufeff{\"ready\": 1000}\r\n", `{"ready": 1000, "in_flight": null, "region": {"a": []}}`,
	} {
		sourcetest.Expect(t, answering(t, body), sourcetest.Case{Want: scaler.Queue{Ready: 1000}})
	}
	if queue, err := answering(t, `{"ready": 1, "stats_lag_seconds": 30}`).Read(t.Context()); err != nil || queue.StatsLagSeconds != 30 {
		t.Errorf("got a lag of %v and error %v, want 30", queue.StatsLagSeconds, err)
	}
}

func TestBadRepliesAreNeverZero(t *testing.T) {
	for body, want := range map[string]string{
		``:                               "not a JSON object",
		`12`:                             "not a JSON object",
		`<html>Sign in</html>`:           "not a JSON object",
		`{"ready": 1} {"ready": 2}`:      "not a JSON object",
		`{}`:                             `no "ready"`,
		`null`:                           `no "ready"`,
		`{"ready": null}`:                `no "ready"`,
		`{"queue": {"ready": 1}}`:        "top level",
		`{"ready": -1}`:                  "ready is -1",
		`{"ready": 1e30}`:                "from 0 to 2^53",
		`{"ready": 1e999}`:               "ready must be a number",
		`{"ready": "NaN"}`:               "ready must be a number",
		`{"ready": ""}`:                  "ready must be a number",
		`{"ready": 1, "in_flight": -2}`:  "in_flight is -2",
		`{"ready": 1, "max_workers": 0}`: "would stop every worker",
		`{"ready": 1, "paused": "no"}`:   "true or false",

		`{"ready": 1, "jobs": "` + strings.Repeat("x", 1<<20) + `"}`: "too large",
	} {
		sourcetest.ExpectError(t, answering(t, body), want)
	}
}

func TestReadsPrefetchedAndPartial(t *testing.T) {
	source := answering(t, `{"ready": 1, "in_flight": 7, "prefetched": 5, "in_flight_partial": true}`)
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: new(int64(7)), Prefetched: new(int64(5)), InFlightPartial: true}})
}

func TestAdvisesOnMisspeltField(t *testing.T) {
	sourcetest.ExpectAdvice(t, answering(t, `{"ready": 1, "inFlight": 2}`), `"inFlight" is ignored`, `"in_flight"`)
	sourcetest.ExpectAdvice(t, answering(t, `{"ready": 1, "hostname": "app-1"}`))
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"ready": 1, "in_flight": "2", "paused": true, "oldest_age_seconds": 0.5}`), "")
	f.Add([]byte(foreignReply), `workload[name="sms"].length`)
	f.Fuzz(func(t *testing.T, body []byte, ready string) {
		var problems setting.Problems
		figures := Config{Ready: ready}.figures(&problems)
		if problems != nil {
			return
		}
		if queue, _, err := decode(body, figures); err == nil && (queue.Ready < 0 || queue.InFlight != nil && *queue.InFlight < 0) {
			t.Errorf("accepted a negative count: %+v", queue)
		}
	})
}
