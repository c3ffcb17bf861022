package scaler_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A pool grows at once for a backlog, and shrinks only after the scale-down window.
func Example() {
	s, err := scaler.New(scaler.Policy{Min: 1, Max: 20, BacklogPerWorker: 100})
	if err != nil {
		log.Fatal(err)
	}
	start, workers := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), 1
	for minute, ready := range []int64{1200, 0, 0, 0, 0, 0, 0} {
		decision := s.Decide(scaler.Observation{
			Time:    start.Add(time.Duration(minute) * time.Minute),
			Queue:   &scaler.Queue{Ready: ready},
			Workers: &scaler.Workers{Desired: workers, Ready: workers},
		})
		if *decision.Replicas != workers {
			fmt.Printf("%s: %d to %d workers\n", decision.Time.Format("15:04"), workers, *decision.Replicas)
			workers = *decision.Replicas
		}
	}
	// Output:
	// 09:00: 1 to 12 workers
	// 09:05: 12 to 1 workers
}

func ExampleProblems() {
	err := scaler.Policy{Min: -1, Max: 10, BacklogPerWorker: 100, Concurrency: -4}.Validate()
	problems, _ := errors.AsType[scaler.Problems](err)
	for _, problem := range problems {
		fmt.Println(problem.Key)
	}
	// Unordered output:
	// min
	// concurrency
}
