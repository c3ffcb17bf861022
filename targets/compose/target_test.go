package compose

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// scaleUntil calls Scale and ends its context once the Engine has seen n such requests.
func scaleUntil(t *testing.T, f *fakeEngine, pool *target, replicas, n int, request string) error {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- pool.Scale(ctx, replicas, "") }()
	testserver.Eventually(t, func() error {
		if seen := f.seen(request); seen < n {
			return fmt.Errorf("seen %d of %s, want %d", seen, request, n)
		}
		return nil
	})
	cancel()
	return <-result
}

func TestNoWriteBeginsAfterTheDeadline(t *testing.T) {
	f := newFake(t, 4)
	pool, release := open(t, f.config()), f.hold(t, "/create")
	wantBlocked(t, scaleUntil(t, f, pool, math.MaxInt, writesAtOnce, "/create"), "still creating")
	wantBlocked(t, pool.Scale(t.Context(), 4+writesAtOnce, ""), "still creating")
	release()
	pool.work.running.Wait()
	if writes := f.seen("POST") + f.seen("DELETE"); writes != writesAtOnce {
		t.Fatalf("%d writes, want only the %d begun in time", writes, writesAtOnce)
	}
	wantCounts(t, pool, 4, 4)

	settle(t, pool, 6)
	wantSet(t, f.states(), "1:running", "2:running", "3:running", "4:running", "5:running", "6:running")
	if created := f.seen("/create"); created != writesAtOnce {
		t.Errorf("%d created, though some were there to be finished", created)
	}
}

func TestSlowStartsCountAsDesired(t *testing.T) {
	f := newFake(t, 1)
	pool, release := open(t, f.config()), f.hold(t, "/start")
	if err := scaleUntil(t, f, pool, 3, 2, "/start"); err != nil {
		t.Fatal(err)
	}
	wantCounts(t, pool, 3, 1)
	release()
	settle(t, pool, 3)
	wantSet(t, f.states(), "1:running", "2:running", "3:running")
}

func TestLateFailureIsReportedOnce(t *testing.T) {
	f := newFake(t, 1)
	pool, gate := open(t, f.config()), make(chan struct{})
	mend := f.on("/start", func(w http.ResponseWriter, r *http.Request) bool {
		<-gate
		return failWith(http.StatusInternalServerError, "no such device")(w, r)
	})
	if err := scaleUntil(t, f, pool, 2, 1, "/start"); err != nil {
		t.Error(err)
	}
	close(gate)
	pool.work.running.Wait()
	wantError(t, pool.Scale(t.Context(), 2, ""), "start shop-worker-2", "no such device")
	mend()
	settle(t, pool, 2)
}

func TestManySlowStopsLeaveRoomToRead(t *testing.T) {
	f := newFake(t, 30)
	pool, release := open(t, f.config()), f.hold(t, "/stop")
	scale(t, pool, 0)
	wantCounts(t, pool, 0, 0)
	release()
	settle(t, pool, 0)
	wantSet(t, f.states(), "1:exited")
}

func TestRefusedStopKeepsTheWorker(t *testing.T) {
	f := newFake(t, 2)
	pool := open(t, f.config())
	f.on("/stop", failWith(http.StatusForbidden, "not allowed"))
	err := pool.Scale(t.Context(), 1, "")
	if pool.work.running.Wait(); err == nil {
		err = pool.Scale(t.Context(), 1, "")
	}
	wantError(t, err, "stop shop-worker-2", "allow this call")
	wantCounts(t, pool, 2, 2)
}

func TestFaultsAreErrorsAndPass(t *testing.T) {
	reply := func(text string) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = io.WriteString(w, text)
			return true
		}
	}
	for name, fault := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"429":     failWith(http.StatusTooManyRequests, "slow down"),
		"500":     failWith(http.StatusInternalServerError, "broken"),
		"garbage": reply("<html>"),
		"null":    reply("null"),
		"hollow":  reply("[{}]"),
		"endless": func(w http.ResponseWriter, r *http.Request) bool {
			for blanks := strings.Repeat(" ", 1<<16); r.Method != http.MethodHead; {
				if _, err := io.WriteString(w, blanks); err != nil {
					break
				}
			}
			return true
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, 2)
			pool := open(t, f.config())
			for range 2 { // before the first contact, and after it
				mend := f.on("", fault)
				if workers, err := pool.Read(t.Context()); err == nil {
					t.Errorf("read %+v", workers)
				}
				if err := pool.Scale(t.Context(), 1, ""); err == nil || f.seen("POST") > 0 {
					t.Errorf("scaled blind: %v", err)
				}
				mend()
				wantCounts(t, pool, 2, 2)
			}
		})
	}
}

func TestHangingEngineMeetsTheDeadline(t *testing.T) {
	for _, path := range []string{"/_ping", "/containers/json"} {
		f := newFake(t, 1)
		f.hold(t, path)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := open(t, f.config()).Read(ctx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAbsentEngineSaysWhatToCheck(t *testing.T) {
	socket := "unix://" + testserver.Dir(t) + "/absent.sock"
	_, err := open(t, Config{Project: "shop", Service: "worker", Host: socket}).Read(t.Context())
	wantError(t, err, socket, "DOCKER_HOST")
}

func TestVersionFollowsAnUpgrade(t *testing.T) {
	f := newFake(t, 1)
	pool := open(t, f.config())
	wantCounts(t, pool, 1, 1)
	f.locked(func() { f.version = "1.44" })
	_, err := pool.Read(t.Context())
	wantError(t, err, "version")
	wantCounts(t, pool, 1, 1)
}

func TestComposeIsLeftToFinish(t *testing.T) {
	f := newFake(t, 2)
	replacement := f.add(2, container.StateCreated)
	replacement.name, replacement.created = "0123456789ab_shop-worker-2", time.Now()
	pool := open(t, f.config())
	advance := stopClock(pool)
	wantCounts(t, pool, 2, 2)
	wantBlocked(t, pool.Scale(t.Context(), 3, ""), "Compose is bringing up")

	// Compose was interrupted. What it left is neither copied, started nor removed.
	advance(composeStartWait)
	settle(t, pool, 3)
	wantSet(t, f.states(), "1:running", "2:running", "2:created", "3:running")
}

func TestNewestRevisionIsCopiedAndKept(t *testing.T) {
	f := newFake(t, 1)
	pool := open(t, f.config())
	settle(t, pool, 2)
	f.locked(func() {
		// It is older than the copy, but newer than what that was copied from.
		newer := f.add(3, container.StateRunning)
		newer.created, newer.config.Labels[labelConfigHash] = newer.created.Add(time.Minute), "second"
	})
	settle(t, pool, 4)
	wantText(t, strings.Join(pool.Advise(t.Context()), "\n"), "differ", "like shop-worker-3")
	settle(t, pool, 2)
	wantSet(t, f.states(), "3:running", "4:running")
	if hash := f.containers[1].config.Labels[labelConfigHash]; hash != "second" {
		t.Errorf("copied the %s revision", hash)
	}
}

func TestContainerThatOthersStoppedIsKeptAndReused(t *testing.T) {
	f := newFake(t, 1)
	f.add(2, container.StateExited)
	pool := open(t, f.config())
	read(t, pool)
	pool.work.running.Wait()
	before := f.seen("/")
	if done, err := pool.Maintain(t.Context()); done != "" || err != nil || f.seen("/") != before {
		t.Errorf("with nothing due, Maintain made %d calls and returned %q, %v", f.seen("/")-before, done, err)
	}
	settle(t, pool, 2)
	wantSet(t, f.states(), "1:running", "2:running")
}

func TestSpareThatWillNotStartIsPassedOver(t *testing.T) {
	f := newFake(t, 0)
	f.add(1, container.StateExited)
	f.on("shop-worker-1/start", failWith(http.StatusNotFound, "network not found"))
	pool := open(t, f.config())
	wantError(t, pool.Scale(t.Context(), 1, ""), "network not found")
	settle(t, pool, 1)
	wantSet(t, f.states(), "1:exited", "2:running")
}

func TestFailedRemovalIsRetriedLater(t *testing.T) {
	f := newFake(t, 2)
	pool := open(t, f.config())
	advance := stopClock(pool)
	mend := f.on("/shop-worker-2", failWith(http.StatusInternalServerError, "device is busy"))
	scale(t, pool, 1)
	pool.work.running.Wait()
	read(t, pool)
	_, err := pool.Maintain(t.Context())
	wantError(t, err, "remove shop-worker-2", "device is busy")
	mend()
	for _, want := range []string{"", "removed 1 stopped container"} {
		if done, err := pool.Maintain(t.Context()); done != want || err != nil {
			t.Errorf("Maintain returned %q, %v, want %q", done, err, want)
		}
		advance(sweepRetry)
	}
}

func TestPodmanContainerIsCopied(t *testing.T) {
	f := newFake(t, 1)
	original := f.containers[0]
	original.config.Hostname = original.name[:shortIDLength]
	original.config.Env = []string{"A=1", "HOSTNAME=" + original.config.Hostname}
	original.host.NanoCPUs, original.host.CPUQuota, original.host.CPUPeriod = 5e8, 50_000, 100_000
	settle(t, open(t, f.config()), 2)
	clone := f.containers[1]
	wantSet(t, clone.config.Env, "A=1")
	if limits := clone.host.Resources; limits.NanoCPUs != 5e8 || limits.CPUQuota != 0 || limits.CPUPeriod != 0 {
		t.Errorf("the copy's limits are %+v", limits)
	}
}

func TestAdvice(t *testing.T) {
	f := newFake(t, 1)
	cfg := f.config()
	cfg.BusyProbe.Port = "8080"
	worker := f.containers[0]
	worker.host.RestartPolicy.Name = container.RestartPolicyAlways
	worker.config.MacAddress = "02:42:ac:11:00:99" //nolint:staticcheck // It is where the Engine reports a chosen address.
	pool := open(t, cfg)
	read(t, pool)
	wantText(t, strings.Join(pool.Advise(t.Context()), "\n"), "unless-stopped", "stop_grace_period", "no address of its own", "mac_address")

	f = newFake(t, 1)
	f.containers[0].config.StopTimeout = new(120)
	pool = open(t, f.config())
	read(t, pool)
	wantSet(t, pool.Advise(t.Context()))
	if grace := pool.Grace(); grace == nil || grace.Timeout != 2*time.Minute {
		t.Errorf("the grace is %+v, want 2m", grace)
	}
}

func TestOneOffContainersDoNotCount(t *testing.T) {
	// As with podman-compose, the first has no label that says whether it is one.
	f := newFake(t, 4)
	f.containers[1].name = "shop_worker_tmp4711"
	f.containers[2].config.Labels[labelOneOff] = "True"
	f.containers[3].config.Labels[labelOneOff] = "False"
	wantCounts(t, open(t, f.config()), 2, 2)
}

func TestTwoAddressesOfOneEngine(t *testing.T) {
	f, connector := newFake(t, 1), new(Connector)
	alias, cfg := httptest.NewServer(f), f.config()
	t.Cleanup(alias.Close)
	first := testkit.Open(t, connector.Open, cfg).(*target)
	read(t, first)
	cfg.Host = alias.URL
	second := testkit.Open(t, connector.Open, cfg)
	for _, pool := range []scaler.Target{second, first} {
		_, err := pool.Read(t.Context())
		wantError(t, err, "another pool scales the same workers")
	}
	_ = second.Close()
	read(t, first)
}
