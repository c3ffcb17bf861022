package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func open(t *testing.T, settings Settings) *Endpoint {
	t.Helper()
	sourcetest.ExpectProblems(t, settings.Check().Err())
	endpoint := new(Clients).Open(settings)
	t.Cleanup(func() { _ = endpoint.Close() })
	return endpoint
}

// get returns the body, or the error as a caller would report it.
func get(t *testing.T, endpoint *Endpoint) string {
	body, err := endpoint.Get(t.Context(), nil)
	if err != nil {
		return endpoint.Scrub(err).Error()
	}
	return string(body)
}

func echo(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprintf(w, "%s %s|%s", r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
}

func TestLogins(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	for want, settings := range map[string]Settings{
		"/ Bearer a-token|":  {URL: server.URL, Token: "a-token"},
		"/ Basic dTpw|":      {URL: server.URL, Username: "u", Password: "p"},
		"/a Basic dTpw|":     {URL: strings.Replace(server.URL, "//", "//u:p@", 1) + "/a"},
		"/ |key: with colon": {URL: server.URL, Headers: []string{"x-api-key:  key: with colon"}},
	} {
		if got := get(t, open(t, settings)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSecretFilesAreRereadAndHidden(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	dir := t.TempDir()
	endpoint := open(t, Settings{URLFile: dir + "/url", TokenFile: dir + "/token", HeadersFile: dir + "/headers"})
	if got := get(t, endpoint); !strings.Contains(got, "no such file") {
		t.Errorf("before the files exist: %s", got)
	}
	for _, version := range []string{"the-first", "and-second"} {
		testserver.WriteFile(t, dir, "url", server.URL+"/"+version)
		testserver.WriteFile(t, dir, "token", "token-"+version+"\n")
		testserver.WriteFile(t, dir, "headers", "X-Other: 1\r\n\r\nX-Api-Key: key-"+version+"\r\n")
		got := get(t, endpoint)
		if want := fmt.Sprintf("/%s Bearer token-%[1]s|key-%[1]s", version); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if quoted := endpoint.Scrub(errors.New(got)).Error(); quoted != "[hidden] Bearer [hidden]|[hidden]" {
			t.Errorf("quoted back as %q", quoted)
		}
	}
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	routes := http.NewServeMux()
	routes.HandleFunc("/queue/", echo)
	routes.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	routes.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	server := httptest.NewServer(routes)
	defer server.Close()
	for path, want := range map[string]string{"/queue": "/queue/ |key", "/away": "final address", "/loop": "final address"} {
		if got := get(t, open(t, Settings{URL: server.URL + path, Headers: []string{"X-Api-Key: key"}})); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", path, got, want)
		}
	}
	if strayed.Load() {
		t.Error("the request followed a redirect to another server")
	}
}

func TestTLS(t *testing.T) {
	certificates := testserver.NewCertificates(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.TLS = certificates.Server(t)
	server.StartTLS()
	defer server.Close()
	for want, settings := range map[string]connect.TLS{"/ |": certificates.Client(), "unknown authority": {}} {
		if got := get(t, open(t, Settings{URL: server.URL, TLS: settings})); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	sourcetest.ExpectProblems(t, Settings{Password: "p", Headers: []string{"no colon", "A: b\r\nC: d"}}.Check().Err(),
		"url", "username", "headers[0]", "headers[1]")
	sourcetest.ExpectProblems(t, Settings{URL: "http://app", Username: "u", Token: "t", TokenFile: "f", TLS: connect.TLS{CAFile: "ca"}}.Check().Err(),
		"token", "token_file", "tls")
}
