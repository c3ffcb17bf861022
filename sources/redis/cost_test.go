package redis

import (
	"fmt"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestCostWithAMillionWaiting(t *testing.T) {
	const million = 1_000_000
	redis := testserver.StartRedis(t)
	admin := adopt(t, redis, "")
	admin.do(t, "eval", `local jobs = {}
		for i = 1, 1000 do jobs[i] = '{"enqueued_at":`+pastSeconds+`}' end
		for _ = 1, 1000 do redis.call('rpush', 'million', unpack(jobs)) end`, 0)

	expect := func(t *testing.T, layout string, cfg Config, ready int64, most cost) {
		s := adopt(t, redis, layout)
		cfg.Queue = "q"
		source := s.open(t, cfg)
		read(t, source)
		queue, spent := s.poll(t, source)
		t.Logf("%d ready for %+v", queue.Ready, spent)
		if queue.Ready != ready || spent.commands > most.commands || spent.bytes > most.bytes {
			t.Errorf("want %d ready for at most %+v", ready, most)
		}
	}
	small := cost{commands: 25, bytes: 1000}

	for layout, key := range map[string]string{
		"list": "q", "celery": "q", "sidekiq": "queue:q", "rq": "rq:queue:q", "bullmq": "bull:q:wait", "asynq": "asynq:{q}:pending",
		"laravel": "queues:q",
	} {
		t.Run(layout, func(t *testing.T) {
			admin.do(t, "rename", "million", key)
			defer admin.do(t, "rename", key, "million")
			expect(t, layout, Config{}, million, small)
		})
	}

	t.Run("overdue", func(t *testing.T) {
		admin.repeat(t, 1000, fmt.Sprintf(`local jobs = {}
			for j = 1, 1000 do jobs[2*j-1], jobs[2*j] = '%s', '{"queue":"q","jid":' .. (1e6 + i*1000 + j) .. '}' end
			redis.call('zadd', 'schedule', unpack(jobs))`, pastSeconds))
		expect(t, "sidekiq", Config{}, million, cost{commands: 25, bytes: 50_000})
		key := "schedule"
		for layout, next := range map[string]string{"rq": "rq:scheduled:q", "bullmq": "bull:q:delayed", "asynq": "asynq:{q}:retry", "laravel": "queues:q:delayed"} {
			admin.do(t, "rename", key, next)
			key = next
			expect(t, layout, Config{}, million, small)
		}
	})

	t.Run("stream", func(t *testing.T) {
		admin.repeat(t, 2, "redis.call('xadd', 'q', '*', 'job', 'read')")
		admin.do(t, "xgroup", "create", "q", "lagless", "$")
		admin.do(t, "xgroup", "create", "q", "workers", "$", "entriesread", 2)
		admin.repeat(t, million, "redis.call('xadd', 'q', '*', 'job', 'x')")
		expect(t, "stream", Config{Group: "workers"}, million, small)
		expect(t, "stream", Config{Group: "lagless"}, 20_000, cost{commands: 25, bytes: 600_000})
	})
}
