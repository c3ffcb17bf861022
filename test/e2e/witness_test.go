package e2e_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

// A witness stands between one copy of the daemon and Nomad, and records what the copy asks.
type witness struct {
	mu     sync.Mutex
	reads  int
	counts []int
	// times holds when each of counts was written.
	times []time.Time
	// held, unless nil, keeps reads waiting until it is closed.
	held chan struct{}
}

// watched returns the same workers, reached through a new witness.
func watched(t *testing.T, w *workers) (*workers, *witness) { return watchedWithWritesTo(t, w, w.addr) }

func watchedWithWritesTo(t *testing.T, w *workers, writeAddr string) (*workers, *witness) {
	seen, transport := &witness{}, &http.Transport{}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if held := seen.record(r.Out); held != nil {
				<-held
			}
			if r.Out.URL.Scheme, r.Out.URL.Host = "http", w.addr; r.Out.Method != http.MethodGet {
				r.Out.URL.Host = writeAddr
			}
		},
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
	})
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)
	through := *w
	through.addr = server.Listener.Addr().String()
	return &through, seen
}

func (w *witness) record(r *http.Request) (held <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Method == http.MethodGet {
		w.reads++
		return w.held
	}
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	// A write that is not a scale is recorded too, as a count that no test expects.
	write := struct{ Count int }{Count: -1}
	_ = json.Unmarshal(body, &write)
	w.counts, w.times = append(w.counts, write.Count), append(w.times, time.Now())
	return nil
}

// holdReads keeps reads waiting until answer is called. The check passes once one is.
func (w *witness) holdReads(t *testing.T) (check func() error, answer func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, held := w.reads, make(chan struct{})
	w.held, answer = held, sync.OnceFunc(func() { close(held) })
	t.Cleanup(answer)
	return func() error {
		if w.readCount() == before {
			return errors.New("the copy has not read the target")
		}
		return nil
	}, answer
}

func (w *witness) readCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reads
}

// sawWrites checks every count that was written. One that was tried again counts once.
func (w *witness) sawWrites(t *testing.T, want ...int) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(slices.Compact(slices.Clone(w.counts)), want) {
		t.Errorf("the copy wrote %v, want %v", w.counts, want)
	}
}

// A webhook receives alerts.
type webhook struct {
	url, config string
	// stalls has it neither take a request nor answer it.
	stalls atomic.Bool

	mu       sync.Mutex
	received []notice
}

type notice struct {
	Time, Pool, Status, Message string
	Alert                       api.AlertName
}

func startWebhook(t *testing.T) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if hook.stalls.Load() {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		var n notice
		if err := json.NewDecoder(r.Body).Decode(&n); err != nil || n.Time == "" || n.Message == "" {
			t.Errorf("the webhook got %+v, %v", n, err)
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.received = append(hook.received, n)
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL
	hook.config = fmt.Sprintf("[[notify]]\ntype = \"webhook\"\nurl = %q\n", server.URL)
	return hook
}

// got compares all that has come with lines of the form "pool alert status".
func (h *webhook) got(want ...string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines []string
	for _, n := range h.received {
		lines = append(lines, fmt.Sprintf("%s %s %s", n.Pool, n.Alert, n.Status))
	}
	if !slices.Equal(lines, want) {
		return fmt.Errorf("the webhook got %q, want %q", lines, want)
	}
	return nil
}

func (h *webhook) gets(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, func() error { return h.got(want...) })
}
