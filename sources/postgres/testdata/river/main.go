// Command river-jobs fills a database through River, for the postgres source's tests.
// It exits with jobs still running, as a killed worker does.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type convert struct {
	Outcome string `json:"outcome"`
}

func (convert) Kind() string { return "convert" }

func main() {
	ctx := context.Background()
	oldest := must(time.Parse(time.RFC3339, os.Args[2]))
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Args[1])))
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))

	running := make(chan struct{})
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[convert]) error {
		if job.Args.Outcome == "finish" {
			return nil
		}
		running <- struct{}{}
		select {}
	}))
	client := must(river.NewClient(driver, &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{"documents": {MaxWorkers: 2}, "idle": {MaxWorkers: 1}, "paused": {MaxWorkers: 1}},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(24*time.Hour), func() (river.JobArgs, *river.InsertOpts) {
			return convert{"finish"}, &river.InsertOpts{Queue: "periodic"}
		}, &river.PeriodicJobOpts{RunOnStart: true})},
	}))
	insert := func(count int, outcome string, options river.InsertOpts) {
		for range count {
			must(client.Insert(ctx, convert{outcome}, &options))
		}
	}

	insert(1, "finish", river.InsertOpts{Queue: "documents"})
	insert(2, "hang", river.InsertOpts{Queue: "documents"})
	check(client.Start(ctx))
	<-running
	<-running
	for len(must(client.JobList(ctx, river.NewJobListParams().States("completed"))).Jobs) == 0 ||
		len(must(client.JobList(ctx, river.NewJobListParams().Queues("periodic"))).Jobs) == 0 {
		time.Sleep(20 * time.Millisecond)
	}
	check(client.QueuePause(ctx, "paused", nil))

	// Both workers are taken, so these stay as they are.
	insert(4, "hang", river.InsertOpts{Queue: "documents"})
	insert(3, "hang", river.InsertOpts{Queue: "documents", ScheduledAt: time.Now().Add(24 * time.Hour)})
	insert(1, "hang", river.InsertOpts{Queue: "documents", Pending: true})
	insert(7, "hang", river.InsertOpts{Queue: "other"})
	insert(1, "hang", river.InsertOpts{Queue: "documents", ScheduledAt: oldest, Priority: 4})
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
