package nomad

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func workerSaying(t *testing.T, answer string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func probed(t *testing.T, port string, desired int, workers ...fakeWorker) (*fakeAgent, *subject) {
	f := newFakeAgent(t)
	f.setWorkers(desired, workers...)
	cfg := f.config()
	cfg.BusyProbe = BusyProbe{Port: port, Deadline: 5 * time.Minute}
	return f, open(t, new(Connector), cfg)
}

func TestScaleInStopsOnlyIdleWorkers(t *testing.T) {
	idleAddress, busyAddress := workerSaying(t, "idle"), workerSaying(t, "3")
	idle := func(index int) fakeWorker { return fakeWorker{index: index, address: idleAddress} }
	busy := func(index int) fakeWorker { return fakeWorker{index: index, address: busyAddress} }
	for name, c := range map[string]struct {
		port          string
		workers       []fakeWorker
		desired, want int
		written       []int
		blocked       string
	}{
		"highest are idle":    {"status", []fakeWorker{busy(0), idle(1), idle(2)}, 3, 1, []int{1}, ""},
		"port by number":      {"8080", []fakeWorker{busy(0), idle(1)}, 2, 1, []int{1}, ""},
		"highest is busy":     {"status", []fakeWorker{idle(0), idle(9), busy(10)}, 3, 1, nil, "holding at 3 workers: j.g[10] is busy"},
		"part of the way":     {"status", []fakeWorker{idle(2), busy(1), idle(0)}, 3, 0, []int{2}, "holding at 2 workers: j.g[1] is busy"},
		"only unplaced go":    {"status", []fakeWorker{busy(0), busy(5)}, 6, 2, []int{2}, ""},
		"gaps":                {"status", []fakeWorker{idle(0), busy(5)}, 6, 1, []int{2}, "j.g[5] is busy"},
		"two share an index":  {"status", []fakeWorker{idle(0), idle(1), busy(1)}, 3, 2, nil, "j.g[1] is busy"},
		"highest is starting": {"status", []fakeWorker{busy(0), {index: 1, status: "pending"}}, 2, 1, []int{1}, ""},
		"highest has failed":  {"status", []fakeWorker{busy(0), idle(1), {index: 2, status: "failed"}, idle(3)}, 4, 2, []int{3}, "j.g[0] is busy"},
		"node out of touch":   {"status", []fakeWorker{idle(0), {index: 1, status: "unknown", address: busyAddress}}, 2, 1, nil, "j.g[1] is busy"},
		"no such port":        {"admin", []fakeWorker{idle(0)}, 1, 0, nil, `has no port "admin"`},
		"up is never delayed": {"status", []fakeWorker{busy(0)}, 1, 4, []int{4}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f, s := probed(t, c.port, c.desired, c.workers...)
			if err := s.scale(c.want); c.blocked != "" {
				wantBlocked(t, err, c.blocked)
			} else if err != nil {
				t.Error(err)
			}
			wantSame(t, f.takeCounts(), c.written...)
		})
	}
}

func TestScaleInGoesAheadAtTheDeadline(t *testing.T) {
	f, s := probed(t, "status", 1, fakeWorker{address: workerSaying(t, "busy")})
	wantBlocked(t, s.scale(0), "going ahead anyway in 5m")

	// A wait that was given up does not shorten the next.
	for range 3 {
		s.skip(2 * time.Minute)
		s.read()
	}
	wantBlocked(t, s.scale(0), "going ahead anyway in 5m")

	// Neither one poll that wants no change, nor a long interval, starts it afresh.
	s.read()
	s.maintain()
	for range 2 {
		wantBlocked(t, s.scale(0), "is busy")
		s.skip(3 * time.Minute)
	}
	wantSame(t, f.takeCounts())
	if err := s.scale(0); err != nil {
		t.Error(err)
	}
	wantSame(t, f.takeCounts(), 0)
}
