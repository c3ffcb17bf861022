package redis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/testkit/laraveltest"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func TestLaravel(t *testing.T) {
	s := startServer(t, "laravel")
	app := laraveltest.New(t, laraveltest.Connection{URL: s.URL, RetryAfter: 3600})
	app.Dispatch(t, 1, laraveltest.Job{Queue: "loaded", RetryIn: time.Hour})
	app.Artisan(t, "queue:work", "--once", "--tries=2", "--queue=loaded")
	app.Dispatch(t, 9, laraveltest.Job{Queue: "loaded", Length: time.Hour})
	app.Dispatch(t, 3, laraveltest.Job{Queue: "loaded", Delay: time.Hour})
	for range 2 {
		app.StartWorker(t, "--queue=loaded", "--timeout=0")
	}
	app.AwaitStarted(t, 3)
	s.keepsContract(t, Config{}, jobs("empty", 0, 0, 0), ageless(jobs("loaded", 7, 2, 4)))
}

func TestLaravelJobsThatOnlyAWorkerWouldMoveAreReady(t *testing.T) {
	s := startServer(t, "laravel")
	app := laraveltest.New(t, laraveltest.Connection{URL: s.URL, RetryAfter: 1})
	within := func(began time.Time, c sourcetest.Case) sourcetest.Case {
		c.Oldest = sourcetest.Span{From: began, To: time.Now().Add(time.Second)}
		return c
	}

	began := time.Now()
	app.Dispatch(t, 2, laraveltest.Job{Queue: "due", Delay: time.Second})
	due := within(began, jobs("due", 2, 0, 0))

	began = time.Now()
	app.Dispatch(t, 1, laraveltest.Job{Queue: "expired", Length: time.Hour})
	worker := app.StartWorker(t, "--queue=expired")
	app.AwaitStarted(t, 1)
	worker.Kill()
	s.expect(t, within(began, jobs("expired", 1, 0, 0)))
	s.expect(t, due)

	app.Release(t)
	app.Artisan(t, "queue:work", "--stop-when-empty", "--sleep=0", "--tries=2", "--queue=due,expired")
	if app.Finished() != 3 {
		t.Errorf("a worker found %d of the 3 jobs that were counted", app.Finished())
	}
	s.expect(t, jobs("due", 0, 0, 0))
	s.expect(t, jobs("expired", 0, 0, 0))
}

// laravelPoller polls a queue at invented times, given in seconds from past, and describes the age that it finds.
func laravelPoller(t *testing.T, s server, queue string) func(at int, want string) {
	opened := s.open(t, Config{Queue: queue}).(*source)
	c, err := opened.connect()
	if err != nil {
		t.Fatal(err)
	}
	return func(at int, want string) {
		t.Helper()
		q, err := opened.layout.read(t.Context(), c, past.Add(time.Duration(at)*time.Second))
		got := "unknown"
		if q.OldestAgeSeconds != nil {
			got = fmt.Sprint(*q.OldestAgeSeconds)
		}
		if q.OldestAgeEstimated {
			got = "about " + got
		}
		if err != nil || got != want {
			t.Errorf("at %d s the age is %s (%v), want %s", at, got, err, want)
		}
	}
}

func TestLaravelAge(t *testing.T) {
	s := startServer(t, "laravel")
	app := laraveltest.New(t, laraveltest.Connection{URL: s.URL})
	work := func(queue string, jobs int) {
		app.Artisan(t, "queue:work", "--queue="+queue, fmt.Sprint("--max-jobs=", jobs))
	}

	t.Run("jobs with no time are dated by the poll that first saw them", func(t *testing.T) {
		poll := laravelPoller(t, s, "plain")
		app.Dispatch(t, 1, laraveltest.Job{Queue: "plain"})
		poll(0, "unknown")
		app.Dispatch(t, 3, laraveltest.Job{Queue: "plain"})
		work("plain", 1)
		poll(10, "about 0")
		// The length stays the same from here on, so only the jobs themselves show that the queue moves.
		app.Dispatch(t, 2, laraveltest.Job{Queue: "plain"})
		work("plain", 2)
		poll(20, "about 10")
		app.Dispatch(t, 1, laraveltest.Job{Queue: "plain"})
		work("plain", 1)
		poll(35, "about 15")
	})

	t.Run("a due job keeps its wait when a worker moves it", func(t *testing.T) {
		poll := laravelPoller(t, s, "moved")
		app.Dispatch(t, 3, laraveltest.Job{Queue: "moved", Delay: time.Hour})
		s.do(t, "eval", `for _, job in ipairs(redis.call('zrange', KEYS[1], 0, -1)) do redis.call('zadd', KEYS[1], ARGV[1], job) end`, 1, "queues:moved:delayed", past.Unix())
		poll(40, "40")
		work("moved", 1)
		poll(50, "about 50")
		work("moved", 2)
		poll(60, "0")
	})

	// Newer versions and Horizon add these fields to the same job.
	app.Dispatch(t, 1, laraveltest.Job{Queue: "model"})
	model := strings.TrimSuffix(s.admin.LIndex(t.Context(), "queues:model", 0).Val(), `"attempts":0}`)
	for fields, want := range map[string]struct{ inherited, watched string }{
		`"attempts":0,"createdAt":NOW,"delay":null`:       {"10", "10"},
		`"attempts":0,"createdAt":OLD,"delay":605`:        {"5", "5"},
		`"attempts":0,"createdAt":NOW,"pushedAt":"NOW.5"`: {"9.5", "9.5"},
		`"attempts":0,"pushedAt":NOW.25`:                  {"9.75", "9.75"},
		`"attempts":1,"createdAt":OLD`:                    {"unknown", "about 0"},
		`"attempts":0,"createdAt":OLD`:                    {"610", "about 0"},
		`"attempts":0,"createdAt":"soon"`:                 {"unknown", "about 0"},
		`"attempts":0,"createdAt":NOW,"x":"HUGE"`:         {"unknown", "unknown"},
	} {
		t.Run(fields, func(t *testing.T) {
			s.do(t, "del", "queues:stamped")
			watched := laravelPoller(t, s, "stamped")
			watched(0, "0")
			fields := strings.NewReplacer("NOW", pastSeconds, "OLD", fmt.Sprint(past.Unix()-600), "HUGE", hugeText).Replace(fields)
			s.do(t, "rpush", "queues:stamped", model+fields+"}")
			laravelPoller(t, s, "stamped")(10, want.inherited)
			watched(10, want.watched)
		})
	}
}

func TestLaravelPrefixIsFound(t *testing.T) {
	s := startServer(t, "laravel")
	app := laraveltest.New(t, laraveltest.Connection{URL: s.URL, Prefix: "shop_database_"})
	sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "default"}), "does not exist", "prefix")
	app.Dispatch(t, 1, laraveltest.Job{Delay: time.Hour})
	app.Dispatch(t, 1, laraveltest.Job{Queue: "{tagged}"})
	s.repeat(t, 50_000, "redis.call('set', 'shop_horizon:' .. i, '')")
	s.allow(t, "%R~shop*")

	for cfg, want := range map[*Config]string{
		{Queue: "default"}:                        `its jobs are not seen: set prefix = "shop_database_".`,
		{Queue: "default", Prefix: "shop-"}:       `set prefix = "shop_database_".`,
		{Queue: "tagged"}:                         `set prefix = "shop_database_" with queue = "{tagged}".`,
		{Queue: "idle"}:                           `if they are of the same application, set prefix = "shop_database_".`,
		{Queue: "idle", Prefix: "shop_database_"}: `"shop_database_queues:idle" does not exist`,
	} {
		sourcetest.ExpectAdvice(t, s.open(t, *cfg), want)
	}
	right := s.open(t, Config{Queue: "default", Prefix: "shop_database_"})
	sourcetest.Expect(t, right, jobs("", 0, 0, 1))
	sourcetest.ExpectAdvice(t, right)

	t.Run("by the daemon too, if none is set", func(t *testing.T) {
		advise := func() string {
			return strings.Join(s.open(t, Config{Queue: "default"}).(scaler.Advisor).Advise(preflight.Routine(t.Context())), "")
		}
		withJobs := advise()
		s.do(t, "flushall")
		if idle := advise(); !strings.Contains(withJobs, "set prefix") || idle != "" {
			t.Errorf("got %q with jobs and %q without", withJobs, idle)
		}
	})
}

// BenchmarkLaravelPoll has copies of a real job: some waiting, and as many due.
func BenchmarkLaravelPoll(b *testing.B) {
	for _, count := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := adopt(b, testserver.StartRedis(b), "laravel")
			laraveltest.New(b, laraveltest.Connection{URL: s.URL}).Dispatch(b, 1, laraveltest.Job{})
			job := s.admin.LPop(b.Context(), "queues:default").Val()
			for batch := range count / 1000 {
				s.do(b, "eval", `for i = 1, 1000 do
					local id = ARGV[2] .. '-' .. i
					redis.call('rpush', KEYS[1], '{"n":"' .. id .. '",' .. ARGV[1])
					redis.call('zadd', KEYS[2], ARGV[3], id)
				end`, 2, "queues:default", "queues:default:delayed", job[1:], batch, pastSeconds)
			}
			source := s.open(b, Config{Queue: "default"})
			if ready := read(b, source).Ready; ready != int64(2*count) {
				b.Fatalf("%d are ready", ready)
			}
			_, spent := s.poll(b, source)
			sourcetest.Benchmark(b, source)
			b.ReportMetric(float64(spent.commands), "commands/op")
			b.ReportMetric(float64(spent.bytes), "reply-B/op")
		})
	}
}
