package compose

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
)

// fakeEngine stands in for what a real Engine will not do on demand: stall,
// fail, speak another version, or answer as Podman does. It holds the service shop/worker.
type fakeEngine struct {
	host string

	mu         sync.Mutex
	version    string
	containers []*fakeContainer
	// images gives the ID that each tag or ID stands for.
	images   map[string]string
	requests []string
	// intercept sees each request first, and reports whether it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// A fakeContainer's name is also its ID.
type fakeContainer struct {
	name, image string
	state       container.ContainerState
	created     time.Time
	config      container.Config
	host        container.HostConfig
	cpu         time.Duration
}

func newFake(t *testing.T, running int) *fakeEngine {
	f := &fakeEngine{version: "1.41", images: map[string]string{"app": "sha256:1", "sha256:1": "sha256:1"}}
	for number := 1; number <= running; number++ {
		f.add(number, container.StateRunning)
	}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.host = server.URL
	return f
}

func (f *fakeEngine) config() Config { return Config{Project: "shop", Service: "worker", Host: f.host} }

func (f *fakeEngine) add(number int, state container.ContainerState) *fakeContainer {
	c := &fakeContainer{name: fmt.Sprint("shop-worker-", number), state: state, created: time.Now().Add(-time.Hour).Truncate(time.Hour)}
	c.image, c.config.Image = "sha256:1", "app"
	c.config.Labels = map[string]string{labelNumber: strconv.Itoa(number), labelConfigHash: "first"}
	f.containers = append(f.containers, c)
	return c
}

func (f *fakeEngine) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// on answers requests whose path ends in suffix with handler, until the returned function is called.
func (f *fakeEngine) on(suffix string, handler func(http.ResponseWriter, *http.Request) bool) (end func()) {
	f.locked(func() {
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, suffix) && handler(w, r)
		}
	})
	return func() { f.locked(func() { f.intercept = nil }) }
}

// hold keeps such requests waiting until release is called or the test ends.
func (f *fakeEngine) hold(t *testing.T, suffix string) (release func()) {
	gate := make(chan struct{})
	f.on(suffix, func(http.ResponseWriter, *http.Request) bool {
		select {
		case <-gate:
		case <-t.Context().Done():
		}
		return false
	})
	return func() { close(gate) }
}

func failWith(status int, message string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, message, status)
		return true
	}
}

// seen counts the requests whose method and path hold text.
func (f *fakeEngine) seen(text string) (n int) {
	f.locked(func() {
		for _, request := range f.requests {
			if strings.Contains(request, text) {
				n++
			}
		}
	})
	return n
}

// states lists each container as number:state.
func (f *fakeEngine) states() (states []string) {
	f.locked(func() {
		for _, c := range f.containers {
			states = append(states, c.config.Labels[labelNumber]+":"+c.state)
		}
	})
	return states
}

func (f *fakeEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.requests = append(f.requests, r.Method+" "+r.URL.Path)
	intercept := f.intercept
	f.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Api-Version", f.version)
	path, versioned := strings.CutPrefix(r.URL.Path, "/v"+f.version)
	switch {
	case path == "/_ping":
	case !versioned:
		http.Error(w, "client version is not supported", http.StatusBadRequest)
	case path == "/containers/json":
		f.list(w)
	case path == "/containers/create":
		f.create(w, r)
	case strings.HasPrefix(path, "/images/") && f.images[strings.Split(path, "/")[2]] != "":
		_, _ = fmt.Fprintf(w, `{"Id": %q}`, f.images[strings.Split(path, "/")[2]])
	default:
		f.serveContainer(w, r, strings.TrimPrefix(path, "/containers/"))
	}
}

func (f *fakeEngine) list(w http.ResponseWriter) {
	var listed []container.Summary
	for _, c := range f.containers {
		listed = append(listed, container.Summary{ID: c.name, Names: []string{"/" + c.name}, ImageID: c.image, State: c.state, Labels: c.config.Labels, Created: c.created.Unix()})
	}
	_ = json.NewEncoder(w).Encode(listed)
}

func (f *fakeEngine) find(name string) int {
	return slices.IndexFunc(f.containers, func(c *fakeContainer) bool { return c.name == name })
}

func (f *fakeEngine) create(w http.ResponseWriter, r *http.Request) {
	var request container.CreateRequest
	name := r.URL.Query().Get("name")
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || f.find(name) >= 0 {
		http.Error(w, "the name is in use", http.StatusConflict)
		return
	}
	if f.images[request.Image] == "" {
		http.Error(w, "No such image", http.StatusNotFound)
		return
	}
	f.containers = append(f.containers, &fakeContainer{name: name, image: f.images[request.Image], state: container.StateCreated, created: time.Now(), config: *request.Config, host: *request.HostConfig})
	_ = json.NewEncoder(w).Encode(container.CreateResponse{ID: name})
}

func (f *fakeEngine) serveContainer(w http.ResponseWriter, r *http.Request, path string) {
	name, action, _ := strings.Cut(path, "/")
	index := f.find(name)
	if index < 0 || action == "archive" {
		http.NotFound(w, r)
		return
	}
	switch c := f.containers[index]; action {
	case "json":
		_ = json.NewEncoder(w).Encode(container.InspectResponse{
			ContainerJSONBase: &container.ContainerJSONBase{ID: c.name, Name: "/" + c.name, Image: c.image, HostConfig: &c.host},
			Config:            &c.config, NetworkSettings: &container.NetworkSettings{},
		})
	case "stats":
		_, _ = fmt.Fprintf(w, `{"cpu_stats": {"cpu_usage": {"total_usage": %d}}}`, c.cpu)
	case "start":
		c.state = container.StateRunning
	case "stop":
		c.state = container.StateExited
	case "":
		f.containers = slices.Delete(f.containers, index, index+1)
	}
}
