package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/store/state"
)

func TestASecretInTheWrongPlaceIsNotShown(t *testing.T) {
	// Like many servers, this one quotes the request in its refusal.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/late" {
			fmt.Fprint(w, `{"ready": 5, "oldest_age_seconds": 3600}`)
			return
		}
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(w, `{"status": "error", "error": "no route for %s"}`, r.URL)
	}))
	defer server.Close()

	// Each source maps to what its error must say.
	sources := map[string]string{
		`type = "http", url = "http://ADDR/SECRET/queue?key=SECRET"`:                                                                "check the path",
		`type = "http", url_file = "http://ADDR/SECRET"`:                                                                            "url_file",
		`type = "http", url = "http://ADDR", token_file = "SECRET"`:                                                                 "token_file",
		`type = "http", url = "http://ADDR", headers_file = "X-Key: SECRET"`:                                                        "headers_file",
		`type = "http", url = "https://ADDR", tls.ca_file = "SECRET"`:                                                               "tls.ca_file",
		`type = "http", url = "https://ADDR", tls.cert_file = "SECRET", tls.key_file = "SECRET"`:                                    "tls.key_file",
		`type = "prometheus", url = "http://ADDR/SECRET?key=SECRET", ready = "up"`:                                                  "no route for",
		`type = "redis", url = "redis://ADDR", queue = "q", password_file = "SECRET"`:                                               "password_file",
		`type = "rabbitmq", url = "http://u@ADDR", queue = "q", password_file = "SECRET"`:                                           "password_file",
		`type = "postgres", url_file = "postgres://u:SECRET@ADDR", query = "SELECT 1"`:                                              "url_file",
		`type = "mysql", url_file = "mysql://u:SECRET@ADDR", query = "SELECT 1"`:                                                    "url_file",
		`type = "nats", url = "nats://ADDR", stream = "s", consumer = "c", credentials_file = "SECRET"`:                             "credentials_file",
		`type = "kafka", brokers = ["ADDR"], topics = ["t"], group = "g", sasl = "plain", username = "u", password_file = "SECRET"`: "password_file",
		// This one's alert sets the notifiers to work.
		`type = "http", url = "http://ADDR/late"`: "",
	}
	config := `token_file = "SECRET"
[[notify]]
type = "slack"
url_file = "http://ADDR/SECRET"
[[notify]]
type = "webhook"
url = "http://ADDR"
token_file = "SECRET"
`
	causes := map[string]string{}
	for source, cause := range sources {
		name := fmt.Sprint("p", len(causes))
		causes[name] = cause
		config += fmt.Sprintf("[pools.%s]\nmin = 1\nmax = 2\nbacklog_per_worker = 1\nalert_age = \"1s\"\n%ssource = {%s}\n", name, quickPolls, source) +
			fmt.Sprintf("target = {type = \"nomad\", address = \"http://ADDR\", job = %q, token_file = \"SECRET\"}\n", name)
	}
	secret := rand.Text()
	d := start(t, strings.NewReplacer("SECRET", secret, "ADDR", server.Listener.Addr().String()).Replace(config))

	for _, view := range d.Pools(t) {
		if cause := causes[view.Pool]; !strings.Contains(view.QueueError, cause) || !strings.Contains(view.WorkersError, "token_file") {
			t.Errorf("got %q and %q, want them to name %s and token_file", view.QueueError, view.WorkersError, cause)
		}
	}
	eventually(t, func() error {
		for _, notifier := range []string{"slack", "webhook"} {
			if !regexp.MustCompile(`cannot notify.*` + notifier + `.*_file`).MatchString(d.Log()) {
				return fmt.Errorf("the log has no failure of the %s notifier", notifier)
			}
		}
		return nil
	})
	shown := map[string]string{}
	for _, route := range []string{"/v1/daemon", "/v1/pools", "/metrics", "/dashboard/overview"} {
		body, err := d.Get(route)
		must(t, err)
		shown[route] = body
	}
	for _, command := range []string{"check", "check --offline", "status", "explain p0", "pause p0"} {
		shown[command], _ = d.CLI(t, strings.Fields(command)...)
	}
	d.Stop()
	shown["the log"] = d.Log()
	for _, name := range []string{state.FileName, journal.FileName} {
		text, err := os.ReadFile(filepath.Join(d.StateDir, name))
		must(t, err)
		shown[name] = string(text)
	}
	for where, text := range shown {
		if at := strings.Index(text, secret); at >= 0 {
			t.Errorf("%s holds the secret: ...%s", where, text[max(0, at-150):at+len(secret)])
		}
	}
}
