package redis

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const readerPassword = "reader-pa55word"

// past is when the tests' old jobs were written.
var past = time.Now().Add(-time.Hour).Truncate(time.Second)

var (
	pastSeconds = strconv.FormatInt(past.Unix(), 10)
	hugeText    = strings.Repeat("x", maxReplyBytes+1)
)

func count(n int64) *int64 { return &n }

// A server is a Redis that the tests read as a user with only the documented permissions of one layout.
type server struct {
	*testserver.Redis
	admin  *goredis.Client
	layout string
}

func startServer(t testing.TB, layout string, args ...string) server {
	t.Helper()
	return adopt(t, testserver.StartRedis(t, args...), layout)
}

func adopt(t testing.TB, redis *testserver.Redis, layout string) server {
	t.Helper()
	s := server{redis, redis.Client(t), layout}
	s.allow(t, "on", ">"+readerPassword)
	s.allow(t, documentedRules(t, "common", "")...)
	return s
}

// documentedRules reads a row of the manual's table of permissions.
func documentedRules(t testing.TB, row, queue string) []string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/sources/redis.md")
	if err != nil {
		t.Fatal(err)
	}
	_, permissions, _ := strings.Cut(string(manual), "## Permissions")
	found := regexp.MustCompile("(?m)^\\| `" + row + "` \\| `(.+)` \\|$").FindStringSubmatch(permissions)
	if found == nil {
		t.Fatalf("the manual gives no rules for %s", row)
	}
	return strings.Fields(strings.NewReplacer("QUEUE", queue, `\|`, "|").Replace(found[1]))
}

func (s server) allow(t testing.TB, rules ...string) {
	t.Helper()
	if err := s.admin.ACLSetUser(t.Context(), "reader", rules...).Err(); err != nil {
		t.Fatal(err)
	}
}

func (s server) do(t testing.TB, command ...any) {
	t.Helper()
	if err := s.admin.Do(t.Context(), command...).Err(); err != nil && !isMissing(err) {
		t.Fatal(err)
	}
}

// repeat runs Lua on the server with i from 1 to n.
func (s server) repeat(t testing.TB, n int, lua string) {
	t.Helper()
	s.do(t, "eval", fmt.Sprintf("for i = 1, %d do %s end", n, lua), 0)
}

// open reads cfg.Queue in the server's layout.
func (s server) open(t testing.TB, cfg Config) scaler.Source {
	t.Helper()
	s.allow(t, documentedRules(t, s.layout, cfg.Queue)...)
	cfg.Layout, cfg.URL = s.layout, readerURL(s.Addr, readerPassword)
	return open(t, cfg)
}

func (s server) expect(t *testing.T, want sourcetest.Case) {
	t.Helper()
	sourcetest.Expect(t, s.open(t, Config{Queue: want.Queue}), want)
}

func readerURL(addr, password string) string { return "redis://reader:" + password + "@" + addr }

func open(t testing.TB, cfg Config) scaler.Source {
	t.Helper()
	return testkit.Open(t, new(Connector).Open, cfg)
}

func read(t testing.TB, source scaler.Source) scaler.Queue {
	t.Helper()
	queue, err := source.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return queue
}

// keepsContract runs the suite that every source passes. The queue in base is ignored.
func (s server) keepsContract(t *testing.T, base Config, empty, loaded sourcetest.Case) {
	const missing = "no-such-queue"
	for _, queue := range []string{empty.Queue, loaded.Queue, missing} {
		s.allow(t, documentedRules(t, s.layout, queue)...)
	}
	t.Run("documented permissions suffice", func(t *testing.T) {
		base.Queue = loaded.Queue
		sourcetest.Expect(t, s.open(t, base), loaded)
		if denied, err := s.admin.ACLLog(t.Context(), 1).Result(); err != nil || len(denied) > 0 {
			t.Errorf("the server refused %+v (%v)", denied, err)
		}
	})
	sourcetest.Run(t, sourcetest.Fixture{
		Addr: s.Addr, EndlessStart: "$2000000000\r\n", Password: readerPassword, SkipNeighbours: s.layout != "stream",
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				cfg := base
				cfg.URL, cfg.Layout, cfg.Queue = readerURL(addr, password), s.layout, queue
				return connector.Open(cfg)
			}
		},
		Empty: empty, Loaded: loaded, Missing: missing, MissingLooksEmpty: s.layout != "stream",
		Snapshot: s.snapshot,
	})
}

// snapshot is every key with a digest of its value. It stops keys expiring, so
// that a dead worker's heartbeat stays however slowly the tests run.
func (s server) snapshot(t *testing.T) string {
	const digests = `local lines = {}
		for _, key in ipairs(redis.call('keys', '*')) do
			redis.call('persist', key)
			table.insert(lines, key .. ' ' .. redis.sha1hex(redis.call('dump', key)))
		end
		return lines`
	lines, err := s.admin.Eval(t.Context(), digests, nil).StringSlice()
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// load runs a program that fills queues with a real job library.
func (s server) load(t *testing.T, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	// An interrupt lets the program stop any worker that it started.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	s.snapshot(t)
}

// A cost is what the server did for one poll.
type cost struct{ commands, bytes int64 }

// poll reads once and measures it. The source must be connected already.
func (s server) poll(t testing.TB, source scaler.Source) (scaler.Queue, cost) {
	t.Helper()
	s.do(t, "config", "resetstat")
	queue := read(t, source)
	stats := s.admin.InfoMap(t.Context(), "stats")
	if stats.Err() != nil {
		t.Fatal(stats.Err())
	}
	const theReset = 1
	return queue, cost{counter(stats.Item("Stats", "total_commands_processed")) - theReset, counter(stats.Item("Stats", "total_net_output_bytes"))}
}
