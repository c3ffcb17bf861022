package ecs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

// The daemon's usual timings.
const pollInterval, pollDeadline = 2 * time.Second, 4 * time.Second

// A simulatedECS answers in virtual time. Each service's count is the second at which it was asked.
type simulatedECS struct {
	latency        time.Duration
	throttledUntil time.Time

	mu    sync.Mutex
	calls []string
}

type serviceBatcher = batcher[*ecs.DescribeServicesOutput]

// batcher is a real region's, with only the call replaced.
func (s *simulatedECS) batcher() *serviceBatcher {
	began, services := time.Now(), &newRegion(awsconn.Settings{}, nil).services
	services.call = func(ctx context.Context, cluster string, names []string) (*ecs.DescribeServicesOutput, error) {
		s.mu.Lock()
		s.calls = append(s.calls, fmt.Sprint(cluster, ":", len(names)))
		s.mu.Unlock()
		if time.Now().Before(s.throttledUntil) {
			return nil, &awsconn.Error{Code: "ThrottlingException"}
		}
		reply := new(ecs.DescribeServicesOutput)
		for _, name := range names {
			reply.Services = append(reply.Services, types.Service{ServiceName: &name, DesiredCount: int32(time.Since(began).Seconds())})
		}
		select {
		case <-time.After(s.latency):
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return services
}

func ask(services *serviceBatcher, cluster string, service int, deadline time.Duration) (*types.Service, error) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	name := strconv.Itoa(service)
	reply, err := services.read(ctx, cluster, name, false)
	if err != nil {
		return nil, err
	}
	return find(reply, name)
}

func TestReadsShareCallsOfTenWithinACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(simulatedECS)
		services := server.batcher()
		together(28, func(i int) {
			cluster := "a"
			if i >= 25 {
				cluster = "b"
			}
			if service, err := ask(services, cluster, i, pollDeadline); err != nil || *service.ServiceName != strconv.Itoa(i) {
				t.Errorf("service %d: got %+v and %v", i, service, err)
			}
		})
		if slices.Sort(server.calls); fmt.Sprint(server.calls) != "[a:10 a:10 a:5 b:3]" {
			t.Errorf("got calls %v", server.calls)
		}
	})
}

func TestOnePoolsDeadlineIsNotAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &simulatedECS{latency: leastPatience / 2}
		services, began := server.batcher(), time.Now()
		together(2, func(i int) {
			if i == 0 {
				if _, err := ask(services, "a", i, 100*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 100*time.Millisecond {
					t.Errorf("the hasty pool got %v after %s", err, time.Since(began))
				}
				return
			}
			time.Sleep(gatherTime / 2)
			if _, err := ask(services, "a", i, pollDeadline); err != nil {
				t.Errorf("the patient pool got %v", err)
			}
		})
		if fmt.Sprint(server.calls) != "[a:2]" {
			t.Errorf("got calls %v", server.calls)
		}
	})
}

// synctest fails a test that leaves a goroutine blocked.
func TestACallEndsWithItsLastReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := ask((&simulatedECS{latency: time.Hour}).batcher(), "a", 0, pollDeadline); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnAnswerIsNeverOlderThanItsQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		services := (&simulatedECS{latency: 3 * time.Second}).batcher()
		together(2, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			if service, err := ask(services, "a", 0, pollDeadline); err != nil || int(service.DesiredCount) != i {
				t.Errorf("asked at second %d: got %+v and %v", i, service, err)
			}
		})
	})
}

func TestThrottlingIsBackedOffAndReadsResumeSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spell = 10 * time.Minute
		server := &simulatedECS{latency: 30 * time.Millisecond, throttledUntil: time.Now().Add(spell)}
		services := server.batcher()
		const pools = 100
		var polls atomic.Int32
		together(pools, func(i int) {
			time.Sleep(pollInterval * time.Duration(i) / pools)
			for {
				polls.Add(1)
				_, err := ask(services, "a", i, pollDeadline)
				if err == nil {
					break
				}
				if !awsconn.Throttled(err) {
					t.Errorf("got %v, want word of throttling", err)
					return
				}
				time.Sleep(pollInterval)
			}
			if late := time.Since(server.throttledUntil); late > longestPause+pollInterval {
				t.Errorf("pool %d resumed %s after the throttling", i, late)
			}
		})
		if perSecond := float64(len(server.calls)) / spell.Seconds(); perSecond > readsPerSecond/3 {
			t.Errorf("%d polls made %.1f calls a second while throttled", polls.Load(), perSecond)
		}
	})
}

func TestAThousandPoolsStayUnderTheAccountsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &simulatedECS{latency: 80 * time.Millisecond}
		services, began := server.batcher(), time.Now()
		const pools, every = 1000, 10 * time.Second
		together(pools, func(i int) {
			time.Sleep(every * time.Duration(i) / pools)
			for range 12 {
				next := time.After(every)
				if _, err := ask(services, "a", i, time.Second); err != nil {
					t.Errorf("pool %d: %v", i, err)
				}
				<-next
			}
		})
		if perSecond := float64(len(server.calls)) / time.Since(began).Seconds(); perSecond >= 20 {
			t.Errorf("got %.1f calls a second, and ECS allows 20", perSecond)
		}
	})
}
