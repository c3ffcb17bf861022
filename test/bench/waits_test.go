package bench_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/celerytest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const (
	targetAge       = 30 * time.Second
	meanJob         = 4 * time.Second
	concurrency     = 4
	maxWorkers      = 20
	mostLatePercent = 1
)

// A worker finishes one message a second, so the step needs half of maxWorkers, and all of them clear the batch in 10 s.
var stepThenBatch = []struct {
	// batch is how many messages arrive at once as the phase begins.
	batch     int
	length    time.Duration
	perSecond float64
}{
	{length: time.Minute, perSecond: 1},
	{length: 2 * time.Minute, perSecond: 10},
	{length: 90 * time.Second, perSecond: 1},
	{batch: 200, length: 30 * time.Second, perSecond: 1},
}

// A workload is a queue and one worker that sleeps through its messages.
type workload struct {
	// source and target are inline TOML tables.
	source, target string
	send           func(job time.Duration)
	// waits returns every wait that the workers have reported so far, in seconds.
	waits func() []float64
}

// BenchmarkWaits scales workers that prefetch through a step and a batch, with only target_age to go on.
// It fails if too many messages start late, as the workers measure it.
func BenchmarkWaits(b *testing.B) {
	b.Run("celery", func(b *testing.B) { measureWaits(b, celeryOnNomad(b)) })
	b.Run("rabbitmq", func(b *testing.B) { measureWaits(b, rabbitMQOnCompose(b)) })
}

func celeryOnNomad(b *testing.B) workload {
	redis, nomad := testserver.StartRedis(b), testserver.StartNomad(b, testserver.NomadOptions{})
	app := celerytest.Start(b, redis.URL, nil)
	// These workers share a host, so they need the distinct names that containers would give them.
	worker := app.WorkerCommand("--concurrency", strconv.Itoa(concurrency), "--hostname", "celery@${NOMAD_ALLOC_ID}")
	job := nomad.SleepingJob("jobs", 1)
	task := job.TaskGroups[0].Tasks[0]
	task.Config = map[string]any{"command": worker[0], "args": worker[1:]}
	task.Resources.MemoryMB = new(256)
	// Nomad's default of 5 s is shorter than the longest job.
	task.KillTimeout = new(30 * time.Second)
	nomad.Register(b, job)
	nomad.WaitRunning(b, "jobs", 1)
	return workload{
		source: fmt.Sprintf(`{type = "redis", url = %q, layout = "celery", queue = "celery"}`, redis.URL),
		target: fmt.Sprintf(`{type = "nomad", address = %q, job = "jobs"}`, nomad.URL),
		send:   func(job time.Duration) { app.SendAsync(b, "celery", 1, job) },
		waits: func() (seconds []float64) {
			for _, wait := range app.Waits(b) {
				seconds = append(seconds, wait.Seconds())
			}
			return seconds
		},
	}
}

func rabbitMQOnCompose(b *testing.B) workload {
	broker, engine := testserver.StartRabbitMQ(b), testserver.StartDocker(b)
	broker.Declare(b, "jobs", nil)
	broker.Declare(b, "waits", nil)
	engine.ImportBinary(b, "sleeper:1", buildWorker(b))
	engine.ComposeUp(b, "bench", fmt.Sprintf(`services:
  worker:
    image: sleeper:1
    network_mode: host
    command: [-url, %q, -concurrency, "%d", -prefetch, "%d", -startup, 5s]
`, broker.AMQPURL, concurrency, 4*concurrency))
	channel := broker.Channel(b)
	var reported []float64
	return workload{
		source: fmt.Sprintf(`{type = "rabbitmq", url = %q, queue = "jobs"}`, broker.ManagementURL),
		target: fmt.Sprintf(`{type = "compose", host = %q, project = "bench", service = "worker"}`, engine.Host),
		send: func(job time.Duration) {
			message := amqp.Publishing{Timestamp: time.Now(), Body: fmt.Append(nil, time.Now().UnixNano(), int64(job))}
			if err := channel.Publish("", "jobs", false, false, message); err != nil {
				b.Fatal(err)
			}
		},
		waits: func() []float64 {
			reported = append(reported, takeWaits(b, channel)...)
			return reported
		},
	}
}

func buildWorker(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "worker")
	build := exec.Command("go", "build", "-o", program, "./testdata/worker")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return program
}

// takeWaits empties the queue that the RabbitMQ workers report to.
func takeWaits(b *testing.B, channel *amqp.Channel) (seconds []float64) {
	for {
		report, found, err := channel.Get("waits", true)
		if err != nil {
			b.Fatal(err)
		}
		if !found {
			return seconds
		}
		wait, err := strconv.ParseFloat(string(report.Body), 64)
		if err != nil {
			b.Fatal(err)
		}
		seconds = append(seconds, wait)
	}
}

func measureWaits(b *testing.B, w workload) {
	daemon := testserver.StartDaemon(b, testserver.DaemonOptions{Config: fmt.Sprintf(`[pools.jobs]
min = 1
max = %d
target_age = %q
source = %s
target = %s
`, maxWorkers, targetAge, w.source, w.target)})
	daemon.WaitPolled(b)

	sent, work := sendLoad(w.send)
	// By this deadline, a message that no worker has reported is late or lost.
	for deadline := time.Now().Add(targetAge + 2*meanJob); len(w.waits()) < sent && time.Now().Before(deadline); {
		time.Sleep(time.Second)
	}
	waits := slices.Sorted(slices.Values(w.waits()))
	if len(waits) == 0 || len(waits) > sent {
		b.Fatalf("the workers reported %d waits for %d messages", len(waits), sent)
	}
	onTime, _ := slices.BinarySearch(waits, targetAge.Seconds())
	latePercent := 100 * float64(sent-onTime) / float64(sent)

	history := daemon.History(b, "jobs")
	for _, change := range history.Changes {
		fmt.Printf("%4.0fs %2d -> %2d  %s\n", change.Time.Sub(history.Points[0].Time).Seconds(), change.From, change.To, change.Reason)
	}
	// The figures are printed, because a benchmark that fails shows no metrics.
	fmt.Printf("%d messages, %d late (%.2f%%), of which %d never reported\n", sent, sent-onTime, latePercent, sent-len(waits))
	fmt.Printf("waits: median %.2f s, 99th percentile %.1f s, longest %.1f s\n", percentile(waits, 50), percentile(waits, 99), percentile(waits, 100))
	used, peak, starts := workersUsed(history)
	fmt.Printf("workers: peak %.0f, %.0f started, %.0f worker-minutes, or %.0f if no slot were idle\n", peak, starts, used, work.Minutes()/concurrency)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(latePercent, "late-%")
	if latePercent > mostLatePercent {
		b.Errorf("%.2f%% of the messages started late, which is over %d%%", latePercent, mostLatePercent)
	}
}

// sendLoad sends the batch and Poisson arrivals, each a job of between a half and one and a half times the mean.
func sendLoad(send func(job time.Duration)) (sent int, work time.Duration) {
	random, next := rand.New(rand.NewPCG(1, 1)), time.Now()
	sendNext := func() {
		time.Sleep(time.Until(next))
		job := meanJob/2 + time.Duration(random.Int64N(int64(meanJob)))
		send(job)
		sent, work = sent+1, work+job
	}
	for _, phase := range stepThenBatch {
		for range phase.batch {
			sendNext()
		}
		for end := next.Add(phase.length); next.Before(end); {
			sendNext()
			next = next.Add(time.Duration(random.ExpFloat64() / phase.perSecond * float64(time.Second)))
		}
	}
	return sent, work
}

func workersUsed(history api.History) (minutes, peak, starts float64) {
	for i, point := range history.Points[1:] {
		if before := history.Points[i]; before.WorkersDesired != nil && point.WorkersDesired != nil {
			minutes += *point.WorkersDesired * point.Time.Sub(before.Time).Minutes()
			peak, starts = max(peak, *point.WorkersDesired), starts+max(0, *point.WorkersDesired-*before.WorkersDesired)
		}
	}
	return minutes, peak, starts
}
