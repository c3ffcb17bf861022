// Command load fills queues with Asynq, then exits as a killed worker would.
//
//	load HOST:PORT
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/hibiken/asynq"
)

func main() {
	redis := asynq.RedisClientOpt{Addr: os.Args[1]}
	client, inspector := asynq.NewClient(redis), asynq.NewInspector(redis)
	add := func(queue, kind string, count int, options ...asynq.Option) {
		for range count {
			_, err := client.Enqueue(asynq.NewTask(kind, nil), append(options, asynq.Queue(queue))...)
			check(err)
		}
	}

	// The held tasks come last and fill the server, so that it takes nothing more.
	const held = 2
	add("loaded", "finish", 5)
	add("loaded", "fail", 1)
	add("loaded", "hold", held)
	holding := make(chan struct{})
	server := asynq.NewServer(redis, asynq.Config{
		Concurrency: held, Queues: map[string]int{"loaded": 1},
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return 24 * time.Hour },
	})
	check(server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		switch task.Type() {
		case "fail":
			return errors.New("failed")
		case "hold":
			holding <- struct{}{}
			select {}
		}
		return nil
	})))
	for range held {
		<-holding
	}

	add("loaded", "wait", 7)
	add("loaded", "wait", 3, asynq.ProcessIn(24*time.Hour))
	add("overdue", "wait", 2, asynq.ProcessIn(time.Second))
	add("grouped", "wait", 3, asynq.Group("digest"))
	add("paused", "wait", 2)
	check(inspector.PauseQueue("paused"))
	_, err := client.Enqueue(asynq.NewTask("wait", make([]byte, 3<<20)), asynq.Queue("huge"))
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
