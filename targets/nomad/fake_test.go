package nomad

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A fakeAgent gives set replies, for what a real agent cannot be made to do on demand.
type fakeAgent struct {
	*httptest.Server
	connections atomic.Int64

	mu       sync.Mutex
	replies  map[string]string
	requests []string
	counts   []int
}

// hang is a reply that never comes.
const hang = "hang"

const (
	statusPath      = "/v1/job/j/scale"
	jobPath         = "/v1/job/j"
	deploymentPath  = "/v1/job/j/deployment"
	versionsPath    = "/v1/job/j/versions"
	allocationsPath = "/v1/job/j/allocations"

	deployingJobReply = `{"Type":"service","Version":2,"CreateIndex":5,"TaskGroups":[{"Name":"g","Update":{"MaxParallel":1}}]}`
)

// newFakeAgent has job j, with one group g that starts no deployments.
func newFakeAgent(t testing.TB) *fakeAgent {
	f := &fakeAgent{replies: map[string]string{
		jobPath:         `{"Type":"service","TaskGroups":[{"Name":"g"}]}`,
		allocationsPath: `[]`,
	}}
	f.setStatus(1, 3, 0)
	f.Server = httptest.NewUnstartedServer(f)
	f.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	f.Start()
	t.Cleanup(f.Close)
	return f
}

func (f *fakeAgent) config() Config { return Config{Job: "j", Address: f.URL} }

func (f *fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.requests = append(f.requests, r.URL.Path)
	reply, found := f.replies[r.URL.Path]
	if r.Method == http.MethodPut {
		var request api.ScalingRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		f.counts = append(f.counts, int(*request.Count))
		reply = `{"JobModifyIndex":9}`
	}
	f.mu.Unlock()
	switch {
	case !found:
		http.Error(w, "no reply set", http.StatusInternalServerError)
	case reply == hang:
		<-r.Context().Done()
	default:
		fmt.Fprint(w, reply)
	}
}

func (f *fakeAgent) set(path, reply string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies[path] = reply
}

func (f *fakeAgent) setStatus(jobIndex, desired, running int) {
	f.set(statusPath, fmt.Sprintf(`{"JobModifyIndex":%d,"TaskGroups":{"g":{"Desired":%d,"Placed":%d,"Running":%[3]d}}}`, jobIndex, desired, running))
}

// A fakeWorker is an allocation that reserves 500 MHz, beside a finished task that reserved as much.
type fakeWorker struct {
	index   int
	status  string // running, if empty
	started time.Time
	stats   string
	address string
}

func usingMHz(mhz int) string {
	return fmt.Sprintf(`{"Tasks":{"main":{"ResourceUsage":{"CpuStats":{"TotalTicks":%d}}},"init":{"ResourceUsage":{"CpuStats":{}}}}}`, mhz)
}

func (f *fakeAgent) setWorkers(desired int, workers ...fakeWorker) {
	var list []string
	for id, worker := range workers {
		list = append(list, fmt.Sprintf(`{"ID":"%d","Name":"j.g[%d]","TaskGroup":"g","DesiredStatus":"run","ClientStatus":%q,
			"TaskStates":{"main":{"State":"running","StartedAt":%q},"init":{"State":"dead"}}}`, id, worker.index, cmp.Or(worker.status, "running"), worker.started.Format(time.RFC3339)))
		host, port, _ := net.SplitHostPort(cmp.Or(worker.address, ":0"))
		f.set(fmt.Sprint("/v1/allocation/", id), fmt.Sprintf(`{"AllocatedResources":{
			"Tasks":{"main":{"Cpu":{"CpuShares":500}},"init":{"Cpu":{"CpuShares":500}}},
			"Shared":{"Ports":[{"Label":"status","HostIP":%q,"Value":%s,"To":8080}]}}}`, host, port))
		f.set(fmt.Sprintf("/v1/client/allocation/%d/stats", id), worker.stats)
	}
	f.set(allocationsPath, "["+strings.Join(list, ",")+"]")
	f.setStatus(1, desired, len(workers))
}

// takeRequests returns the paths asked for since it was last called.
func (f *fakeAgent) takeRequests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	requests := f.requests
	f.requests = nil
	return requests
}

// takeCounts returns the counts written since it was last called.
func (f *fakeAgent) takeCounts() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := f.counts
	f.counts = nil
	return counts
}

func wantSame[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
