package nomadconn

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// echo answers with a JSON string that tells what it was sent.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	fmt.Fprintf(w, `"%s %s %s:%s"`, r.URL.RawQuery, r.Header.Get("X-Nomad-Token"), user, password)
})

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func get(ctx context.Context, client *Client) (reply string, err error) {
	_, err = client.Get(ctx, "/v1/test", &reply)
	return reply, err
}

// want checks that the reply, or else the error, holds the text.
func want(t *testing.T, client *Client, text string) {
	t.Helper()
	if reply, err := get(t.Context(), client); !strings.Contains(fmt.Sprint(reply, err), text) {
		t.Errorf("got %q and error %v, want %q", reply, err, text)
	}
}

func TestSettingsOutrankTheEnvironment(t *testing.T) {
	address := serve(t, echo)
	for name, value := range map[string]string{"ADDR": address, "NAMESPACE": "n1", "REGION": "r1", "TOKEN": "t1", "HTTP_AUTH": "u1:p1"} {
		t.Setenv("NOMAD_"+name, value)
	}
	want(t, testkit.Open(t, new(Agents).Open, Settings{}), "namespace=n1&region=r1 t1 u1:p1")

	t.Setenv("NOMAD_ADDR", "nomad:4646")
	if err := (Settings{}).Validate(); !strings.Contains(fmt.Sprint(err), "NOMAD_ADDR must start with") {
		t.Errorf("a bad NOMAD_ADDR gave %v", err)
	}
	own := Settings{Address: strings.Replace(address, "//", "//u2:p2@", 1), Namespace: "n2", Region: "r2", Token: "t2"}
	want(t, testkit.Open(t, new(Agents).Open, own), "namespace=n2&region=r2 t2 u2:p2")
}

func TestTokenFileMayArriveLateAndChange(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "inherited")
	dir := t.TempDir()
	client := testkit.Open(t, new(Agents).Open, Settings{Address: serve(t, echo), TokenFile: filepath.Join(dir, "token")})
	want(t, client, "no such file")
	for _, token := range []string{"first", "the-second"} {
		testserver.WriteFile(t, dir, "token", token+"\n")
		want(t, client, " "+token+" ")
	}
}

func TestUnixSocket(t *testing.T) {
	socket := filepath.Join(testserver.Dir(t), "api.sock")
	client := testkit.Open(t, new(Agents).Open, Settings{Address: "unix://" + socket})
	want(t, client, "cannot reach Nomad at unix://")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: echo}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	want(t, client, "namespace=default")
}

func TestMutualTLS(t *testing.T) {
	certificates := testserver.NewCertificates(t)
	server := httptest.NewUnstartedServer(echo)
	server.TLS = certificates.Server(t)
	server.StartTLS()
	defer server.Close()
	want(t, testkit.Open(t, new(Agents).Open, Settings{Address: server.URL}), "check tls.ca_file")

	late, caDir := certificates.Client(), t.TempDir()
	late.CAFile = filepath.Join(caDir, "ca.pem")
	client := testkit.Open(t, new(Agents).Open, Settings{Address: server.URL, TLS: late})
	want(t, client, "no such file")
	if err := os.Symlink(certificates.CAFile, late.CAFile); err != nil {
		t.Fatal(err)
	}
	want(t, client, "namespace=default")

	t.Setenv("NOMAD_CLIENT_CERT", certificates.CertFile)
	t.Setenv("NOMAD_CLIENT_KEY", certificates.KeyFile)
	for name, value := range map[string]string{"NOMAD_CACERT": certificates.CAFile, "NOMAD_CAPATH": caDir, "NOMAD_SKIP_VERIFY": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			want(t, testkit.Open(t, new(Agents).Open, Settings{Address: server.URL}), "namespace=default")
		})
	}
	t.Setenv("NOMAD_SKIP_VERIFY", "true")
	t.Setenv("NOMAD_TLS_SERVER_NAME", "other")
	want(t, testkit.Open(t, new(Agents).Open, Settings{Address: server.URL, TLS: certificates.Client()}), "cannot trust")

	if err := (Settings{Address: "http://127.0.0.1:1", TLS: certificates.Client()}).Validate(); err == nil {
		t.Error("tls settings were accepted for a plain connection")
	}
}

func TestBadReplies(t *testing.T) {
	const token = "the-secret-token"
	endless := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, `"`)
			for chunk := strings.Repeat(token, 1000); r.Context().Err() == nil; {
				fmt.Fprint(w, chunk)
			}
		}
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect") })
	for text, handler := range map[string]http.HandlerFunc{
		"reply is too large":         endless(http.StatusOK),
		"answered 500":               endless(http.StatusInternalServerError),
		"has the policy":             endless(http.StatusForbidden),
		"http_max_conns_per_client":  endless(http.StatusTooManyRequests),
		"redirects are not followed": http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"is Nomad's HTTP address": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip") // unpacking it would escape the size limit
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, `"unasked for"`)
			_ = packed.Close()
		},
	} {
		_, err := get(t.Context(), testkit.Open(t, new(Agents).Open, Settings{Address: serve(t, handler), Token: token}))
		if got := fmt.Sprint(err); !strings.Contains(got, text) || strings.Contains(got, token) || len(got) > 400 {
			t.Errorf("got %.500q, want a short error with %q and no token", got, text)
		}
	}
}

func TestAHangingAgentDoesNotOutlastTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := get(ctx, testkit.Open(t, new(Agents).Open, Settings{Address: address})); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAChunkedReplyKeepsItsConnection(t *testing.T) {
	var first atomic.Pointer[string]
	client := testkit.Open(t, new(Agents).Open, Settings{Address: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if first.CompareAndSwap(nil, &r.RemoteAddr); *first.Load() != r.RemoteAddr {
			t.Error("opened another connection")
		}
		fmt.Fprint(w, `{}`)
		_ = http.NewResponseController(w).Flush()
		fmt.Fprintln(w)
	})})
	for range 20 {
		if _, err := client.Get(t.Context(), "/v1/test", &struct{}{}); err != nil {
			t.Fatal(err)
		}
	}
}

// The fake stalls as Nomad does: it goes on counting a call that its client has abandoned.
func TestAStallDoesNotFailReadsAtTheLimitOnConnections(t *testing.T) {
	const limit = fair.MaxConns + 2
	var working atomic.Int64
	stall := make(chan struct{})
	endStall := sync.OnceFunc(func() { close(stall) })
	client := testkit.Open(t, new(Agents).Open, Settings{Address: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		defer working.Add(-1)
		if working.Add(1) > limit {
			w.WriteHeader(http.StatusTooManyRequests)
			endStall()
			return
		}
		<-stall
		fmt.Fprint(w, `{}`)
	})})
	var reading sync.WaitGroup
	for i := range 3 * limit {
		reading.Go(func() {
			if _, err := client.Get(t.Context(), fmt.Sprint("/v1/job/", i), &struct{}{}); err != nil {
				t.Error(err)
			}
		})
	}
	reading.Wait()
}
