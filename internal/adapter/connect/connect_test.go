package connect_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

func TestURLErrorsNeverQuoteThePassword(t *testing.T) {
	for _, raw := range []string{"app:hunter2@host", "ftp://app:hunter2@host", "redis://app:hunter2/x@host", "redis://app:hunter2@", "redis://app:hunter2@host:99999"} {
		if _, err := connect.ParseURL(raw, "redis"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", raw, err)
		}
	}
}

func TestAPasswordThatPassesForAPortIsRefused(t *testing.T) {
	for raw, valid := range map[string]bool{
		"postgres://u:12#ab@host/app":            false,
		"postgres://u:12?ab@host/app":            false,
		"postgres://u:12/ab@host/app":            false,
		"postgres://u:#ab@host/app":              false,
		"postgres://u:a@b#c@host/app":            false,
		"https://u:12#ab@host":                   false,
		"https://u:12?ab@host/queue?name=mail":   false,
		"postgres://u:12%23ab@host/app":          true,
		"postgres://host:5432/app?user=me@azure": true,
		"postgres://host:5432/a%40b":             true,
		"https://host:8443/hooks/id@tenant":      true,
		"https://host:8443?to=me@example.com":    true,
	} {
		_, err := connect.ParseURL(raw, "postgres", "https")
		if (err == nil) != valid || err != nil && !strings.Contains(err.Error(), "percent-encode") {
			t.Errorf("%s: got %v", raw, err)
		}
	}
}

func TestReplyLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 100)) }))
	defer server.Close()
	for limit, want := range map[int64]error{100: nil, 99: connect.ErrReplyTooLarge} {
		response, err := (&http.Client{Transport: connect.LimitReplies(server.Client().Transport, limit)}).Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if !errors.Is(err, want) || int64(len(body)) != limit {
			t.Errorf("limit %d: %d bytes, %v", limit, len(body), err)
		}
	}
}

type client struct{ closes int }

func (c *client) Close() error {
	c.closes++
	return nil
}

func TestSharedClientClosesAfterItsLastUser(t *testing.T) {
	var shared connect.Shared[string, *client]
	open := func() (*client, error) { return &client{}, nil }
	first, releaseFirst, _ := shared.Acquire("server", open)
	second, releaseSecond, _ := shared.Acquire("server", open)
	if err := errors.Join(releaseFirst(), releaseFirst()); err != nil || first != second || first.closes != 0 {
		t.Fatalf("error %v, shared %t, closes %d", err, first == second, first.closes)
	}
	if err := releaseSecond(); err != nil || first.closes != 1 {
		t.Fatalf("error %v, closes %d", err, first.closes)
	}
	if third, _, _ := shared.Acquire("server", open); third == first {
		t.Error("a closed client was handed out")
	}
}
