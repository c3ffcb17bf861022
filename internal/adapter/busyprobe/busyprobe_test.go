package busyprobe_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
)

func TestWorkerInDoubtIsBusy(t *testing.T) {
	worker := func(status int, body string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.WriteHeader(status); r.URL.Path == "/busy" {
				_, _ = io.WriteString(w, body)
			}
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	got := busyprobe.Config{}.Idle(t.Context(), []string{
		worker(200, "0\n"), worker(200, "False"), worker(200, "idle"), worker(200, "3"), worker(200, ""), worker(500, "0"), "",
	})
	if want := []bool{true, true, true, false, false, false, false}; !slices.Equal(got, want) {
		t.Errorf("idle: %v, want %v", got, want)
	}
}
