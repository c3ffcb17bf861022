package awsconn

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func newSQS(t *testing.T, settings Settings) *Client[*sqs.Client] {
	client := NewClient(settings, func(cfg aws.Config) *sqs.Client { return sqs.NewFromConfig(cfg) })
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// ask returns what an echo server says, or the error's text.
func ask(t *testing.T, client *Client[*sqs.Client]) string {
	reply, err := Call(t.Context(), client, "sqs:GetQueueUrl", (*sqs.Client).GetQueueUrl, &sqs.GetQueueUrlInput{QueueName: new("q")})
	if err != nil {
		return err.Error()
	}
	return aws.ToString(reply.QueueUrl)
}

// scope returns the key and region that a request was signed with.
func scope(r *http.Request) (key, region string) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	parts := strings.Split(credential, "/")
	return parts[0], parts[2]
}

// echo answers with its name and the caller's region.
func echo(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, region := scope(r)
		_, _ = fmt.Fprintf(w, `{"QueueUrl":"%s in %s"}`, name, region)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func expectText(t *testing.T, got string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			t.Errorf("got %q, want %q in it", got, phrase)
		}
	}
}

func TestSettingsOutrankTheEnvironment(t *testing.T) {
	setting, global, service, fallback := serve(t, echo("setting")), serve(t, echo("global")), serve(t, echo("service")), serve(t, echo("fallback"))
	profiles := testserver.WriteFile(t, t.TempDir(), "config", "[profile ops]\nregion = sa-east-1\n")
	for _, c := range []struct {
		settings    Settings
		environment map[string]string
		want        string
	}{
		{Settings{}, nil, "global in us-east-1"},
		{Settings{Region: "eu-west-1"}, map[string]string{"AWS_ENDPOINT_URL_SQS": service}, "service in eu-west-1"},
		{Settings{Endpoint: setting}, map[string]string{"AWS_ENDPOINT_URL_SQS": service}, "setting in us-east-1"},
		{Settings{Endpoint: setting}, map[string]string{"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}, "setting in us-east-1"},
		{Settings{DefaultEndpoint: fallback}, nil, "global in us-east-1"},
		{Settings{DefaultEndpoint: fallback}, map[string]string{"AWS_ENDPOINT_URL": ""}, "fallback in us-east-1"},
		{Settings{}, map[string]string{"AWS_REGION": "", "AWS_DEFAULT_REGION": "eu-north-1"}, "global in eu-north-1"},
		{Settings{}, map[string]string{"AWS_REGION": "", "AWS_CONFIG_FILE": profiles, "AWS_PROFILE": "ops"}, "global in sa-east-1"},
		{Settings{}, map[string]string{"AWS_PROFILE": "typo"}, "typo"},
		{Settings{}, map[string]string{"AWS_REGION": ""}, "set region, or AWS_REGION"},
		{Settings{}, map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no AWS credentials"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Setenv("AWS_ENDPOINT_URL", global)
			for name, value := range c.environment {
				t.Setenv(name, value)
			}
			expectText(t, ask(t, newSQS(t, c.settings)), c.want)
		})
	}
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	certificates := testserver.NewCertificates(t)
	server := httptest.NewUnstartedServer(echo("private"))
	server.TLS = certificates.Server(t)
	server.StartTLS()
	defer server.Close()
	with := func(tls connect.TLS) string { return ask(t, newSQS(t, Settings{Endpoint: server.URL, TLS: tls})) }

	expectText(t, with(certificates.Client()), "private in")
	expectText(t, with(connect.TLS{CAFile: "/no/such.pem"}), "tls.ca_file")
	noCA := connect.TLS{CertFile: certificates.CertFile, KeyFile: certificates.KeyFile}
	expectText(t, with(noCA), "unknown authority")
	t.Setenv("AWS_CA_BUNDLE", certificates.CAFile)
	expectText(t, with(noCA), "private in")
}

func TestRotatedKeysNeedNoRestart(t *testing.T) {
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if key, _ := scope(r); key != "new-key" {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"__type":"ExpiredTokenException"}`)
			return
		}
		echo("accepted")(w, r)
	})
	dir := t.TempDir()
	write := func(key string) string {
		return testserver.WriteFile(t, dir, "credentials", "[default]\naws_access_key_id = "+key+"\naws_secret_access_key = s\n")
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write("old-key"))
	client := newSQS(t, Settings{Endpoint: endpoint})
	expectText(t, ask(t, client), "ExpiredTokenException", "check the AWS_* variables")
	write("new-key")
	testserver.Eventually(t, func() error {
		if got := ask(t, client); !strings.HasPrefix(got, "accepted") {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func TestErrorsHoldNoSecret(t *testing.T) {
	const token = "session/token+hunter2"
	t.Setenv("AWS_SESSION_TOKEN", token)
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, `{"__type":"InvalidSignatureException","message":"should have been\nx-amz-security-token:%s %s"}`,
			r.Header.Get("X-Amz-Security-Token"), strings.Repeat("and more ", 1000))
	})
	quoted := ask(t, newSQS(t, Settings{Endpoint: endpoint}))
	expectText(t, quoted, "been x-amz-security-token:[hidden]")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_CONFIG_FILE", testserver.WriteFile(t, t.TempDir(), "config", "[default]\ncredential_process = echo SecretAccessKey hunter2\n"))
	printed := ask(t, newSQS(t, Settings{Endpoint: endpoint}))
	expectText(t, printed, "credential_process did not print valid JSON")

	for _, text := range []string{quoted, printed} {
		if strings.Contains(text, "hunter2") || len(text) > 2*maxCauseRunes {
			t.Errorf("got %q", text)
		}
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	elsewhere := serve(t, echo("redirected"))
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"__type":"AccessDeniedException","message":"No."}`, "AccessDeniedException: No; allow sqs:GetQueueUrl in qscaled's IAM policy"},
		{400, `{"__type":"ThrottlingException"}`, "ThrottlingException; AWS is throttling"},
		{429, "slow down", "HTTP 429 with no readable AWS reply; AWS is throttling"},
		{502, "<html>", "HTTP 502 with no readable AWS reply; check region, endpoint"},
		{307, "", "HTTP 307"},
		{0, `{"QueueUrl":"` + strings.Repeat("a", maxReplyBytes), "reply is too large"},
	} {
		calls := make(chan struct{}, 10)
		endpoint := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			calls <- struct{}{}
			w.Header().Set("Location", elsewhere)
			w.WriteHeader(cmp.Or(c.status, http.StatusOK))
			_, _ = io.WriteString(w, c.body)
		})
		if expectText(t, ask(t, newSQS(t, Settings{Endpoint: endpoint})), c.want); len(calls) != 1 {
			t.Errorf("%s: made %d calls, want 1", c.want, len(calls))
		}
	}
}

func TestAClosedConnectionIsRetriedOnce(t *testing.T) {
	closing := func(sent string, linger int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, sent)
			_ = conn.(*net.TCPConn).SetLinger(linger)
			_ = conn.Close()
		}
	}
	for name, c := range map[string]struct {
		fault         http.HandlerFunc
		faults, calls int32
		answered      bool
	}{
		"closed":            {closing("", -1), 1, 2, true},
		"reset":             {closing("", 0), 1, 2, true},
		"closed in a reply": {closing("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"Queue", -1), 1, 2, true},
		"closed every time": {closing("", -1), 9, 2, false},
		"a server's error":  {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, 1, 1, false},
	} {
		var calls atomic.Int32
		got := ask(t, newSQS(t, Settings{Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) <= c.faults {
				c.fault(w, r)
			} else {
				echo("answered")(w, r)
			}
		})}))
		if strings.HasPrefix(got, "answered") != c.answered || calls.Load() != c.calls {
			t.Errorf("%s: got %q after %d calls, want %d", name, got, calls.Load(), c.calls)
		}
	}
}
