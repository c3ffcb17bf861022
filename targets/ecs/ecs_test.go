package ecs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func expect(t *testing.T, target scaler.Target, want scaler.Workers) {
	t.Helper()
	got, err := target.Read(t.Context())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("got error %v and (-want +got):\n%s", err, diff)
	}
}

func mustScale(t *testing.T, target scaler.Target, replicas int) {
	t.Helper()
	if err := target.Scale(t.Context(), replicas, "test"); err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

func readError(ctx context.Context, target scaler.Target) error {
	_, err := target.Read(ctx)
	return err
}

// expectAdvice reads, then requires one sentence for each phrase.
func expectAdvice(t *testing.T, target scaler.Target, phrases ...string) {
	t.Helper()
	testserver.Eventually(t, func() error {
		if err := readError(t.Context(), target); err != nil {
			return err
		}
		advice := target.(scaler.Advisor).Advise(t.Context())
		matches := len(advice) == len(phrases)
		for i := 0; matches && i < len(advice); i++ {
			matches = strings.Contains(advice[i], phrases[i])
		}
		if !matches {
			return fmt.Errorf("got advice %q, want %q", advice, phrases)
		}
		return nil
	})
}

func TestAgainstMoto(t *testing.T) {
	moto := testserver.StartMoto(t)
	for name, test := range map[string]func(*testing.T, *testserver.Moto){
		"up, to zero and back":      scalesAService,
		"ARNs":                      takesARNs,
		"CPU":                       readsCPU,
		"what cannot be scaled":     refusesWithTheReason,
		"Application Auto Scaling":  warnsOfAutoScaling,
		"sidecar":                   findsItsOwnService,
		"two names for one service": refusesTwoNames,
		"faults":                    survivesFaults,
	} {
		t.Run(name, func(t *testing.T) { test(t, moto) })
	}
}

func inMoto(moto *testserver.Moto, service string) Config {
	return Config{Cluster: "prod", Service: service, Endpoint: moto.URL, CloudWatch: new(false)}
}

func scalesAService(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "ingest", 4)
	target := testkit.Open(t, new(Connector).Open, inMoto(moto, "ingest"))
	expect(t, target, scaler.Workers{Desired: 4, Ready: 4})
	for _, replicas := range []int{30, 0, 1} {
		mustScale(t, target, replicas)
		expect(t, target, scaler.Workers{Desired: replicas, Ready: replicas})
	}

	expectError(t, target.Scale(t.Context(), -1, ""), "cannot run -1 tasks")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := target.Scale(ended, 9, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: got %v", err)
	}
	if err := target.Close(); err != nil || moto.DesiredCount(t, "prod", "ingest") != 1 {
		t.Errorf("got %v and a count of %d, want 1", err, moto.DesiredCount(t, "prod", "ingest"))
	}
}

func takesARNs(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "by-arn", 2)
	t.Setenv("AWS_REGION", "ap-south-1")
	target := testkit.Open(t, new(Connector).Open, Config{Service: "arn:aws:ecs:us-east-1:123456789012:service/prod/by-arn", Endpoint: moto.URL})
	mustScale(t, target, 3)
	expect(t, target, scaler.Workers{Desired: 3, Ready: 3})
}

func readsCPU(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "waiting", 4)
	cfg := inMoto(moto, "waiting")
	cfg.CloudWatch = nil
	expectAdvice(t, testkit.Open(t, new(Connector).Open, cfg), "no recent CPU figure for prod/waiting")

	began := time.Now().Truncate(time.Minute).Add(-2 * time.Minute)
	moto.PutServiceCPU(t, "prod", "waiting", began.Add(-time.Minute), 90)
	moto.PutServiceCPU(t, "prod", "waiting", began, 10)
	moto.PutServiceCPU(t, "prod", "waiting", began.Add(time.Second), 12)
	moto.PutServiceCPU(t, "staging", "waiting", began, 99)
	target := testkit.Open(t, new(Connector).Open, cfg)
	expectAdvice(t, target)
	least := time.Since(began).Seconds() - 0.01
	got, err := target.Read(t.Context())
	most := time.Since(began).Seconds() + 0.01
	if err != nil || !cmp.Equal(got.CPUPercent, new(11.0)) || got.CPULagSeconds < least || got.CPULagSeconds > most {
		t.Errorf("got %+v and %v, want 11%% with a lag of %v to %v", got, err, least, most)
	}

	mustScale(t, target, 0)
	expect(t, target, scaler.Workers{})
}

func refusesWithTheReason(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "deleted", 0)
	moto.Call(t, "ecs:DeleteService", `{"cluster":"prod","service":"deleted"}`, nil)
	moto.Call(t, "ecs:CreateService", `{"cluster":"prod","serviceName":"agent","taskDefinition":"worker","schedulingStrategy":"DAEMON","desiredCount":0}`, nil)
	for service, reason := range map[string]string{"deleted": "has been deleted (status INACTIVE)", "agent": "DAEMON"} {
		target := testkit.Open(t, new(Connector).Open, inMoto(moto, service))
		expectError(t, readError(t.Context(), target), "prod/"+service, reason)
		// moto itself would accept this.
		expectError(t, target.Scale(t.Context(), 5, ""), reason)
	}
	cfg := inMoto(moto, "typo")
	expectError(t, readError(t.Context(), testkit.Open(t, new(Connector).Open, cfg)), "prod/typo", "no such service")
	cfg.Cluster = "nowhere"
	expectError(t, readError(t.Context(), testkit.Open(t, new(Connector).Open, cfg)), "nowhere/typo", "check cluster and region")
}

func warnsOfAutoScaling(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "contested", 1)
	target := testkit.Open(t, new(Connector).Open, inMoto(moto, "contested"))
	expectAdvice(t, target)
	const register = `{"ServiceNamespace":"ecs","ResourceId":"service/prod/contested","ScalableDimension":"ecs:service:DesiredCount","MinCapacity":1,"MaxCapacity":9%s}`
	moto.Call(t, "application-autoscaling:RegisterScalableTarget", fmt.Sprintf(register, ""), nil)
	expectAdvice(t, target, "Application Auto Scaling also manages prod/contested")
	moto.Call(t, "application-autoscaling:RegisterScalableTarget", fmt.Sprintf(register,
		`,"SuspendedState":{"DynamicScalingInSuspended":true,"DynamicScalingOutSuspended":true,"ScheduledScalingSuspended":true}`), nil)
	expectAdvice(t, target)
}

// serveMetadata stands in for the ECS agent.
func serveMetadata(t *testing.T, status int, body string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v4/container-id/task" {
			http.NotFound(w, r)
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	t.Setenv(metadataVariable, server.URL+"/v4/container-id")
}

const ownTask = "arn:aws:ecs:us-east-1:123456789012:task/prod/0a1b"

func findsItsOwnService(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "host", 2)
	t.Setenv("AWS_REGION", "")
	target := testkit.Open(t, new(Connector).Open, Config{Endpoint: moto.URL, CloudWatch: new(false)})
	expectError(t, readError(t.Context(), target), metadataVariable+" is not set", "set cluster and service")
	for body, phrase := range map[string]string{
		`<html>`: "invalid character",
		`{}`:     "names no cluster",
		`{"Cluster":"` + strings.Repeat("a", maxMetadataBytes): "too large",
	} {
		serveMetadata(t, http.StatusOK, body)
		expectError(t, readError(t.Context(), target), phrase)
	}
	serveMetadata(t, http.StatusInternalServerError, "")
	expectError(t, readError(t.Context(), target), "HTTP 500")

	serveMetadata(t, http.StatusOK, `{"Cluster":"arn:aws:ecs:us-east-1:123456789012:cluster/prod","TaskARN":"`+ownTask+`","ServiceName":"host"}`)
	expect(t, target, scaler.Workers{Desired: 2, Ready: 2})
	mustScale(t, target, 5)
	expectError(t, target.Scale(t.Context(), 0, ""), "sidecar cannot scale to zero")
	if got := moto.DesiredCount(t, "prod", "host"); got != 5 {
		t.Errorf("got a count of %d, want 5", got)
	}
}

func refusesTwoNames(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "shared", 2)
	serveMetadata(t, http.StatusOK, `{"Cluster":"prod","TaskARN":"`+ownTask+`","ServiceName":"shared"}`)
	connector := new(Connector)
	named := testkit.Open(t, connector.Open, inMoto(moto, "shared"))
	expect(t, named, scaler.Workers{Desired: 2, Ready: 2})
	sidecar := testkit.Open(t, connector.Open, Config{Endpoint: moto.URL, CloudWatch: new(false)})
	for _, target := range []scaler.Target{sidecar, named} {
		expectError(t, readError(t.Context(), target), "another pool scales the same workers")
	}
	_ = sidecar.Close()
	expect(t, named, scaler.Workers{Desired: 2, Ready: 2})
}

func survivesFaults(t *testing.T, moto *testserver.Moto) {
	moto.CreateService(t, "prod", "unlucky", 3)
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { testserver.Eventually(t, func() error { return goleak.Find(others) }) })
	proxy := faultproxy.Start(t, moto.Addr)
	target := testkit.Open(t, new(Connector).Open, Config{Cluster: "prod", Service: "unlucky", Endpoint: "http://" + proxy.Addr})

	for _, fault := range faultproxy.Failures() {
		proxy.Set(fault)
		ctx, cancel := context.WithTimeout(t.Context(), 4*gatherTime)
		expectError(t, readError(ctx, target), "prod/unlucky")
		cancel()
		ctx, cancel = context.WithTimeout(t.Context(), 4*gatherTime)
		expectError(t, target.Scale(ctx, 9, ""), "prod/unlucky")
		cancel()

		proxy.Set(faultproxy.None)
		testserver.Eventually(t, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			return readError(ctx, target)
		})
	}
	expect(t, target, scaler.Workers{Desired: 3, Ready: 3})
}

// together runs f for 0 to n-1 at once.
func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}
