package sqs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func counts(ready, inFlight, delayed int64) scaler.Queue {
	return scaler.Queue{Ready: ready, InFlight: &inFlight, Delayed: &delayed}
}

func TestAgainstMoto(t *testing.T) {
	moto := testserver.StartMoto(t)
	for name, test := range map[string]func(*testing.T, *testserver.Moto){
		"contract":                     keepsTheContract,
		"age and totals":               readsCloudWatch,
		"no points":                    advisesOfMissingPoints,
		"FIFO":                         capsAFIFOQueue,
		"region from the URL":          takesTheRegionFromTheURL,
		"CloudWatch hangs, then works": outlivesCloudWatch,
	} {
		t.Run(name, func(t *testing.T) { test(t, moto) })
	}
}

func keepsTheContract(t *testing.T, moto *testserver.Moto) {
	const password = "sqs-secret-access-key"
	t.Setenv("AWS_SECRET_ACCESS_KEY", password)
	moto.CreateQueue(t, "idle")
	busy := moto.CreateQueue(t, "busy")
	moto.SendMessages(t, busy, 15)
	moto.Call(t, "sqs:ReceiveMessage", fmt.Sprintf(`{"QueueUrl":%q,"MaxNumberOfMessages":3,"VisibilityTimeout":3600}`, busy), nil)
	moto.Call(t, "sqs:SendMessage", fmt.Sprintf(`{"QueueUrl":%q,"MessageBody":"later","DelaySeconds":900}`, busy), nil)

	sourcetest.Run(t, sourcetest.Fixture{
		Addr: moto.Addr, Password: password, AcceptsAnyPassword: true,
		Connect: func(addr, _ string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				return connector.Open(Config{URL: moto.URL + "/123456789012/" + queue, Endpoint: "http://" + addr})
			}
		},
		Empty:   sourcetest.Case{Queue: "idle", Want: counts(0, 0, 0)},
		Loaded:  sourcetest.Case{Queue: "busy", Want: counts(12, 3, 1)},
		Missing: "typo",
		Snapshot: func(t *testing.T) string {
			var reply struct{ Attributes map[string]string }
			moto.Call(t, "sqs:GetQueueAttributes", fmt.Sprintf(`{"QueueUrl":%q,"AttributeNames":["All"]}`, busy), &reply)
			return fmt.Sprint(reply.Attributes)
		},
	})

	// A receive at visibility 0 would leave the counts alone, but not this.
	var received struct {
		Messages []struct {
			Attributes struct{ ApproximateReceiveCount string }
		}
	}
	moto.Call(t, "sqs:ReceiveMessage", fmt.Sprintf(`{"QueueUrl":%q,"MaxNumberOfMessages":10,"AttributeNames":["All"]}`, busy), &received)
	if got, want := fmt.Sprint(received.Messages), "["+strings.TrimSpace(strings.Repeat("{{1}} ", 10))+"]"; got != want {
		t.Errorf("got receive counts %s, want %s", got, want)
	}
}

func readsCloudWatch(t *testing.T, moto *testserver.Moto) {
	url := moto.CreateQueue(t, "documents")
	moto.SendMessages(t, url, 2)
	last := time.Now().Truncate(time.Minute).Add(-2 * time.Minute)
	for i, at := range []time.Time{last.Add(-time.Minute), last} {
		moto.PutQueueMetric(t, "documents", "ApproximateAgeOfOldestMessage", at, 3640+60*float64(i))
		moto.PutQueueMetric(t, "documents", "NumberOfMessagesSent", at, 400)
		moto.PutQueueMetric(t, "documents", "NumberOfMessagesSent", at.Add(time.Second), 100)
		moto.PutQueueMetric(t, "documents", "NumberOfMessagesDeleted", at, 30)
		moto.PutQueueMetric(t, "another", "NumberOfMessagesSent", at, 7)
	}
	source := testkit.Open(t, new(Connector).Open, Config{URL: url, Endpoint: moto.URL})
	want := counts(2, 0, 0)
	want.OldestAgeSeconds, want.EnqueuedTotal, want.CompletedTotal = new(3700.0), new(int64(1000)), new(int64(60))
	sourcetest.Expect(t, source, sourcetest.Case{Want: want})
	sourcetest.ExpectAdvice(t, source)

	asOf := last.Add(time.Minute)
	least := time.Since(asOf).Seconds() - 0.01
	got, err := source.Read(t.Context())
	if most := time.Since(asOf).Seconds() + 0.01; err != nil || got.StatsLagSeconds < least || got.StatsLagSeconds > most {
		t.Errorf("got a lag of %v and %v, want %v to %v", got.StatsLagSeconds, err, least, most)
	}
}

func advisesOfMissingPoints(t *testing.T, moto *testserver.Moto) {
	source := testkit.Open(t, new(Connector).Open, Config{URL: moto.CreateQueue(t, "asleep"), Endpoint: moto.URL})
	testserver.Eventually(t, func() error { return hasAdvice(t, source, "no recent figures for asleep") })
	sourcetest.Expect(t, source, sourcetest.Case{Want: counts(0, 0, 0)})
}

func hasAdvice(t *testing.T, source scaler.Source, phrase string) error {
	if advice := source.(scaler.Advisor).Advise(t.Context()); len(advice) != 1 || !strings.Contains(advice[0], phrase) {
		return fmt.Errorf("got advice %q, want only %q", advice, phrase)
	}
	return nil
}

func capsAFIFOQueue(t *testing.T, moto *testserver.Moto) {
	cfg := Config{URL: moto.CreateQueue(t, "orders.fifo"), Endpoint: moto.URL, CloudWatch: new(false)}
	for i := range 5 {
		moto.Call(t, "sqs:SendMessage", fmt.Sprintf(`{"QueueUrl":%q,"MessageBody":"job","MessageGroupId":"one","MessageDeduplicationId":"%d"}`, cfg.URL, i), nil)
	}
	moto.Call(t, "sqs:ReceiveMessage", fmt.Sprintf(`{"QueueUrl":%q,"VisibilityTimeout":3600}`, cfg.URL), nil)
	sourcetest.ExpectAdvice(t, testkit.Open(t, new(Connector).Open, cfg), "FIFO", "message_groups")

	cfg.MessageGroups = 1
	source := testkit.Open(t, new(Connector).Open, cfg)
	want := counts(4, 1, 0)
	want.MaxWorkers = new(1)
	sourcetest.Expect(t, source, sourcetest.Case{Want: want})
	sourcetest.ExpectAdvice(t, source)
}

func takesTheRegionFromTheURL(t *testing.T, moto *testserver.Moto) {
	moto.CreateQueue(t, "regional")
	t.Setenv("AWS_REGION", "ap-south-1")
	in := func(region string) scaler.Source {
		return testkit.Open(t, new(Connector).Open, Config{URL: "https://sqs." + region + ".amazonaws.com/123456789012/regional", Endpoint: moto.URL})
	}
	sourcetest.Expect(t, in(testserver.MotoRegion), sourcetest.Case{Want: counts(0, 0, 0)})
	sourcetest.ExpectError(t, in("eu-west-1"), "queue regional", "account and region")
}

func outlivesCloudWatch(t *testing.T, moto *testserver.Moto) {
	url := moto.CreateQueue(t, "unwatched")
	moto.SendMessages(t, url, 1)
	moto.PutQueueMetric(t, "unwatched", "ApproximateAgeOfOldestMessage", time.Now().Add(-time.Minute), 90)
	cloudWatch := faultproxy.Start(t, moto.Addr)
	cloudWatch.Set(faultproxy.Hanging)
	t.Setenv("AWS_ENDPOINT_URL_SQS", moto.URL)
	t.Setenv("AWS_ENDPOINT_URL_CLOUDWATCH", "http://"+cloudWatch.Addr)

	source := testkit.Open(t, new(Connector).Open, Config{URL: url})
	want := counts(1, 0, 0)
	testserver.Eventually(t, func() error {
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
		if cloudWatch.Open() == 0 {
			return fmt.Errorf("no call to CloudWatch is hanging")
		}
		return nil
	})
	sourcetest.Expect(t, source, sourcetest.Case{Want: want})
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if advice := source.(scaler.Advisor).Advise(ctx); len(advice) != 1 || !strings.Contains(advice[0], "no answer in time") {
		t.Errorf("got advice %q, want word of the hang", advice)
	}

	cloudWatch.Set(faultproxy.Refused)
	cloudWatch.Set(faultproxy.None)
	want.OldestAgeSeconds = new(90.0)
	sourcetest.Expect(t, source, sourcetest.Case{Want: want})
}

// serve answers SQS with the attributes and denies CloudWatch, which moto never does.
func serve(t *testing.T, attributes string) (url string, cloudWatchCalls *atomic.Int32) {
	cloudWatchCalls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Amz-Target") == "AmazonSQS.GetQueueAttributes" {
			_, _ = io.WriteString(w, attributes)
			return
		}
		cloudWatchCalls.Add(1)
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"__type":"AccessDeniedException","message":"not authorized"}`)
	}))
	t.Cleanup(server.Close)
	return server.URL, cloudWatchCalls
}

const sevenReady = `{"Attributes":{"ApproximateNumberOfMessages":"7"}}`

func TestDeniedCloudWatchWarnsOnceAndKeepsTheCounts(t *testing.T) {
	endpoint, _ := serve(t, sevenReady)
	var log bytes.Buffer
	connector := &Connector{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	for _, name := range []string{"a", "b", "c"} {
		source := testkit.Open(t, connector.Open, Config{URL: endpoint + "/1/" + name, Endpoint: endpoint})
		sourcetest.ExpectAdvice(t, source, "allow cloudwatch:GetMetricData", "cloudwatch = false")
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 7}})
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "level=WARN") {
		t.Errorf("want one warning, got:\n%s", &log)
	}
}

// moto ignores AccountId, so this stands in for a CloudWatch whose own account has a queue of the same name.
func TestAQueueInAnotherAccountDoesNotTakeOurFigures(t *testing.T) {
	const ours, theirs = "111111111111", "222222222222"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			MetricDataQueries []struct{ ID, AccountID string }
		}
		if _ = json.NewDecoder(r.Body).Decode(&request); request.MetricDataQueries == nil {
			_, _ = io.WriteString(w, sevenReady)
			return
		}
		var results []string
		for _, query := range request.MetricDataQueries {
			result := fmt.Sprintf(`"StatusCode":"Complete","Timestamps":[%d],"Values":[900]`, time.Now().Add(-2*time.Minute).Unix())
			if query.AccountID == theirs {
				result = `"StatusCode":"Forbidden"`
			}
			results = append(results, fmt.Sprintf(`{"Id":%q,%s}`, query.ID, result))
		}
		fmt.Fprintf(w, `{"MetricDataResults":[%s]}`, strings.Join(results, ","))
	}))
	defer server.Close()
	connector := new(Connector)
	open := func(account string) scaler.Source {
		source := testkit.Open(t, connector.Open, Config{URL: "https://sqs.us-east-1.amazonaws.com/" + account + "/mail", Endpoint: server.URL})
		// Read together, the two could share a call to CloudWatch.
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 7}})
		return source
	}
	own, foreign := open(ours), open(theirs)

	sourcetest.ExpectAdvice(t, foreign, "Forbidden", "monitoring account")
	sourcetest.Expect(t, foreign, sourcetest.Case{Want: scaler.Queue{Ready: 7}})
	sourcetest.ExpectAdvice(t, own)
	if queue, err := own.Read(t.Context()); err != nil || queue.EnqueuedTotal == nil {
		t.Errorf("our own queue has no figures: %+v, %v", queue, err)
	}
}

func TestCloudWatchTurnedOffIsNeverCalled(t *testing.T) {
	endpoint, calls := serve(t, sevenReady)
	sourcetest.ExpectAdvice(t, testkit.Open(t, new(Connector).Open, Config{URL: endpoint + "/1/q", Endpoint: endpoint, CloudWatch: new(false)}))
	if calls.Load() != 0 {
		t.Errorf("CloudWatch was called %d times", calls.Load())
	}
}

func TestWorkersThatDeleteEarlyMakeInFlightPartial(t *testing.T) {
	endpoint, _ := serve(t, sevenReady)
	source := testkit.Open(t, new(Connector).Open, Config{URL: endpoint + "/1/q", CloudWatch: new(false), Endpoint: endpoint, InFlightPartial: true})
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 7, InFlightPartial: true}})
}

func TestAServerThatIsNotAWSNeedsNoEndpoint(t *testing.T) {
	endpoint, _ := serve(t, sevenReady)
	t.Setenv("AWS_ENDPOINT_URL", "")
	source := testkit.Open(t, new(Connector).Open, Config{URL: endpoint + "/queue/q", CloudWatch: new(false)})
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 7}})
}

func TestASuccessWithNoCountIsNotAnEmptyQueue(t *testing.T) {
	for _, reply := range []string{
		``, `{}`, `{"Attributes":{}}`,
		`{"Attributes":{"ApproximateNumberOfMessages":"-1"}}`,
		`{"Attributes":{"ApproximateNumberOfMessages":"many"}}`,
	} {
		endpoint, _ := serve(t, reply)
		sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, Config{URL: endpoint + "/1/q", Endpoint: endpoint}), "no count")
	}
}
