package ecs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// These tests cover what moto does not do: slow starts, rollouts, health, paging, IAM and throttling.

type request struct {
	Services, Tasks                            []string
	NextToken                                  string
	MaxResults, DesiredCount, ExpiresInMinutes int
	ProtectionEnabled                          bool
	body                                       string
}

// A fakeECS answers each operation with JSON. One that it lacks is denied, as is an answer of "".
type fakeECS map[string]func(request) string

const throttled = `{"__type":"ThrottlingException","message":"Rate exceeded"}`

func (f fakeECS) start(t *testing.T) Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call := request{body: string(body)}
		_ = json.Unmarshal(body, &call)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		reply := ""
		if answer := f[operation]; answer != nil {
			reply = answer(call)
		}
		if reply == "" {
			reply = `{"__type":"AccessDeniedException","message":"not authorized"}`
		}
		if strings.HasPrefix(reply, `{"__type"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return Config{Cluster: "prod", Service: "ingest", Endpoint: server.URL, CloudWatch: new(false)}
}

func always(reply string) func(request) string { return func(request) string { return reply } }

// services describes every service asked for as active, with the given further fields.
func services(fields string) func(request) string {
	return func(r request) string {
		var described []string
		for _, name := range r.Services {
			described = append(described, fmt.Sprintf(`{"serviceName":%q,"status":"ACTIVE",%s}`, name, fields))
		}
		return `{"services":[` + strings.Join(described, ",") + `]}`
	}
}

func TestCountsAndHolds(t *testing.T) {
	const four, rolling = `"desiredCount":4,"runningCount":4,`, "an ECS deployment is rolling out"
	for name, c := range map[string]struct {
		fields string
		want   scaler.Workers
	}{
		"slow start":      {`"desiredCount":30,"runningCount":4,"pendingCount":26`, scaler.Workers{Desired: 30, Ready: 4}},
		"protected tasks": {`"desiredCount":0,"runningCount":3`, scaler.Workers{Ready: 3}},
		"short of room":   {four + `"deployments":[{"status":"PRIMARY","rolloutState":"IN_PROGRESS"}]`, scaler.Workers{Desired: 4, Ready: 4}},
		"rolling update":  {four + `"deployments":[{"status":"PRIMARY"},{"status":"ACTIVE"}]`, scaler.Workers{Desired: 4, Ready: 4, HoldDown: rolling}},
		"blue and green":  {four + `"taskSets":[{"status":"PRIMARY"},{"status":"ACTIVE"}]`, scaler.Workers{Desired: 4, Ready: 4, HoldDown: rolling}},
		"failed rollout": {
			four + `"deployments":[{"status":"PRIMARY","rolloutState":"FAILED"},{"status":"ACTIVE"}]`,
			scaler.Workers{Desired: 4, Ready: 4, HoldDown: "the last ECS deployment failed and has not been rolled back"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, testkit.Open(t, new(Connector).Open, fakeECS{"DescribeServices": services(c.fields)}.start(t)), c.want)
		})
	}
}

func TestAReplyWithoutTheServiceIsNotZeroWorkers(t *testing.T) {
	for reply, phrase := range map[string]string{
		`{}`: "does not mention the service",
		`{"services":[{"serviceName":"ingest"}]}`:                                        "only an ACTIVE service",
		`{"services":[{"serviceName":"ingest","status":"ACTIVE","desiredCount":-1}]}`:    "negative count",
		`{"failures":[{"arn":"arn:aws:ecs:r:1:service/prod/ingest","reason":"BROKEN"}]}`: "BROKEN",
	} {
		target := testkit.Open(t, new(Connector).Open, fakeECS{"DescribeServices": always(reply)}.start(t))
		expectError(t, readError(t.Context(), target), phrase)
	}
}

func TestScaleSendsOnlyTheCount(t *testing.T) {
	sent := make(chan string, 1)
	mustScale(t, testkit.Open(t, new(Connector).Open, fakeECS{"UpdateService": func(r request) string {
		sent <- r.body
		return `{"service":{}}`
	}}.start(t)), 0)
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(<-sent), &fields); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprintf("%s", fields), `map[cluster:"prod" desiredCount:0 service:"ingest"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestThrottlingBlocksAndThenPasses(t *testing.T) {
	var calm atomic.Bool
	unlessThrottled := func(answer func(request) string) func(request) string {
		return func(r request) string {
			if !calm.Load() {
				return throttled
			}
			return answer(r)
		}
	}
	target := testkit.Open(t, new(Connector).Open, fakeECS{
		"DescribeServices": unlessThrottled(services(`"desiredCount":4`)),
		"UpdateService":    unlessThrottled(always(`{"service":{}}`)),
	}.start(t))
	// On a slow machine a call can time out before it has been throttled.
	eventuallyThrottled := func(call func(context.Context) error) (err error) {
		testserver.Eventually(t, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			if err = call(ctx); err == nil || !strings.Contains(err.Error(), "AWS is throttling") {
				return fmt.Errorf("got %w, want word of throttling", err)
			}
			return nil
		})
		return err
	}
	_ = eventuallyThrottled(func(ctx context.Context) error { return readError(ctx, target) })
	if err := eventuallyThrottled(func(ctx context.Context) error { return target.Scale(ctx, 9, "") }); !errors.Is(err, scaler.ErrBlocked) {
		t.Errorf("got %v, want it blocked", err)
	}
	calm.Store(true)
	expect(t, target, scaler.Workers{Desired: 4})
	mustScale(t, target, 9)
}

func TestADeniedServiceDoesNotFailItsNeighbours(t *testing.T) {
	var sharedDenials atomic.Int32
	cfg := fakeECS{"DescribeServices": func(r request) string {
		if !slices.Contains(r.Services, "s0") {
			return services(`"desiredCount":4`)(r)
		}
		if len(r.Services) > 1 {
			sharedDenials.Add(1)
		}
		return ""
	}}.start(t)
	connector, targets := new(Connector), make([]scaler.Target, 5)
	for i := range targets {
		cfg.Service = "s" + strconv.Itoa(i)
		targets[i] = testkit.Open(t, connector.Open, cfg)
	}
	for range 3 {
		together(len(targets), func(i int) {
			if i == 0 {
				expectError(t, readError(t.Context(), targets[i]), "allow ecs:DescribeServices")
			} else {
				expect(t, targets[i], scaler.Workers{Desired: 4})
			}
		})
	}
	if sharedDenials.Load() > 1 {
		t.Errorf("the denied service spoilt %d shared calls, want at most 1", sharedDenials.Load())
	}
}

func TestOptionalPermissionsOnlyWarn(t *testing.T) {
	cfg := fakeECS{"DescribeServices": services(`"desiredCount":4,"runningCount":4`)}.start(t)
	cfg.CloudWatch = nil
	target := testkit.Open(t, new(Connector).Open, cfg)
	expectAdvice(t, target, "allow application-autoscaling:DescribeScalableTargets", "allow cloudwatch:GetMetricData")
	expect(t, target, scaler.Workers{Desired: 4, Ready: 4})
}

// pageOf answers ListTasks.
func pageOf(tasks []string, r request) string {
	first, _ := strconv.Atoi(r.NextToken)
	last, next := min(first+r.MaxResults, len(tasks)), ""
	if last < len(tasks) {
		next = fmt.Sprintf(`,"nextToken":"%d"`, last)
	}
	arns, _ := json.Marshal(tasks[first:last])
	return `{"taskArns":` + string(arns) + next + `}`
}

// withTasks is a service whose tasks are each named for their status and health.
func withTasks(t *testing.T, tasks []string) scaler.Target {
	cfg := fakeECS{
		"DescribeServices":        services(fmt.Sprintf(`"desiredCount":%d,"runningCount":%[1]d`, len(tasks))),
		"DescribeScalableTargets": always(`{}`),
		"ListTasks":               func(r request) string { return pageOf(tasks, r) },
		"DescribeTasks": func(r request) string {
			if len(r.Tasks) > 100 {
				return `{"__type":"InvalidParameterException"}`
			}
			var described []string
			for _, task := range r.Tasks {
				status, health, _ := strings.Cut(task, " ")
				described = append(described, fmt.Sprintf(`{"lastStatus":%q,"healthStatus":%q}`, status, health))
			}
			return `{"tasks":[` + strings.Join(described, ",") + `]}`
		},
	}.start(t)
	cfg.TaskHealth = true
	return testkit.Open(t, new(Connector).Open, cfg)
}

func TestTaskHealth(t *testing.T) {
	target := withTasks(t, slices.Repeat([]string{"RUNNING HEALTHY", "RUNNING UNKNOWN", "RUNNING UNHEALTHY", "PENDING UNKNOWN", "DEACTIVATING HEALTHY"}, 50))
	expect(t, target, scaler.Workers{Desired: 250, Ready: 50})
	expectAdvice(t, target)
	expectAdvice(t, withTasks(t, []string{"RUNNING UNKNOWN"}), "healthCheck")
}

func TestASidecarAsksECSWhenTheAgentNamesNoService(t *testing.T) {
	serveMetadata(t, http.StatusOK, `{"Cluster":"prod","TaskARN":"`+ownTask+`"}`)
	inGroup := func(group string) scaler.Target {
		cfg := fakeECS{
			"DescribeTasks": func(r request) string {
				if !slices.Equal(r.Tasks, []string{ownTask}) {
					return `{}`
				}
				return fmt.Sprintf(`{"tasks":[{"group":%q}]}`, group)
			},
			"DescribeServices": always(`{"services":[{"serviceName":"host","status":"ACTIVE","desiredCount":2}]}`),
		}.start(t)
		cfg.Cluster, cfg.Service = "", ""
		return testkit.Open(t, new(Connector).Open, cfg)
	}
	expect(t, inGroup("service:host"), scaler.Workers{Desired: 2})
	expectError(t, readError(t.Context(), inGroup("family:host")), "not started by a service")
}

func TestAFailedDeploymentBlocksOnlyMissingTasks(t *testing.T) {
	const failed = `,"deployments":[{"status":"PRIMARY","rolloutState":"FAILED","rolloutStateReason":"ECS deployment circuit breaker: tasks failed to start."}]`
	for _, c := range []struct {
		fields          string
		replicas        int
		steady, scaling bool
	}{
		{`"desiredCount":17,"runningCount":0` + failed, 20, true, true},
		{`"desiredCount":17,"runningCount":4` + failed, 4, true, false},
		{`"desiredCount":4,"runningCount":4` + failed, 5, false, true},
		{`"desiredCount":17,"runningCount":0,"deployments":[{"status":"PRIMARY"},{"status":"ACTIVE","rolloutState":"FAILED"}]`, 20, false, false},
	} {
		var writes atomic.Int32
		update := func(request) string {
			writes.Add(1)
			return `{}`
		}
		pool := testkit.Open(t, new(Connector).Open, fakeECS{"DescribeServices": services(c.fields), "UpdateService": update}.start(t)).(*target)
		if err := readError(t.Context(), pool); err != nil {
			t.Fatal(err)
		}
		expectBlocked := func(err error, blocked bool) {
			t.Helper()
			if blocked && !errors.Is(err, scaler.ErrBlocked) || !blocked && err != nil {
				t.Errorf("%s: got %v, want it blocked: %t", c.fields, err, blocked)
			} else if blocked {
				expectError(t, err, "circuit breaker: tasks failed to start", "--force-new-deployment")
			}
		}
		_, err := pool.Maintain(t.Context())
		expectBlocked(err, c.steady)
		expectBlocked(pool.Scale(t.Context(), c.replicas, ""), c.scaling)
		if obstacle := pool.Preflight(t.Context(), c.replicas).Obstacle; (obstacle != "") != c.scaling || writes.Load() != 1 {
			t.Errorf("%s: got the obstacle %q and %d writes", c.fields, obstacle, writes.Load())
		}
	}
}

func TestStopTimeoutIsReadOnceForEachTaskDefinition(t *testing.T) {
	var calls atomic.Int32
	fake := fakeECS{"DescribeServices": services(`"taskDefinition":"worker:7"`), "DescribeScalableTargets": always(`{}`)}
	fake["DescribeTaskDefinition"] = func(request) string {
		if calls.Add(1) == 1 {
			return ""
		}
		return `{"taskDefinition":{"containerDefinitions":[{},{"stopTimeout":90}]}}`
	}
	pool := testkit.Open(t, new(Connector).Open, fake.start(t)).(*target)
	expectAdvice(t, pool, "allow ecs:DescribeTaskDefinition")
	expectAdvice(t, pool)
	expectAdvice(t, pool)
	if grace := pool.Grace(); grace == nil || grace.Timeout != 90*time.Second || calls.Load() != 2 {
		t.Errorf("got %+v after %d calls, want 90s after 2", grace, calls.Load())
	}
}
