package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func ready(n int64) sourcetest.Case { return sourcetest.Case{Want: scaler.Queue{Ready: n}} }

func TestConnection(t *testing.T) {
	certificates, tlsPort, dir := testserver.NewCertificates(t), testserver.Port(t), testserver.Dir(t)
	socket := filepath.Join(dir, "socket")
	s := startServer(t, "list", "--unixsocket", socket, "--tls-port", tlsPort,
		"--tls-ca-cert-file", certificates.CAFile, "--tls-cert-file", certificates.CertFile, "--tls-key-file", certificates.KeyFile)
	s.allow(t, documentedRules(t, "list", "jobs")...)
	s.do(t, "rpush", "jobs", "a", "b")
	plainURL := readerURL(s.Addr, readerPassword)

	t.Run("TLS", func(t *testing.T) {
		plain := readerURL("127.0.0.1:"+tlsPort, readerPassword)
		secure := strings.Replace(plain, "redis", "rediss", 1)
		sourcetest.Expect(t, open(t, Config{URL: secure, TLS: certificates.Client(), Queue: "jobs"}), ready(2))
		sourcetest.ExpectError(t, open(t, Config{URL: secure, Queue: "jobs"}), "tls.ca_file")
		sourcetest.ExpectError(t, open(t, Config{URL: secure, TLS: connect.TLS{CAFile: certificates.CAFile}, Queue: "jobs"}), "cert")
		sourcetest.ExpectError(t, open(t, Config{URL: secure, TLS: connect.TLS{CAFile: filepath.Join(dir, "absent")}, Queue: "jobs"}), "tls.ca_file")
		sourcetest.ExpectError(t, open(t, Config{URL: plain, Queue: "jobs"}), "rediss://")
	})

	t.Run("another database, also by socket", func(t *testing.T) {
		s.do(t, "copy", "jobs", "jobs", "db", 3)
		s.do(t, "lpop", "jobs")
		defer s.do(t, "rpush", "jobs", "c")
		sourcetest.Expect(t, open(t, Config{URL: plainURL + "/3", Queue: "jobs"}), ready(2))
		sourcetest.Expect(t, open(t, Config{URL: "unix://" + socket + "?db=3", Username: "reader", Password: readerPassword, Queue: "jobs"}), ready(2))
		sourcetest.ExpectAdvice(t, open(t, Config{URL: plainURL + "/4", Queue: "jobs"}), "database 4")
	})

	t.Run("refusals say what to do", func(t *testing.T) {
		sourcetest.ExpectError(t, open(t, Config{URL: plainURL, Queue: "forbidden"}), "NOPERM", "docs/sources/redis.md")
		sourcetest.ExpectError(t, open(t, Config{URL: readerURL(s.Addr, "mistaken"), Queue: "jobs"}), "check username and password")
	})

	t.Run("secret files appear and rotate", func(t *testing.T) {
		source := open(t, Config{URLFile: filepath.Join(dir, "url"), PasswordFile: filepath.Join(dir, "password"), Queue: "jobs"})
		sourcetest.ExpectError(t, source, "no such file")
		testserver.WriteFile(t, dir, "password", readerPassword)
		testserver.WriteFile(t, dir, "url", "http://"+s.Addr)
		sourcetest.ExpectError(t, source, filepath.Join(dir, "url"), "must start with redis://")
		testserver.WriteFile(t, dir, "url", "redis://reader@"+s.Addr+"\n")
		sourcetest.Expect(t, source, ready(2))

		s.allow(t, "resetpass", ">rotated")
		defer s.allow(t, ">"+readerPassword)
		s.do(t, "client", "kill", "user", "reader")
		sourcetest.ExpectError(t, source, "WRONGPASS")
		testserver.WriteFile(t, dir, "password", "rotated")
		sourcetest.Expect(t, source, ready(2))
	})

	t.Run("a connection closed while idle costs no poll", func(t *testing.T) {
		source := s.open(t, Config{Queue: "jobs"})
		read(t, source)
		s.do(t, "client", "kill", "user", "reader")
		read(t, source)
	})
}

func TestCancellingEndsAReadThatHangs(t *testing.T) {
	s := startServer(t, "list")
	for name, cfg := range map[string]Config{"one server": {}, "cluster": {Cluster: true}, "sentinel": {SentinelMaster: "main"}} {
		t.Run(name, func(t *testing.T) {
			proxy := faultproxy.Start(t, s.Addr)
			proxy.Set(faultproxy.Hanging)
			cfg.URL, cfg.Queue = readerURL(proxy.Addr, readerPassword), "jobs"
			source := open(t, cfg)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := make(chan error, 1)
			go func() {
				_, err := source.Read(ctx)
				result <- err
			}()
			testserver.Eventually(t, func() error {
				if proxy.Open() == 0 {
					return errors.New("not connected")
				}
				return nil
			})
			cancel()
			cancelled := time.Now()
			if err := <-result; !errors.Is(err, context.Canceled) || time.Since(cancelled) > dialTimeout/2 {
				t.Errorf("got %v after %s, want cancellation before the client's own timeout", err, time.Since(cancelled))
			}
		})
	}
}

func TestCluster(t *testing.T) {
	nodes := testserver.StartRedisCluster(t, 3)
	admin := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{nodes[0].Addr}})
	defer func() { _ = admin.Close() }()
	// The URL names a node that is down.
	base := Config{URL: readerURL("127.0.0.1:"+testserver.Port(t), readerPassword), Addresses: []string{nodes[0].Addr}, Cluster: true}
	openIn := func(t *testing.T, layout, queue, group string) scaler.Source {
		for _, node := range nodes {
			adopt(t, node, layout).allow(t, append(documentedRules(t, layout, queue), documentedRules(t, "cluster", "")...)...)
		}
		cfg := base
		cfg.Layout, cfg.Queue, cfg.Group = layout, queue, group
		return open(t, cfg)
	}
	do := func(t *testing.T, command ...any) {
		if err := admin.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}

	// These three keys fall on the three nodes in turn.
	for i, key := range []string{"b", "c", "a"} {
		t.Run("keys on node "+fmt.Sprint(i), func(t *testing.T) {
			if err := nodes[i].Client(t).RPush(t.Context(), key, "job").Err(); err != nil {
				t.Fatal(err)
			}
			sourcetest.Expect(t, openIn(t, "list", key, ""), ready(1))

			stream := "{" + key + "}events"
			do(t, "xgroup", "create", stream, "workers", "0", "mkstream")
			do(t, "xadd", stream, fmt.Sprint(past.UnixMilli()), "job", 1)
			sourcetest.Expect(t, openIn(t, "stream", stream, "workers"), sourcetest.Case{
				Want: scaler.Queue{Ready: 1, InFlight: count(0), Prefetched: count(0), EnqueuedTotal: count(1), CompletedTotal: count(0)}, Oldest: sourcetest.At(past),
			})
		})
	}

	t.Run("a layout spread over the nodes", func(t *testing.T) {
		do(t, "rpush", "rq:queue:spread", "id")
		do(t, "hset", "rq:job:id", "enqueued_at", past.UTC().Format("2006-01-02T15:04:05.000000Z"))
		do(t, "zadd", "rq:wip:spread", 1, "running")
		sourcetest.Expect(t, openIn(t, "rq", "spread", ""), jobs("", 1, 1, 0))
	})

	t.Run("every layout reads an empty queue", func(t *testing.T) {
		for _, layout := range []string{"sidekiq", "celery", "rq", "bullmq", "asynq"} {
			if queue := read(t, openIn(t, layout, "idle", "")); queue.Ready != 0 {
				t.Errorf("%s: got %d ready", layout, queue.Ready)
			}
		}
	})

	t.Run("a huge job leaves the counts", func(t *testing.T) {
		do(t, "rpush", "queue:huge", hugeText)
		sourcetest.Expect(t, openIn(t, "sidekiq", "huge", ""), ageless(jobs("", 1, 0, 0)))
	})

	t.Run("similar keys come from every node", func(t *testing.T) {
		sourcetest.ExpectAdvice(t, openIn(t, "list", "events", ""), "{a}events", "{b}events", "{c}events")
	})

	t.Run("cluster left unset", func(t *testing.T) {
		sourcetest.ExpectError(t, open(t, Config{URL: nodes[0].URL, Queue: "a"}), "cluster = true")
	})

	t.Run("a node that is down is an error", func(t *testing.T) {
		source := openIn(t, "rq", "spread", "")
		read(t, source)
		nodes[1].Kill()
		nodes[2].Kill()
		sourcetest.ExpectError(t, source)
	})
}

func TestSentinel(t *testing.T) {
	servers := testserver.StartRedisSentinel(t, "main")
	master, replica := adopt(t, servers.Master, "list"), adopt(t, servers.Replica, "list")
	master.allow(t, documentedRules(t, "list", "jobs")...)
	replica.allow(t, documentedRules(t, "list", "jobs")...)
	sentinel := server{Redis: servers.Sentinel, admin: servers.Sentinel.Client(t)}
	sentinel.allow(t, append(documentedRules(t, "sentinel", ""), "on", ">sentinel-pa55word")...)
	master.do(t, "rpush", "jobs", "a", "b")

	// The URL names a sentinel that is down.
	cfg := Config{
		URL: readerURL("127.0.0.1:"+testserver.Port(t), readerPassword), Addresses: []string{sentinel.Addr}, Queue: "jobs",
		SentinelMaster: "main", SentinelUsername: "reader", SentinelPassword: "sentinel-pa55word",
	}

	t.Run("mistakes say what to do", func(t *testing.T) {
		misnamed, refused := cfg, cfg
		misnamed.SentinelMaster, refused.SentinelPassword = "mane", "mistaken"
		sourcetest.ExpectError(t, open(t, misnamed), `no master named "mane"`)
		sourcetest.ExpectError(t, open(t, refused), "sentinel_password")
		sourcetest.ExpectError(t, open(t, Config{URL: sentinel.URL, Queue: "jobs"}), "set sentinel_master")
	})

	t.Run("a failover is followed while the old master still answers", func(t *testing.T) {
		source := open(t, cfg)
		sourcetest.Expect(t, source, ready(2))
		// The old master may not be told to follow the new one, so it keeps its stale count.
		master.do(t, "acl", "setuser", "default", "-slaveof", "-replicaof")
		testserver.Eventually(t, func() error { return sentinel.admin.Do(t.Context(), "sentinel", "failover", "main").Err() })
		testserver.Eventually(t, func() error {
			return replica.admin.Eval(t.Context(), "redis.call('del', 'jobs') return redis.call('rpush', 'jobs', 1, 2, 3)", nil).Err()
		})
		sourcetest.Expect(t, source, ready(3))
	})
}

// go-redis takes standard error when it is loaded, so only a process of its own can show that it stays quiet.
func TestLibraryPrintsNothing(t *testing.T) {
	const variable = "QSCALED_TEST_CHILD"
	if os.Getenv(variable) != "" {
		closed := "redis://127.0.0.1:" + testserver.Port(t)
		for _, cfg := range []Config{{}, {Cluster: true}, {SentinelMaster: "main"}} {
			cfg.URL, cfg.Queue = closed, "jobs"
			sourcetest.ExpectError(t, open(t, cfg), "connection refused")
		}
		return
	}
	var stderr strings.Builder
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(os.Environ(), variable+"=1"), &stderr
	if stdout, err := child.Output(); err != nil || stderr.Len() > 0 {
		t.Errorf("%v\n%s%s", err, stdout, stderr.String())
	}
}
