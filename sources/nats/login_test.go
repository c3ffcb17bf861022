package nats

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestAccess(t *testing.T) {
	b := startBroker(t)
	b.consumer(t, "documents", jetstream.ConsumerConfig{})
	dated := sourcetest.Case{Want: counts(2, 0, 0), Oldest: b.publish(t, "documents.a", 2)}
	undated := sourcetest.Case{Want: counts(2, 0, 0)}

	t.Run("counts need no sight of messages", func(t *testing.T) {
		refusals := func() int { return strings.Count(b.Log(), "STREAM.MSG.GET") }
		quiet := b.open(t, Config{Stream: "documents", Username: "counter", Peek: new(false)})
		sourcetest.Expect(t, quiet, undated)
		sourcetest.ExpectAdvice(t, quiet)

		refused := b.open(t, Config{Stream: "documents", Username: "counter"})
		for range 5 {
			sourcetest.Expect(t, refused, undated)
		}
		sourcetest.ExpectAdvice(t, refused, "publish to $JS.API.STREAM.MSG.GET.documents")
		if got := refusals(); got > 1 {
			t.Errorf("the server logged %d refusals, want one", got)
		}
	})

	t.Run("a refusal names the permission", func(t *testing.T) {
		sourcetest.ExpectError(t, b.open(t, Config{Stream: "documents", Username: "mute"}), "publish to $JS.API.CONSUMER.INFO.documents.workers")
		confined := b.open(t, Config{Stream: "documents", Username: "confined"})
		for range 2 {
			sourcetest.ExpectError(t, confined, "inbox_prefix")
		}
		sourcetest.Expect(t, b.open(t, Config{Stream: "documents", Username: "confined", InboxPrefix: "_INBOX_qscaled"}), undated)
	})

	t.Run("a password file is reread", func(t *testing.T) {
		dir := t.TempDir()
		source := testkit.Open(t, new(Connector).Open, Config{URL: b.URL, Stream: "documents", Consumer: "workers", Username: "reader", PasswordFile: dir + "/password"})
		sourcetest.ExpectError(t, source, "no such file")
		testserver.WriteFile(t, dir, "password", "expired")
		sourcetest.ExpectError(t, source, "check username and password")
		testserver.WriteFile(t, dir, "password", password)
		sourcetest.Expect(t, source, dated)
	})

	t.Run("one server of several is enough", func(t *testing.T) {
		down := faultproxy.Start(t, b.Addr)
		down.Set(faultproxy.Refused)
		sourcetest.Expect(t, b.open(t, Config{Stream: "documents", URL: "nats://" + down.Addr + ", " + b.URL}), dated)
	})

	t.Run("broken replies", func(t *testing.T) {
		proxy := faultproxy.Start(t, b.Addr)
		source := b.open(t, Config{Stream: "documents", URL: "nats://" + proxy.Addr})
		sourcetest.Expect(t, source, dated)
		proxy.SetEndlessStart("MSG inbox 1 100000000\r\n")
		proxy.Set(faultproxy.Endless)
		sourcetest.ExpectError(t, source, "too large")

		proxy.Set(faultproxy.None)
		sourcetest.Expect(t, source, dated)
		proxy.Set(faultproxy.Garbage)
		sourcetest.ExpectError(t, source, "not in the NATS protocol")
	})

	t.Run("large messages do not add up to the limit", func(t *testing.T) {
		b.consumer(t, "large", jetstream.ConsumerConfig{})
		_, err := b.admin.Publish(t.Context(), "large.a", make([]byte, 1<<20-100))
		check(t, err)
		source := b.open(t, Config{Stream: "large"})
		for range 16 {
			sourcetest.ExpectAdvice(t, source)
		}
	})
}

func TestLogins(t *testing.T) {
	certificates := testserver.NewCertificates(t)
	tlsTable := fmt.Sprintf("tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 30", certificates.CAFile, certificates.CertFile, certificates.KeyFile)
	user := newKey(t, nkeys.CreateUser)
	trust, credentials := operatorMode(t, user)
	for name, test := range map[string]struct {
		server string
		client Config
		since  int
	}{
		"token":       {server: `authorization {token: "a-token"}`, client: Config{Token: "a-token"}},
		"nkey":        {server: "authorization {users = [{nkey: " + user.public + "}]}", client: Config{Credentials: user.seed}},
		"creds file":  {server: trust, client: Config{CredentialsFile: testserver.WriteFile(t, t.TempDir(), "user.creds", credentials)}},
		"certificate": {server: tlsTable + "}", client: Config{TLS: certificates.Client()}},
		"tls first":   {server: tlsTable + ", handshake_first: true}", client: Config{TLS: certificates.Client(), TLSFirst: true}, since: 10},
	} {
		t.Run(name, func(t *testing.T) {
			if test.since > 0 {
				startBroker(t).needs(t, test.since)
			}
			server := testserver.StartNATS(t, test.server)
			cfg := test.client
			cfg.URL, cfg.Stream, cfg.Consumer = server.URL, "absent", "workers"
			// Only a client that is logged in is told this.
			sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, cfg), `stream "absent" does not exist`)
			if test.since == 0 {
				sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, Config{URL: server.URL, Stream: "absent", Consumer: "workers"}), "(check ")
			}
		})
	}
}

type key struct {
	nkeys.KeyPair
	public, seed string
}

func newKey(t *testing.T, create func() (nkeys.KeyPair, error)) key {
	pair, err := create()
	check(t, err)
	public, _ := pair.PublicKey()
	seed, _ := pair.Seed()
	return key{pair, public, string(seed)}
}

// operatorMode returns a server's configuration, and the text of a .creds file that it trusts.
func operatorMode(t *testing.T, user key) (config, credentials string) {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	issue := func(issuer, subject key, claims string) string {
		token := encode(`{"typ":"JWT","alg":"ed25519-nkey"}`) + "." +
			encode(fmt.Sprintf(`{"jti":%q,"iat":1,"iss":%q,"sub":%q,"nats":{"version":2,%s}}`, rand.Text(), issuer.public, subject.public, claims))
		signature, err := issuer.Sign([]byte(token))
		check(t, err)
		return token + "." + encode(string(signature))
	}
	const unlimited = `"subs":-1,"data":-1,"payload":-1`
	operator, system, account := newKey(t, nkeys.CreateOperator), newKey(t, nkeys.CreateAccount), newKey(t, nkeys.CreateAccount)
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}\n",
		issue(operator, operator, `"type":"operator"`),
		system.public, issue(operator, system, `"type":"account","limits":{"conn":-1,`+unlimited+`}`),
		account.public, issue(operator, account, `"type":"account","limits":{"conn":-1,"mem_storage":-1,"disk_storage":-1,`+unlimited+`}`))
	return config, fmt.Sprintf("-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n",
		issue(account, user, `"type":"user",`+unlimited), user.seed)
}

func TestValidate(t *testing.T) {
	sourcetest.ExpectProblems(t, Config{Password: "p"}.Validate(), "url", "stream", "consumer", "username")
	sourcetest.ExpectProblems(t, Config{URL: "nats://a,b:4222", Stream: "orders.*", Consumer: "a b", Domain: ">", InboxPrefix: "in."}.Validate(),
		"url", "stream", "consumer", "domain", "inbox_prefix")
	sourcetest.ExpectProblems(t, Config{URL: "tls://u:p@a", Stream: "s", Consumer: "c", Token: "t", TokenFile: "f"}.Validate(), "url", "token_file")
}
