package awsconn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A simulatedCloudWatch gives each metric one point, whose value is the metric's name.
type simulatedCloudWatch struct {
	mu    sync.Mutex
	hangs bool
	err   error
	sizes []int
}

func (s *simulatedCloudWatch) fetch(ctx context.Context, metrics []Metric, _, to time.Time) ([][]Point, error) {
	s.mu.Lock()
	s.sizes = append(s.sizes, len(metrics))
	hangs, err := s.hangs, s.err
	s.mu.Unlock()
	if hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	series := make([][]Point, len(metrics))
	for i, metric := range metrics {
		value, _ := strconv.ParseFloat(metric.Name, 64)
		series[i] = []Point{{to, value}}
	}
	return series, nil
}

func (*simulatedCloudWatch) Close() error { return nil }

func (s *simulatedCloudWatch) set(hangs bool, err error) (calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangs, s.err = hangs, err
	return len(s.sizes)
}

// poll asks as the daemon does, and fails if that ever takes time.
func poll(t *testing.T, w *Watch, span time.Duration) (last Reading) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(2 * time.Second) {
		before := time.Now()
		if last = w.Latest(); time.Since(before) > 0 {
			t.Fatalf("Latest took %s", time.Since(before))
		}
	}
	return last
}

func TestWatchesShareCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(simulatedCloudWatch)
		metrics := newMetrics(server, nil, "")
		defer metrics.Close()
		watches := make([]*Watch, 400)
		for i := range watches {
			watches[i] = metrics.Watch(Metric{}, Metric{}, Metric{Name: strconv.Itoa(i)})
			watches[i].Latest()
		}
		for i, w := range watches {
			if got := w.Await(t.Context()); len(got.Series) != 3 || got.Series[2][0].Value != float64(i) {
				t.Fatalf("watch %d got %+v", i, got)
			}
		}
		if fmt.Sprint(server.sizes) != "[498 498 204]" {
			t.Errorf("got calls of %v metrics", server.sizes)
		}
	})
}

func TestCloudWatchIsCalledOnceAMinuteAndOnlyWhileAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(simulatedCloudWatch)
		metrics := newMetrics(server, nil, "")
		defer metrics.Close()
		w := metrics.Watch(Metric{})
		time.Sleep(time.Hour)
		poll(t, w, 10*time.Minute)
		time.Sleep(time.Hour)
		if calls := server.set(false, nil); calls != 10 {
			t.Errorf("got %d calls in 10 minutes of polling", calls)
		}
	})
}

func TestAFailureWarnsOnceAndPassesSoon(t *testing.T) {
	for name, hangs := range map[string]bool{"hang": true, "error": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log bytes.Buffer
				server := new(simulatedCloudWatch)
				metrics := newMetrics(server, slog.New(slog.NewTextHandler(&log, nil)), "ages are unknown")
				w := metrics.Watch(Metric{})
				poll(t, w, time.Minute)

				server.set(hangs, errors.New("broken"))
				if got := poll(t, w, 10*time.Minute); got.Err == nil || got.Series != nil {
					t.Errorf("while failing: got %+v", got)
				}
				server.set(false, nil)
				if got := poll(t, w, 11*time.Second); got.Err != nil || got.Series == nil {
					t.Errorf("10s after the failure: got %+v", got)
				}
				_ = metrics.Close()
				lines := strings.Split(strings.TrimSpace(log.String()), "\n")
				if len(lines) != 2 || !strings.Contains(lines[0], `WARN msg="CloudWatch cannot be read, so ages are unknown"`) || !strings.Contains(lines[1], "INFO") {
					t.Errorf("want a warning and its end, got:\n%s", &log)
				}
			})
		})
	}
}

func TestCloseAbandonsAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := newMetrics(&simulatedCloudWatch{hangs: true}, nil, "")
		w := metrics.Watch(Metric{})
		poll(t, w, time.Second)
		before := time.Now()
		_ = metrics.Close()
		if got := w.Await(t.Context()); got.Err == nil || time.Since(before) > 0 {
			t.Errorf("got %+v after %s", got, time.Since(before))
		}
	})
}

// moto never pages, and always answers in full.
func TestCloudWatchReplies(t *testing.T) {
	result := func(fields string) string { return `{"MetricDataResults":[{"Id":"m0",` + fields + `}]` }
	for want, pages := range map[string][]string{
		"60:1 120:2 180:3": {
			result(`"StatusCode":"PartialData","Timestamps":[180,120],"Values":[3,2]`) + `,"NextToken":"1"}`,
			result(`"Timestamps":[60],"Values":[1]`) + `}`,
		},
		"60:0":               {result(`"Timestamps":[60,120,180,240],"Values":[0,-1,"NaN","Infinity"]`) + `}`},
		"answered Forbidden": {result(`"StatusCode":"Forbidden"`) + `}`},
		"2 times for 1":      {result(`"Timestamps":[60,120],"Values":[1]`) + `}`},
		"over 20 pages":      {`{"NextToken":"0"}`},
	} {
		client := newCloudWatch(Settings{Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				NextToken int `json:",string"`
			}
			_ = json.NewDecoder(r.Body).Decode(&request)
			_, _ = io.WriteString(w, pages[request.NextToken])
		})})
		series, err := client.fetch(t.Context(), []Metric{{Namespace: "N", Name: "M", Statistic: "Sum"}}, time.Unix(0, 0), time.Unix(300, 0))
		_ = client.Close()
		if err != nil {
			expectText(t, err.Error(), want)
			continue
		}
		var got []string
		for _, point := range series[0] {
			got = append(got, fmt.Sprint(point.Start.Unix(), ":", point.Value))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
