package compat_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// siteAddr is fixed, because saved history is used only with the addresses it was gathered from.
	siteAddr = "127.0.0.1:24646"

	arrivalsPerSecond = 20
	serviceSeconds    = 2
	slotsPerWorker    = 4
	startupTime       = 5 * time.Second
)

// A site fakes the queues and the Nomad jobs that testdata/qscaled.toml names.
type site struct {
	mu   sync.Mutex
	jobs map[string]*job
	// backlogs holds the queues that nobody works on. One that is missing cannot be read.
	backlogs map[string]int64
	mail     workedQueue
}

type job struct {
	desired, runningBefore int
	changed                time.Time
	index                  int
}

func (j *job) running() int {
	if time.Since(j.changed) < startupTime {
		return min(j.desired, j.runningBefore)
	}
	return j.desired
}

// A workedQueue has steady arrivals, and workers that each take the same time for a message.
type workedQueue struct {
	updated             time.Time
	enqueued, completed float64
}

func (q *workedQueue) read(workers int) scaler.Queue {
	slots := float64(workers * slotsPerWorker)
	for ; time.Since(q.updated) > 0; q.updated = q.updated.Add(10 * time.Millisecond) {
		q.enqueued += arrivalsPerSecond / 100.0
		q.completed += min(slots, q.enqueued-q.completed) / serviceSeconds / 100
	}
	inFlight := min(slots, q.enqueued-q.completed)
	waiting := q.enqueued - q.completed - inFlight
	return scaler.Queue{
		Ready: int64(waiting), InFlight: new(int64(inFlight)), OldestAgeSeconds: new(waiting / arrivalsPerSecond),
		EnqueuedTotal: new(int64(q.enqueued)), CompletedTotal: new(int64(q.completed)),
	}
}

func startSite(t *testing.T, workers map[string]int) *site {
	s := &site{
		jobs:     map[string]*job{},
		backlogs: map[string]int64{"reports": 0, "pinned": 0, "paused": 150},
		mail:     workedQueue{updated: time.Now()},
	}
	for name, count := range workers {
		s.jobs[name] = &job{desired: count, index: 1}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /queues/{name}", s.serveQueue)
	routes.HandleFunc("/v1/job/{name}/scale", s.serveScale)
	routes.HandleFunc("GET /v1/job/{name}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"Type":"service","TaskGroups":[{"Name":"workers"}]}`)
	})
	routes.HandleFunc("GET /v1/job/{name}/allocations", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	listener, err := net.Listen("tcp", siteAddr)
	must(t, err)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *site) setBacklog(name string, ready int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlogs[name] = ready
}

func (s *site) serveQueue(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := r.PathValue("name")
	switch ready, readable := s.backlogs[name]; {
	case name == "mail":
		_ = json.NewEncoder(w).Encode(s.mail.read(s.jobs[name].running()))
	case readable:
		_ = json.NewEncoder(w).Encode(scaler.Queue{Ready: ready, OldestAgeSeconds: new(float64(ready))})
	default:
		http.Error(w, "the queue is down", http.StatusServiceUnavailable)
	}
}

func (s *site) serveScale(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[r.PathValue("name")]
	var write struct{ Count int }
	if json.NewDecoder(r.Body).Decode(&write) == nil {
		*j = job{desired: write.Count, runningBefore: j.running(), changed: time.Now(), index: j.index + 1}
	}
	fmt.Fprintf(w, `{"JobModifyIndex":%d,"TaskGroups":{"workers":{"Desired":%d,"Placed":%[2]d,"Running":%d}}}`, j.index, j.desired, j.running())
}

// newDaemon prepares program, or this checkout's binary if that is empty, with a file lease of its own.
func newDaemon(t *testing.T, program string) (d *testserver.Daemon, leasePath string) {
	leasePath = filepath.Join(t.TempDir(), leaseFile)
	config := readFile(t, "testdata/qscaled.toml") + fmt.Sprintf("[lease]\ntype = 'file'\npath = %q\n", leasePath)
	return testserver.NewDaemon(t, testserver.DaemonOptions{Program: program, Config: config}), leasePath
}

// command runs a command that must succeed, and returns what it printed.
func command(t *testing.T, d *testserver.Daemon, args ...string) string {
	t.Helper()
	output, status := d.CLI(t, args...)
	if status != 0 {
		t.Fatalf("qscaled %v exited %d:\n%s", args, status, output)
	}
	return output
}
