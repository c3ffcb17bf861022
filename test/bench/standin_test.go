package bench_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A standIn is a proxy that counts requests to a real agent, and gives each job as many running allocations as its count,
// since one machine cannot run thousands. They are copies of one real allocation, which answers for them all.
type standIn struct {
	*httptest.Server
	requests atomic.Int64

	nomad *testserver.Nomad
	model api.AllocationListStub
}

func startStandIn(b *testing.B, nomad *testserver.Nomad, mayList bool) *standIn {
	s := &standIn{nomad: nomad, model: runModel(b, nomad)}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: nomad.Addr})
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxIdleConnsPerHost: fair.MaxConns, DisableCompression: true}, log.New(io.Discard, "", 0)

	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("GET /v1/job/{job}/scale", s.status)
	mux.HandleFunc("GET /v1/job/{job}/allocations", s.allocations)
	for _, path := range []string{"/v1/allocation/%s", "/v1/client/allocation/%s/stats"} {
		mux.HandleFunc(fmt.Sprintf(path, "{id}"), func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = fmt.Sprintf(path, s.model.ID)
			proxy.ServeHTTP(w, r)
		})
	}
	if !mayList {
		mux.HandleFunc("/v1/jobs", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Permission denied", http.StatusForbidden) })
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	b.Cleanup(s.Close)
	return s
}

// runModel returns an allocation that reports its CPU, and seems to have been running for an hour.
func runModel(b *testing.B, nomad *testserver.Nomad) api.AllocationListStub {
	nomad.Register(b, nomad.SleepingJob("model", 1))
	nomad.WaitRunning(b, "model", 1)
	stubs, _, err := nomad.API.Jobs().Allocations("model", false, nil)
	if err != nil {
		b.Fatal(err)
	}
	model := *stubs[0]
	model.TaskStates[testserver.NomadGroup].StartedAt = time.Now().Add(-time.Hour)
	testserver.Eventually(b, func() error {
		usage, err := nomad.API.Allocations().Stats(&api.Allocation{ID: model.ID}, nil)
		if err == nil && len(usage.Tasks) == 0 {
			return fmt.Errorf("allocation %s reports no use yet", model.ID)
		}
		return err
	})
	return model
}

func (s *standIn) status(w http.ResponseWriter, r *http.Request) {
	status, meta, err := s.nomad.API.Jobs().ScaleStatus(r.PathValue("job"), nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	for name, group := range status.TaskGroups {
		group.Placed, group.Running = group.Desired, group.Desired
		status.TaskGroups[name] = group
	}
	w.Header().Set("X-Nomad-Index", fmt.Sprint(meta.LastIndex))
	w.Header().Set("X-Nomad-LastContact", "0")
	_ = json.NewEncoder(w).Encode(status)
}

func (s *standIn) allocations(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("job")
	job, _, err := s.nomad.API.Jobs().Info(id, nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	stubs := make([]api.AllocationListStub, *job.TaskGroups[0].Count)
	for i := range stubs {
		stubs[i] = s.model
		stubs[i].ID, stubs[i].Name = fmt.Sprintf("%s-%025d", id, i), fmt.Sprintf("%s.%s[%d]", id, testserver.NomadGroup, i)
		// A change of count updates the others in place.
		stubs[i].JobVersion = *job.Version
	}
	_ = json.NewEncoder(w).Encode(stubs)
}
