package notify

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestCredentialsRotateOverMutualTLS(t *testing.T) {
	certificates, requests := testserver.NewCertificates(t), make(chan string, 2)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("Content-Type"), " ", string(body))
	}))
	server.TLS = certificates.Server(t)
	server.StartTLS()
	defer server.Close()

	dir := t.TempDir()
	e := newEndpoint(address{urlFile: dir + "/url", tokenFile: dir + "/token", tls: certificates.Client()}, "")
	defer e.close()
	if err := e.post(t.Context(), nil); err == nil || !strings.HasPrefix(err.Error(), "url_file cannot be read") {
		t.Errorf("with no file: %v", err)
	}
	for _, version := range []string{"one", "another"} {
		testserver.WriteFile(t, dir, "url", server.URL+"/"+version+"\n")
		testserver.WriteFile(t, dir, "token", version+"\n")
		if err := e.post(t.Context(), []byte("{}")); err != nil {
			t.Fatal(err)
		}
		expect(t, []string{<-requests}, "POST /"+version+" Bearer "+version+" application/json {}")
	}
}

func TestErrorsSayWhatToDoAndHoldNoPartOfTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("reply") {
		case "echo":
			http.Error(w, "Cannot POST "+r.URL.String()+" "+r.Header.Get("Authorization"), http.StatusNotFound)
		case "segment":
			http.Error(w, "private_path", http.StatusNotFound)
		case "code":
			http.Error(w, "channel_is_archived", http.StatusGone)
		case "redirect":
			http.Redirect(w, r, "/private_path/elsewhere", http.StatusFound)
		case "busy":
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	for _, c := range []struct {
		base, reply, want string
		permanent         bool
		wait              time.Duration
	}{
		{"http://user:private@" + host, "echo", "404 Not Found: check url", false, 0},
		{server.URL, "segment", "404", false, 0},
		{server.URL, "code", "(channel_is_archived)", false, 0},
		{server.URL, "redirect", "the address it redirects to", false, 0},
		{server.URL, "busy", "429", false, 7 * time.Second},
		{server.URL, "", "check the credentials", false, 0},
		{"https://" + host, "", "check url and tls", false, 0},
		{"http://127.0.0.1:" + testserver.Port(t), "", "connection refused", false, 0},
		{"private://" + host, "", "must start with https://", false, 0},
	} {
		e := newEndpoint(address{url: c.base + "/private_path?key=private&reply=" + c.reply, token: "private-token"}, "")
		err := e.post(t.Context(), nil)
		e.close()
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "private") || strings.Contains(text, "127.0.0.1") {
			t.Errorf("got %v, want %q and no secret", err, c.want)
		}
		if reply, ok := errors.AsType[*statusError](err); (ok && reply.permanent()) != c.permanent || (ok && reply.retryAfter != c.wait) {
			t.Errorf("%v: want permanent %t, wait %s", err, c.permanent, c.wait)
		}
	}
}

func TestRetryAfterHeader(t *testing.T) {
	now := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-3": 0, "NaN": 0, "30": 30 * time.Second, "1e300": longestRetryAfter,
		"Mon, 05 Jan 2026 09:02:00 GMT": 2 * time.Minute, "Mon, 05 Jan 2026 08:00:00 GMT": 0,
	} {
		expect(t, []time.Duration{retryAfter(header, now)}, want)
	}
}

func TestValidate(t *testing.T) {
	const url = "https://receiver.example/private"
	for _, c := range []struct {
		config Config
		keys   []string
	}{
		{WebhookConfig{URL: url, TokenFile: "t"}, nil},
		{SlackConfig{URLFile: "u"}, nil},
		{AlertmanagerConfig{URL: url, Labels: []string{"env = production", "severity=page"}}, nil},
		{SlackConfig{}, []string{"url"}},
		{SlackConfig{URL: "receiver.example/private"}, []string{"url"}},
		{WebhookConfig{URL: url, URLFile: "u", Token: "private", TokenFile: "t", TLS: connect.TLS{CertFile: "c"}}, []string{"url_file", "token_file", "tls.key_file"}},
		{AlertmanagerConfig{URL: url, Labels: []string{"env", "a-b=c", "pool=x"}}, []string{"labels[0]", "labels[1]", "labels[2]"}},
	} {
		var keys []string
		if err := c.config.Validate(); err != nil {
			for line := range strings.Lines(err.Error()) {
				keys = append(keys, strings.Split(line, ":")[0])
				if strings.Contains(line, "private") {
					t.Errorf("a secret is in %q", line)
				}
			}
		}
		expect(t, keys, c.keys...)
	}
}
