package web_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

const token = "correct-horse"

func handlerFor(backend api.Backend) http.Handler {
	return web.Handler(web.Options{
		Backend: backend,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "qscaled_source_up 1\n") }),
		Token:   func() (string, error) { return token, nil },
	})
}

// ask takes a request as "METHOD /path", and each header as "Name: value".
func ask(handler http.Handler, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, request)
	return reply
}

func expect(t *testing.T, reply *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		t.Errorf("got %d %s\nwant %d with %q", reply.Code, reply.Body, status, text)
	}
	if status >= http.StatusBadRequest && (!json.Valid(reply.Body.Bytes()) || reply.Header().Get("Content-Type") != "application/json") {
		t.Errorf("the error is not JSON: %s", reply.Body)
	}
}

func TestRoutes(t *testing.T) {
	handler := handlerFor(webtest.New(webtest.Incident(), webtest.Quiet("a/b.c")))
	for _, c := range []struct {
		request string
		status  int
		text    string
	}{
		{"GET /metrics", 200, "qscaled_source_up 1"},
		{"GET /healthz", 200, "ok"},
		{"HEAD /readyz", 200, ""},
		{"GET /v1/daemon", 200, `"role":"active"`},
		{"GET /v1/pools/ingest", 200, `"queue":{"ready":50000`},
		{"GET /v1/pools/a%2Fb.c", 200, `"pool":"a/b.c"`},
		{"GET /v1/pools/ingest/history", 200, `"oldest_age_seconds":null`},
		{"GET /v1/pools/a%2Fb.c/history", 200, `"points":[],"changes":[]`},
		{"GET /v1/pools/other", 404, "no such pool"},
		{"GET /v1/pools/other/history", 404, "no such pool"},
		{"GET /v1/pools/", 404, "leave out the final slash"},
		{"GET /v2", 404, "try /v1/pools"},
		{"GET /v1/pools/ingest/pause", 405, "use POST"},
		{"DELETE /v1/pools/ingest", 405, "use GET"},
		{"GET /", 200, "<title>qscaled</title>"},
		{"GET /assets/uplot/LICENSE", 200, "MIT License"},
		{"GET /assets/uplot", 404, "no such route"},
		{"GET /assets/%2E%2E/web.go", 404, "no such route"},
		{"GET /dashboard/overview?limit=-1", 400, "limit must be"},
	} {
		t.Run(c.request, func(t *testing.T) {
			reply := ask(handler, c.request, "")
			expect(t, reply, c.status, c.text)
			if policy := reply.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("content policy: %q", policy)
			}
		})
	}
}

func TestProbesSayWhatIsWrong(t *testing.T) {
	backend := webtest.New()
	backend.Edit(func(state *webtest.State) { state.Unready = errors.New("3 pools not polled") })
	expect(t, ask(handlerFor(backend), "GET /readyz", ""), 503, "3 pools not polled")
	expect(t, ask(handlerFor(backend), "GET /healthz", ""), 200, "ok")
	backend.Edit(func(state *webtest.State) { state.Unhealthy = errors.New("a loop is stuck") })
	expect(t, ask(handlerFor(backend), "GET /healthz", ""), 503, "a loop is stuck")
}

func TestNoPoolsIsAnEmptyArray(t *testing.T) {
	expect(t, ask(handlerFor(webtest.New()), "GET /v1/pools", ""), 200, "[]")
}

func TestPoolsAreCompressedOnlyOnRequest(t *testing.T) {
	pools := append(webtest.Many(50), webtest.Incident())
	handler := handlerFor(webtest.New(pools...))
	for offer, compressed := range map[string]bool{"": false, "br": false, "gzip;q=0": false, "gzip; q=0.0": false, "gzip": true, "br, GZIP;q=0.5": true} {
		reply := ask(handler, "GET /v1/pools", "", "Accept-Encoding: "+offer)
		if got := reply.Header().Get("Content-Encoding") == "gzip"; got != compressed {
			t.Fatalf("offered %q: compressed = %v", offer, got)
		}
		var body io.Reader = reply.Body
		if compressed {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		var got []*api.Pool
		if err := json.NewDecoder(body).Decode(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(pools, got); diff != "" {
			t.Errorf("offered %q:\n%s", offer, diff)
		}
	}
}

func TestUnchangedAssetIsNotSentAgain(t *testing.T) {
	handler := handlerFor(webtest.New())
	tag := ask(handler, "GET /assets/main.js", "").Header().Get("ETag")
	expect(t, ask(handler, "GET /assets/main.js", "", "If-None-Match: "+tag), 304, "")
	expect(t, ask(handler, "GET /assets/dom.js", "", "If-None-Match: "+tag), 200, "export")
}

func BenchmarkList(b *testing.B) {
	for _, path := range []string{"/dashboard/overview", "/v1/pools"} {
		for _, pools := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d", path[1:], pools), func(b *testing.B) {
				handler := handlerFor(webtest.New(webtest.Many(pools)...))
				b.ReportAllocs()
				for b.Loop() {
					ask(handler, "GET "+path, "", "Accept-Encoding: gzip")
				}
			})
		}
	}
}
