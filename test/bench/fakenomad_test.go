package bench_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A fakeNomad stands in for an agent with thousands of running allocations, which one machine cannot run.
// Its replies are Nomad's own types in full, so that they cost about as much to decode. Allocations start at once.
type fakeNomad struct {
	*httptest.Server
	requests atomic.Int64

	mu    sync.Mutex
	jobs  []*fakeJob
	byID  map[string]*fakeJob
	index uint64
	// changed is closed and replaced whenever index moves.
	changed chan struct{}
}

func startFakeNomad(b *testing.B, jobs int, mayList bool) *fakeNomad {
	n := &fakeNomad{byID: map[string]*fakeJob{}, changed: make(chan struct{})}
	for i := range jobs {
		n.index++
		job := &fakeJob{id: poolName(i), count: farmMin, created: n.index, modified: n.index, submitted: time.Now()}
		n.jobs, n.byID[job.id] = append(n.jobs, job), job
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/job/{job}", aboutJob(n, fakeJob.spec))
	mux.HandleFunc("GET /v1/job/{job}/scale", aboutJob(n, fakeJob.status))
	mux.HandleFunc("GET /v1/job/{job}/allocations", aboutJob(n, fakeJob.allocations))
	mux.HandleFunc("PUT /v1/job/{job}/scale", n.scale)
	mux.HandleFunc("GET /v1/client/allocation/{id}/stats", func(w http.ResponseWriter, _ *http.Request) { reply(w, 1, usage()) })
	mux.HandleFunc("GET /v1/allocation/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(r.PathValue("id"), allocSeparator)
		r.SetPathValue("job", id)
		aboutJob(n, fakeJob.allocation)(w, r)
	})
	mux.HandleFunc("GET /v1/jobs", func(w http.ResponseWriter, r *http.Request) {
		if !mayList {
			http.Error(w, "Permission denied", http.StatusForbidden)
			return
		}
		n.list(w, r)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		b.Errorf("the fake Nomad has no route for %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	b.Cleanup(n.Close)
	return n
}

func reply[T any](w http.ResponseWriter, index uint64, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Vary", "Accept-Encoding")
	w.Header().Set("X-Nomad-Index", strconv.FormatUint(index, 10))
	w.Header().Set("X-Nomad-KnownLeader", "true")
	w.Header().Set("X-Nomad-LastContact", "0")
	_ = json.NewEncoder(w).Encode(body)
}

func aboutJob[T any](n *fakeNomad, view func(fakeJob) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		job := *n.byID[r.PathValue("job")]
		n.mu.Unlock()
		reply(w, job.modified, view(job))
	}
}

func (n *fakeNomad) scale(w http.ResponseWriter, r *http.Request) {
	var request api.ScalingRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.index++
	job := n.byID[r.PathValue("job")]
	event := api.ScalingEvent{Count: request.Count, PreviousCount: int64(job.count), Message: request.Message, Time: uint64(time.Now().UnixNano()), CreateIndex: n.index}
	job.events = slices.Concat([]api.ScalingEvent{event}, job.events)
	job.count, job.version, job.modified, job.submitted = int(*request.Count), job.version+1, n.index, time.Now()
	close(n.changed)
	n.changed = make(chan struct{})
	reply(w, n.index, api.JobRegisterResponse{JobModifyIndex: n.index})
}

// list is a blocking query.
func (n *fakeNomad) list(w http.ResponseWriter, r *http.Request) {
	seen, _ := strconv.ParseUint(r.FormValue("index"), 10, 64)
	wait, _ := time.ParseDuration(r.FormValue("wait"))
	n.mu.Lock()
	if changed := n.changed; n.index <= seen {
		n.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(wait):
		case <-r.Context().Done():
		}
		n.mu.Lock()
	}
	index, stubs := n.index, make([]api.JobListStub, len(n.jobs))
	for i, job := range n.jobs {
		stubs[i] = job.stub()
	}
	n.mu.Unlock()
	reply(w, index, stubs)
}
