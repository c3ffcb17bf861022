package e2e_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// An end is a pool's source or target, on a server.
type end struct {
	// addr is where the daemon is told to find the server. A test may put a proxy there.
	addr string
	// tableFor returns the end's inline TOML table.
	tableFor func(addr string) string
	// credential is nil for a server that checks none.
	credential *credential
	secrets    []string
	// endlessStart opens a huge reply, for a server that does not speak HTTP.
	endlessStart string
}

func (e *end) table() string { return e.tableFor(e.addr) }

// A credential is a secret that the daemon reads from a file.
type credential struct {
	file string
	// reissue makes the server refuse the secret that it took before, and returns the one it takes now.
	reissue func() string
}

func (e *end) requireCredential(t *testing.T, reissue func() string) {
	secret := reissue()
	e.credential = &credential{file: testserver.WriteFile(t, testserver.Dir(t), "secret", secret+"\n"), reissue: reissue}
	e.secrets = append(e.secrets, secret)
}

// A queue is a source that the test fills and drains.
type queue struct {
	end
	// name is set for Redis, where it is that of the list and of the user who may read it.
	name  string
	add   func(messages int)
	drain func()
}

func redisList(t *testing.T, server *testserver.Redis) *queue {
	ctx, name := context.Background(), rand.Text()
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: -1})
	t.Cleanup(func() { _ = client.Close() })
	q := &queue{
		end:   end{addr: server.Addr, endlessStart: "$2000000000\r\n"},
		name:  name,
		add:   func(n int) { must(t, client.LPush(ctx, name, slices.Repeat([]string{"job"}, n)).Err()) },
		drain: func() { must(t, client.Del(ctx, name).Err()) },
	}
	q.requireCredential(t, func() string {
		password := rand.Text()
		must(t, client.Do(ctx, "ACL", "SETUSER", name, "reset", "on", ">"+password, "~"+name, "+@read", "+@connection", "+time").Err())
		// Redis asks for a password only when a client connects.
		must(t, client.Do(ctx, "CLIENT", "KILL", "USER", name).Err())
		return password
	})
	q.tableFor = func(addr string) string {
		return fmt.Sprintf(`{type = "redis", url = "redis://%s", queue = %q, username = %[2]q, password_file = %q}`, addr, name, q.credential.file)
	}
	return q
}

func rabbitQueue(t *testing.T, broker *testserver.RabbitMQ) *queue {
	name := rand.Text()
	broker.Declare(t, name, nil)
	return &queue{
		end: end{addr: broker.ManagementAddr, secrets: []string{"guest:guest"}, tableFor: func(addr string) string {
			return fmt.Sprintf(`{type = "rabbitmq", url = "http://guest:guest@%s", queue = %q}`, addr, name)
		}},
		add:   func(n int) { broker.Publish(t, name, n) },
		drain: func() { broker.Purge(t, name) },
	}
}

func sqsQueue(t *testing.T, moto *testserver.Moto) *queue {
	url := moto.CreateQueue(t, rand.Text())
	return &queue{
		end: end{addr: moto.Addr, secrets: awsSecrets(), tableFor: func(addr string) string {
			return fmt.Sprintf(`{type = "sqs", url = %q, endpoint = "http://%s"}`, url, addr)
		}},
		add:   func(n int) { moto.SendMessages(t, url, n) },
		drain: func() { moto.PurgeQueue(t, url) },
	}
}

// httpQueue is an application that reports its own backlog, with one secret in a header and one in the URL.
func httpQueue(t *testing.T) *queue {
	var (
		ready atomic.Int64
		token atomic.Pointer[string]
	)
	key := rand.Text()
	q := &queue{end: end{secrets: []string{key}}, add: func(n int) { ready.Add(int64(n)) }, drain: func() { ready.Store(0) }}
	q.requireCredential(t, func() string {
		token.Store(new(rand.Text()))
		return *token.Load()
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+*token.Load() {
			// Careless servers repeat what they were sent.
			http.Error(w, fmt.Sprintf("%s may not read %s", given, r.URL), http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"ready":%d,"in_flight":0}`, ready.Load())
	}))
	t.Cleanup(server.Close)
	q.addr = server.Listener.Addr().String()
	q.tableFor = func(addr string) string {
		return fmt.Sprintf(`{type = "http", url = "http://%s/backlog?api_key=%s", token_file = %q}`, addr, key, q.credential.file)
	}
	return q
}
