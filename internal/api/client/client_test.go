package client

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode"

	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestAddress(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:9712":   "http://127.0.0.1:9712",
		"host:80/qscaled/": "http://host:80/qscaled",
		":9712":            "http://127.0.0.1:9712",
		"0.0.0.0:9712":     "http://127.0.0.1:9712",
		"[::]:9712":        "http://127.0.0.1:9712",
		"[::1]:9712":       "http://[::1]:9712",

		"https://example.com/ops/qscaled/#/pools/ingest": "https://example.com/ops/qscaled",

		"":           "needs a host and a port",
		"9712":       "needs a host and a port",
		"host:":      "needs a host and a port",
		"host:99999": "has a port above 65535",
		"ftp://host": "must start with http:// or https://",
	} {
		var got string
		if base, err := parseAddress(" " + address + "\n"); err != nil {
			got = err.Error()
		} else {
			got = base.String()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}

func clientOf(t *testing.T, address string) *Client {
	t.Helper()
	c, err := New(address)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnyNameWorksBehindAPrefix(t *testing.T) {
	for _, name := range []string{"a.b-c", "a/b?c#d %", ".", ".."} {
		handler := web.Handler(web.Options{Backend: webtest.New(webtest.Quiet(name)), Token: func() (string, error) { return "t", nil }})
		server := httptest.NewServer(http.StripPrefix("/ops", handler))
		defer server.Close()
		c := clientOf(t, server.URL+"/ops/")
		if _, err := c.Apply(t.Context(), "t", name, Pin(3, 0)); err != nil {
			t.Fatalf("%q: %v", name, err)
		}
		if pool, _, err := c.Pool(t.Context(), name); err != nil || *pool.Override.Pin != 3 {
			t.Errorf("%q: got %+v, %v", name, pool, err)
		}
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	const token, password = "correct-horse", "hunter2"
	answer := func(status int, body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	for _, c := range []struct {
		want    string
		handler http.Handler
	}{
		{"does not seem to be qscaled", answer(200, "<html>")},
		{"does not seem to be qscaled", answer(200, "{}")},
		{"HTTP 404, so it does not seem to be qscaled", answer(404, "not found")},
		{"check that the daemon behind it is running", answer(502, "<html>")},
		{"needs no login", answer(401, "<html>")},
		{"redirects to /elsewhere", answer(307, "")},
		{"bad\ufffd[2J thing", answer(500, `{"error":"bad\u001b[2J\nthing"}`)},
		{"check the path in the address", web.Handler(web.Options{Backend: webtest.New()})},
		{"check that it is running", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })},
	} {
		server := httptest.NewServer(c.handler)
		defer server.Close()
		daemon := clientOf(t, strings.Replace(server.URL, "//", "//user:"+password+"@", 1)+"/prefix")
		_, daemonErr := daemon.Daemon(t.Context())
		_, _, poolsErr := daemon.Pools(t.Context(), nil)
		_, applyErr := daemon.Apply(t.Context(), token, "ingest", Resume())
		for _, err := range []error{daemon.Health(t.Context()), daemonErr, poolsErr, applyErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Errorf("got %q, want %q", err, c.want)
			}
		}
	}
}

func TestTLSMistakes(t *testing.T) {
	plain, secure := httptest.NewServer(http.NotFoundHandler()), httptest.NewUnstartedServer(http.NotFoundHandler())
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	for address, want := range map[string]string{secure.URL: "SSL_CERT_FILE", "https://" + plain.Listener.Addr().String(): "leave https:// out"} {
		if err := clientOf(t, address).Health(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
