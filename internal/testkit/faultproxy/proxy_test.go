package faultproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestFaultsReachOpenConnectionsAndLift(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	proxy := Start(t, server.Listener.Addr().String())
	proxy.SetDelay(time.Millisecond)
	client := &http.Client{Transport: &http.Transport{}}
	get := func(timeout time.Duration) string {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+proxy.Addr, nil)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		return fmt.Sprintf("%d, %d bytes: %.40s", response.StatusCode, len(body), body)
	}

	for fault, want := range map[Fault]string{
		Slow: "hello", Hanging: "deadline exceeded", TooManyRequests: "429,", ServerError: "500,",
		Garbage: "this is no reply", Endless: "200, 1048576 bytes",
	} {
		proxy.Set(None)
		if got := get(time.Minute); !strings.Contains(got, "hello") {
			t.Fatalf("before %s: %s", fault, got)
		}
		proxy.Set(fault)
		timeout := time.Minute
		if fault == Hanging {
			timeout = 20 * time.Millisecond
		}
		if got := get(timeout); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", fault, got, want)
		}
	}

	client.CloseIdleConnections()
	testserver.Eventually(t, func() error {
		if proxy.Open() != 0 || proxy.Total() == 0 {
			return fmt.Errorf("%d connections open of %d", proxy.Open(), proxy.Total())
		}
		return nil
	})

	proxy.Set(Refused)
	if _, err := net.Dial("tcp", proxy.Addr); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dial while refusing: %v", err)
	}
	proxy.Set(None)
	if got := get(time.Minute); !strings.Contains(got, "hello") {
		t.Errorf("after refusing: %s", got)
	}
}

func TestGarbageGreetsASilentClient(t *testing.T) {
	proxy := Start(t, "127.0.0.1:1")
	proxy.Set(Garbage)
	conn, err := net.Dial("tcp", proxy.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if got, _ := io.ReadAll(conn); string(got) != nonsense {
		t.Errorf("got %q", got)
	}
}
