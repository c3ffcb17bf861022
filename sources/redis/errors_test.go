package redis

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

func TestSlipsSayWhatToChange(t *testing.T) {
	s := startServer(t, "list")
	s.do(t, "xadd", "events", "*", "job", "x")
	s.do(t, "rpush", "jobs", "x")
	s.do(t, "set", "counter", 1)
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	webAddress := web.Listener.Addr().String()

	for want, cfg := range map[string]Config{
		"no database 99: correct the database number in url": {URL: "redis://" + s.Addr + "/99", Queue: "jobs"},
		"check that url names a Redis server":                {URL: "redis://" + webAddress, Queue: "jobs"},
		"does not speak TLS: use redis://":                   {URL: "rediss://" + webAddress, Queue: "jobs"},
		`"jobs" is a list: set layout = "list"`:              {URL: s.URL, Queue: "jobs", Layout: "stream", Group: "g"},
		`"counter" is a string`:                              {URL: s.URL, Queue: "counter"},
	} {
		sourcetest.ExpectError(t, open(t, cfg), want)
	}

	sourcetest.ExpectError(t, s.open(t, Config{Queue: "events"}), `"events" is a stream: set layout = "stream"`)
	s.allow(t, "-type")
	sourcetest.ExpectError(t, s.open(t, Config{Queue: "events"}), `a stream needs layout = "stream"`)

	// Whether a plain Redis answers a handshake or waits depends on its random bytes.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := open(t, Config{URL: "rediss://" + s.Addr, Queue: "jobs"}).Read(ctx); !strings.Contains(fmt.Sprint(err), "use redis://") {
		t.Errorf("TLS to a plain server gave %v", err)
	}
}
