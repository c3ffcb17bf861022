package redis

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
)

func TestOnlyAQueueThatWasNeverSeenIsDoubted(t *testing.T) {
	s := startServer(t, "list")
	s.do(t, "rpush", "drained", "job")
	s.do(t, "hset", "bull:idle:meta", "version", "5")
	for cfg, want := range map[[2]string]int{{"list", "jbos"}: 1, {"list", "drained"}: 0, {"bullmq", "idel"}: 1, {"bullmq", "idle"}: 0} {
		connector := &Connector{Logger: slog.New(slog.DiscardHandler)}
		// With a name already there, no timer starts that would take the names away.
		connector.unseen.names = []string{"earlier"}
		opened := testkit.Open(t, connector.Open, Config{URL: s.URL, Layout: cfg[0], Queue: cfg[1]}).(*source)
		read(t, opened)
		s.do(t, "del", cfg[1])
		if read(t, opened); len(connector.unseen.names) > 1 {
			t.Errorf("%s was doubted at once", cfg)
		}
		opened.existenceCheck.firstPoll = time.Now().Add(-unseenAfter)
		for range 2 {
			if _, spent := s.poll(t, opened); cfg[0] == "list" && spent.commands != 1 {
				t.Errorf("%s cost %d commands", cfg, spent.commands)
			}
		}
		if names := connector.unseen.names[1:]; len(names) != want || want > 0 && !strings.Contains(names[0], cfg[1]) {
			t.Errorf("%s: doubted %q, want %d", cfg, names, want)
		}
	}
}

func TestAThousandUnseenQueuesShareOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			out    strings.Builder
			unseen unseenQueues
			log    = slog.New(slog.NewTextHandler(&out, nil))
		)
		for i := range 1000 {
			unseen.add(log, fmt.Sprint("jobs", i))
			time.Sleep(2 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if text := out.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "jobs9 and 990 more") || !strings.Contains(text, "qscaled check") {
			t.Errorf("logged:\n%s", text)
		}
	})
}
