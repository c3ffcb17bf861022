package redis

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestAdviceOnAMissingKey(t *testing.T) {
	s := startServer(t, "list")
	for _, key := range []string{"emails", "queue:reports", "sessions"} {
		s.do(t, "rpush", key, "job")
	}
	advise := func(cfg Config) string {
		cfg.URL = s.URL
		return strings.Join(open(t, cfg).(scaler.Advisor).Advise(t.Context()), "\n")
	}

	for name, test := range map[string]struct {
		cfg  Config
		want string
	}{
		"a slip":                 {Config{Queue: "emials"}, `wrong; similar keys: "emails".`},
		"the wrong case":         {Config{Queue: "EMAILS"}, `wrong; similar keys: "emails".`},
		"the wrong layout":       {Config{Queue: "reports"}, `layout = "sidekiq" would find this queue; similar keys: "queue:reports".`},
		"the key for the name":   {Config{Queue: "queue:reports", Layout: "sidekiq"}, `similar keys: "queue:reports".`},
		"nothing like the queue": {Config{Queue: "thumbnails"}, "the database number is wrong."},
	} {
		if advice := advise(test.cfg); !strings.Contains(advice, test.want) {
			t.Errorf("%s: got %q, want %q in it", name, advice, test.want)
		}
	}

	t.Run("the scan is bounded", func(t *testing.T) {
		s.repeat(t, 3*scanPages*scanPageKeys, "redis.call('set', 'crowd:' .. i, '')")
		s.do(t, "config", "resetstat")
		if listed := strings.Count(advise(Config{Queue: "crowd"}), "crowd:"); listed != maxSimilarKeys {
			t.Errorf("%d keys are listed", listed)
		}
		if stats := s.admin.Info(t.Context(), "commandstats").Val(); !strings.Contains(stats, "cmdstat_scan:calls=20,") {
			t.Errorf("want 20 scans in:\n%s", stats)
		}
	})

	t.Run("a user who may not scan is still warned", func(t *testing.T) {
		s.allow(t, "-scan")
		sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "emials"}), `"emials" does not exist`)
	})
}
