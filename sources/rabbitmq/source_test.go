package rabbitmq

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestValidateNamesEveryMistake(t *testing.T) {
	for name, test := range map[string]struct {
		cfg  Config
		keys []string
	}{
		"the least":             {Config{URL: "http://host", Queue: "q"}, nil},
		"nothing":               {Config{}, []string{"queue", "url"}},
		"the AMQP address":      {Config{URL: "amqps://u:hunter2@host", Queue: "q"}, []string{"url"}},
		"Celery's address":      {Config{URL: "pyamqp://u:hunter2@host/shop", Queue: "q"}, []string{"url"}},
		"a queue's address":     {Config{URL: "http://host/api/queues/%2F/q", Queue: "q"}, []string{"url"}},
		"a slash in a password": {Config{URL: "http://u:1/hunter2@host", Queue: "q"}, []string{"url"}},
		"a password, no user":   {Config{URL: "http://host", Password: "hunter2", Queue: "q"}, []string{"username"}},
		"TLS half set":          {Config{URL: "http://host", TLS: connect.TLS{KeyFile: "k"}, Queue: "q"}, []string{"tls.cert_file", "url"}},
		"secrets twice":         {Config{URL: "http://u@host", URLFile: "f", Password: "hunter2", PasswordFile: "f", Queue: "q"}, []string{"url_file", "password_file"}},
	} {
		t.Run(name, func(t *testing.T) {
			err := test.cfg.Validate()
			sourcetest.ExpectProblems(t, err, test.keys...)
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

// serve stands in for a broker, under a path prefix, in states that one healthy node cannot be put in.
func serve(t *testing.T, reply http.HandlerFunc) scaler.Source {
	mux := http.NewServeMux()
	mux.Handle("GET /broker/api/queues/", reply)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return open(t, Config{URL: server.URL + "/broker/api/", Queue: "jobs"})
}

func TestRepliesThatAreNoReading(t *testing.T) {
	for body, phrase := range map[string]string{
		`{"name":"jobs"}`:                      "no counts",
		`{"name":"jobs","messages_ready":-1}`:  "no counts",
		`{"state":"down","messages_ready":0}`:  `state "down"`,
		`{"state":"minority"}`:                 `state "minority"`,
		`<html>Please sign in to continue</p>`: "not the management API's",
	} {
		source := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		sourcetest.ExpectError(t, source, phrase)
	}
	sourcetest.ExpectError(t, serve(t, http.RedirectHandler("/login", http.StatusFound).ServeHTTP), "redirects are not followed")
}

// RabbitMQ 4.3 added this count, and the tests' broker is older.
func TestDelayedRetries(t *testing.T) {
	source := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.FormValue("columns"), "messages_delayed") {
			_, _ = io.WriteString(w, `{"type":"quorum","messages_ready":2,"messages_unacknowledged":1,"messages_delayed":7}`)
		}
	})
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 2, InFlight: count(1), Delayed: count(7)}})
}

func TestAgeUsesTheBrokersClock(t *testing.T) {
	then := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for head, age := range map[string]*float64{
		fmt.Sprint(then.Unix() - 90):              new(90.0),
		fmt.Sprint(then.UnixMicro() - 90_000_000): new(90.0),
		fmt.Sprint(then.Unix() + 90):              new(0.0),
		`0`:                                       nil,
		`""`:                                      nil,
	} {
		source := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", then.Format(http.TimeFormat))
			fmt.Fprintf(w, `{"messages_ready":1,"messages_unacknowledged":0,"message_stats":[],"head_message_timestamp":%s}`, head)
		})
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: count(0), OldestAgeSeconds: age}})
	}
}

func TestADateHeaderThatMerelyLagsIsIgnored(t *testing.T) {
	local := past.Add(1900 * time.Millisecond)
	if got := brokerTime(past.UTC().Format(http.TimeFormat), local); !got.Equal(local) {
		t.Errorf("got %s, want %s", got, local)
	}
}
