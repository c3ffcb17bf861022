package ecs

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/fair"
)

// hangingECS has qscaled's connection budget, and fails the test if ECS's quota is exceeded. A call hangs if any of its services does.
func hangingECS(t *testing.T, hangs func(service int) bool) *serviceBatcher {
	services := (&simulatedECS{latency: 20 * time.Millisecond}).batcher()
	answer, gate, quota := services.call, new(fair.Gate), rate.NewLimiter(20, 100)
	services.call = func(ctx context.Context, cluster string, names []string) (reply *ecs.DescribeServicesOutput, err error) {
		err = gate.Do(ctx, awsconn.Describe(describeServices, names), func(ctx context.Context) (err error) {
			if !quota.Allow() {
				t.Error("the calls exceeded the account's request rate")
				return &awsconn.Error{Code: "ThrottlingException"}
			}
			if slices.ContainsFunc(names, func(name string) bool { service, _ := strconv.Atoi(name); return hangs(service) }) {
				<-ctx.Done()
				return ctx.Err()
			}
			reply, err = answer(ctx, cluster, names)
			return err
		})
		return reply, err
	}
	return services
}

// lastTrouble polls every service, with their first polls spread over a time. It returns
// when the last read of a watched service ended that failed or took over a second.
func lastTrouble(services *serviceBatcher, pools int, spread, lasting time.Duration, watched func(service int) bool) (last time.Duration) {
	var mu sync.Mutex
	start := time.Now()
	together(pools, func(service int) {
		time.Sleep(spread * time.Duration(service) / time.Duration(pools))
		for time.Since(start) < lasting {
			began := time.Now()
			if _, err := ask(services, "a", service, pollDeadline); watched(service) && (err != nil || time.Since(began) > time.Second) {
				mu.Lock()
				last = time.Since(start)
				mu.Unlock()
			}
			time.Sleep(time.Until(began.Add(pollInterval)))
		}
	})
	return last
}

// Only a call of its own shows which service is healthy, and the rate limit allows 15 of those a second.
func TestServicesAreReadBesideOthersThatHang(t *testing.T) {
	for name, test := range map[string]struct {
		pools, healthyEvery int
		spread, within      time.Duration
	}{
		"1 beside 20":                   {21, 21, 0, 0},
		"20 beside 200, polled at once": {220, 11, 0, 22 * time.Second},
		"20 beside 200, polled in turn": {220, 11, pollInterval, 22 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				healthy := func(service int) bool { return service%test.healthyEvery == 0 }
				services := hangingECS(t, func(service int) bool { return !healthy(service) })
				last := lastTrouble(services, test.pools, test.spread, test.within+15*time.Second, healthy)
				if t.Log(last); last > test.within {
					t.Errorf("a healthy service was blind or late after %s, want none after %s", last, test.within)
				}
			})
		})
	}
}

func TestServicesThatAllHealAreSoonRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outage = 9 * time.Second
		healed := time.Now().Add(outage)
		services := hangingECS(t, func(int) bool { return time.Now().Before(healed) })
		last := lastTrouble(services, 200, pollInterval, outage+3*pollDeadline, func(int) bool { return true })
		if t.Log(last - outage); last > outage+pollDeadline+pollInterval {
			t.Errorf("a service was blind or late %s after the outage", last-outage)
		}
	})
}

func TestASlowServiceIsReadBesideOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		services := (&simulatedECS{latency: 3 * leastPatience}).batcher()
		answer := services.call
		services.call = func(ctx context.Context, cluster string, names []string) (*ecs.DescribeServicesOutput, error) {
			if slices.Contains(names, "1") {
				<-ctx.Done()
			}
			return answer(ctx, cluster, names)
		}
		together(2, func(service int) {
			if _, err := ask(services, "a", service, pollDeadline); (err == nil) != (service == 0) {
				t.Errorf("service %d: got %v", service, err)
			}
		})
	})
}
