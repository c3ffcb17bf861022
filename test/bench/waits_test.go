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

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const (
	targetAge   = 30 * time.Second
	meanJob     = 2 * time.Second
	concurrency = 4
)

var loadStep = []struct {
	length    time.Duration
	perSecond float64
}{{2 * time.Minute, 3}, {4 * time.Minute, 30}, {4 * time.Minute, 3}}

// BenchmarkWaits puts a tenfold step in load through RabbitMQ and sleeping workers under Compose,
// with only target_age to go on, and reports the waits that the workers measured.
func BenchmarkWaits(b *testing.B) {
	broker, engine := testserver.StartRabbitMQ(b), testserver.StartDocker(b)
	broker.Declare(b, "jobs", nil)
	broker.Declare(b, "waits", nil)
	engine.ImportBinary(b, "sleeper:1", buildWorker(b))
	engine.ComposeUp(b, "bench", fmt.Sprintf(`services:
  worker:
    image: sleeper:1
    network_mode: host
    command: [-url, %q, -concurrency, "%d", -startup, 5s]
`, broker.AMQPURL, concurrency))
	daemon := testserver.StartDaemon(b, testserver.DaemonOptions{Config: fmt.Sprintf(`[pools.jobs]
min = 1
max = 30
target_age = %q
source = {type = "rabbitmq", url = %q, queue = "jobs"}
target = {type = "compose", host = %q, project = "bench", service = "worker"}
`, targetAge, broker.ManagementURL, engine.Host)})
	daemon.WaitPolled(b)

	sent, work := publishLoadStep(b, broker.Channel(b))
	history := daemon.History(b, "jobs")
	waits := collectWaits(b, broker.Channel(b), sent)
	var workerSeconds, peak, starts float64
	for i, point := range history.Points[1:] {
		if before := history.Points[i]; before.WorkersDesired != nil && point.WorkersDesired != nil {
			workerSeconds += *point.WorkersDesired * point.Time.Sub(before.Time).Seconds()
			peak, starts = max(peak, *point.WorkersDesired), starts+max(0, *point.WorkersDesired-*before.WorkersDesired)
		}
	}
	for _, change := range history.Changes {
		fmt.Printf("%4.0fs %2d -> %2d  %s\n", change.Time.Sub(history.Points[0].Time).Seconds(), change.From, change.To, change.Reason)
	}
	onTime, _ := slices.BinarySearch(waits, targetAge.Seconds())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(sent), "messages")
	b.ReportMetric(100*float64(sent-onTime)/float64(sent), "late-%")
	b.ReportMetric(percentile(waits, 50), "median-wait-s")
	b.ReportMetric(percentile(waits, 99), "p99-wait-s")
	b.ReportMetric(percentile(waits, 100), "worst-wait-s")
	b.ReportMetric(peak, "peak-workers")
	b.ReportMetric(starts, "starts")
	b.ReportMetric(workerSeconds/60, "worker-min")
	b.ReportMetric(work.Minutes()/concurrency, "least-worker-min")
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

// publishLoadStep sends Poisson arrivals, each a job of between a half and one and a half times the mean.
func publishLoadStep(b *testing.B, channel *amqp.Channel) (sent int, work time.Duration) {
	random, next := rand.New(rand.NewPCG(1, 1)), time.Now()
	for _, phase := range loadStep {
		for end := next.Add(phase.length); next.Before(end); sent++ {
			time.Sleep(time.Until(next))
			job := meanJob/2 + time.Duration(random.Int64N(int64(meanJob)))
			message := amqp.Publishing{Timestamp: time.Now(), Body: fmt.Append(nil, time.Now().UnixNano(), int64(job))}
			if err := channel.Publish("", "jobs", false, false, message); err != nil {
				b.Fatal(err)
			}
			work += job
			next = next.Add(time.Duration(random.ExpFloat64() / phase.perSecond * float64(time.Second)))
		}
	}
	return sent, work
}

func collectWaits(b *testing.B, channel *amqp.Channel, count int) []float64 {
	reports, err := channel.Consume("waits", "", true, false, false, false, nil)
	if err != nil {
		b.Fatal(err)
	}
	var waits []float64
	for giveUp := time.After(5 * time.Minute); len(waits) < count; {
		select {
		case report := <-reports:
			wait, err := strconv.ParseFloat(string(report.Body), 64)
			if err != nil {
				b.Fatal(err)
			}
			waits = append(waits, wait)
		case <-giveUp:
			b.Fatalf("only %d of %d messages were handled", len(waits), count)
		}
	}
	slices.Sort(waits)
	return waits
}
