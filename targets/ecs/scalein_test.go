package ecs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/scaler"
)

const denied = `{"__type":"AccessDeniedException","message":"not authorized"}`

// A probedPool polls a fakeCluster as the daemon would.
type probedPool struct {
	*fakeCluster
	target *target
}

func newPool(t *testing.T, states ...string) probedPool { return newCluster(t, states...).open() }

func (c *fakeCluster) open() probedPool {
	opened := testkit.Open(c.t, new(Connector).Open, c.start()).(*target)
	opened.now = c.clock
	return probedPool{c, opened}
}

// poll lets time pass, reads, and then scales or, if the count is right, maintains.
func (p probedPool) poll(after time.Duration, replicas int) error {
	p.t.Helper()
	p.with(func() { p.now = p.now.Add(after) })
	workers, err := p.target.Read(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	if workers.Desired == replicas {
		_, err = p.target.Maintain(p.t.Context())
		return err
	}
	return p.target.Scale(p.t.Context(), replicas, "test")
}

func (p probedPool) mustPoll(after time.Duration, replicas int) {
	p.t.Helper()
	if err := p.poll(after, replicas); err != nil {
		p.t.Fatal(err)
	}
}

func (p probedPool) mustBlock(after time.Duration, replicas int, phrases ...string) {
	p.t.Helper()
	err := p.poll(after, replicas)
	if !errors.Is(err, scaler.ErrBlocked) {
		p.t.Fatalf("got %v, want it blocked", err)
	}
	expectError(p.t, err, phrases...)
}

// failing makes every call of one operation get the reply, and returns what undoes that.
func (p probedPool) failing(operation, reply string) (mend func()) {
	p.with(func() {
		p.before = func(called string) string { return map[string]string{operation: reply}[called] }
	})
	return func() { p.with(func() { p.before = nil }) }
}

func TestOnlyIdleTasksStop(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle", "busy", "starting", "idle")
	p.mustPoll(0, 3)
	p.expect("3: t0* t1 t2* t3 t4")
	p.mustPoll(lookEvery, 3)
	p.expect("3: t0* t1 t2* t3 t4")
	p.schedule()
	p.mustPoll(lookEvery, 3)
	p.expect("3: t0 t2 t4")
}

func TestBusyTasksHoldTheCountUntilTheyFinishOrTheDeadlinePasses(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle", "busy", "busy")
	p.mustBlock(0, 0, "holding at 3 tasks: found 3 tasks busy or not answering; going ahead anyway in 10m")
	p.mustBlock(lookEvery, 0, "ECS has yet to stop the idle tasks")
	p.schedule()
	p.mustBlock(lookEvery, 0, "holding at 3 tasks")
	p.expect("3: t0 t2 t3")

	p.with(func() { p.tasks[1].state = "idle" })
	p.mustBlock(lookEvery, 0, "holding at 2 tasks")
	p.schedule()
	p.mustBlock(4*time.Minute, 0)
	p.mustBlock(4*time.Minute, 0, "going ahead anyway in 1m")
	p.expect("2: t0 t3")
	p.mustPoll(90*time.Second, 0)
	p.schedule()
	p.expect("0:, interrupted [t0 t3]")
}

func TestAFailedProbeCountsAsBusy(t *testing.T) {
	t.Parallel()
	p := newPool(t, "broken", "hung", "busy", "idle")
	_ = p.tasks[2].server.Close()
	p.mustBlock(0, 1, "3 tasks busy or not answering")
	p.schedule()
	p.expect("3: t0* t1* t2*")
}

func TestIdleTasksAndScaleUpsNeedNoProtection(t *testing.T) {
	t.Parallel()
	p := newPool(t, "idle", "idle")
	p.mustPoll(0, 5)
	p.mustPoll(lookEvery, 5)
	p.with(func() {
		if len(p.calls) != 2 {
			t.Errorf("got the calls %v, want only the service read and updated", p.calls)
		}
	})
	p.failing("GetTaskProtection", denied)
	p.mustPoll(lookEvery, 0)
	p.expect("0: t0 t1")
}

func TestAWorkersOwnProtectionIsNeverChanged(t *testing.T) {
	t.Parallel()
	// Whenever the worker sets it, and even if it asks for as long as qscaled does.
	for name, c := range map[string]struct {
		// during is the first call that finds the worker's protection in place.
		during string
		lasts  time.Duration
	}{
		"before the scale-down": {during: "DescribeServices", lasts: time.Hour},
		"after its probe":       {during: "GetTaskProtection", lasts: time.Hour},
		"after qscaled's":       {during: "UpdateService", lasts: time.Hour},
		"for as long":           {during: "UpdateService", lasts: protectFor + time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, "busy", "busy", "idle")
			worker, until := p.tasks[0], p.now.Add(c.lasts)
			p.before = func(operation string) string {
				if operation == c.during {
					worker.protectedUntil, p.before = until, nil
				}
				return ""
			}
			p.mustPoll(0, 2)
			p.mustPoll(renewAfter, 2)
			p.schedule()
			p.mustPoll(lookEvery, 2)
			p.expect("2: t0* t1")
			p.with(func() {
				if !worker.protectedUntil.Equal(until) {
					t.Errorf("the worker's protection ends at %v, want %v", worker.protectedUntil, until)
				}
			})
		})
	}
}

func TestAnIdleTaskThatProtectsItselfIsNotMadeUpForWithABusyOne(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle", "idle")
	p.tasks[1].protectedUntil = p.now.Add(time.Hour)
	p.mustBlock(0, 1, "holding at 2 tasks", "1 more protected by something other than qscaled")
	p.schedule()
	p.mustBlock(lookEvery, 1)
	p.schedule()
	p.expect("2: t0 t1*")
}

func TestProtectionThatIsAboutToEndIsNotReliedOn(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.tasks[0].protectedUntil = p.now.Add(5 * time.Second)
	p.mustBlock(0, 1, "task t0 is busy, and its protection, which qscaled did not set, is about to end")
	p.mustPoll(lookEvery, 1)
	p.schedule()
	p.expect("1: t0*")
}

func TestARolloutIsNeverHeldOpen(t *testing.T) {
	t.Parallel()
	for replicas, want := range map[int]string{2: "2: t0 t1 t2", 9: "9: t0 t1 t2", 1: "2: t0 t1 t2"} {
		t.Run("wanting "+strconv.Itoa(replicas), func(t *testing.T) {
			p := newPool(t, "busy", "busy", "idle")
			p.mustPoll(0, 2)
			p.with(func() { p.rollingOut = true })
			_ = p.poll(time.Second, replicas)
			p.expect(want)
		})
	}
	t.Run("unable to grow", func(t *testing.T) {
		p := newPool(t, "busy", "idle")
		p.mustPoll(0, 1)
		p.with(func() { p.rollingOut = true })
		p.failing("UpdateService", `{"__type":"UpdateInProgressException"}`)
		p.mustBlock(time.Second, 9)
		p.expect("1: t0 t1")
	})
	t.Run("begun already", func(t *testing.T) {
		p := newPool(t, "busy", "idle", "idle")
		p.rollingOut = true
		p.mustBlock(0, 1, "protection would hold up the rollout")
		p.expect("3: t0 t1 t2")
		p.with(func() { p.tasks[0].state = "idle" })
		p.mustPoll(lookEvery, 1)
		p.expect("1: t0 t1 t2")
	})
}

func TestACrashLeavesNothingProtectedForLong(t *testing.T) {
	t.Parallel()
	crashed := newPool(t, "busy", "idle")
	crashed.mustPoll(0, 1)
	crashed.schedule()
	// The next process cannot tell that protection from a worker's.
	p := crashed.open()
	p.mustPoll(time.Minute, 1)
	p.expect("1: t0*")
	p.mustPoll(2*time.Minute, 1)
	p.expect("1: t0")
}

func TestProtectionLastsWhileECSIsSlowButNotForEver(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.mustPoll(0, 1)
	for range 9 {
		p.mustPoll(time.Minute, 1)
		p.expect("1: t0* t1")
	}
	p.mustPoll(time.Minute, 1)
	p.expect("1: t0 t1")
}

func TestAShortDeadlineStillStopsIdleTasksFirst(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "busy", "idle")
	p.target.config.BusyProbe.Deadline = time.Second
	p.mustBlock(0, 1)
	p.mustBlock(lookEvery, 1)
	p.schedule()
	p.mustPoll(lookEvery, 1)
	p.schedule()
	p.expect("1: t1, interrupted [t0]")
}

func TestAnOldCountIsNotTakenForAFinishedStep(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.staleCount = 2
	p.mustPoll(0, 1)
	p.mustBlock(lookEvery, 1, "ECS has yet to stop")
	p.expect("1: t0* t1")
}

func TestProtectionIsLiftedWhenTheCountGoesBackUp(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.mustPoll(0, 1)
	p.mustPoll(time.Second, 2)
	p.mustPoll(staleFor, 3)
	p.expect("3: t0 t1")
}

func TestAFailureInsideASuccessfulReplyKeepsTheCount(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ operation, task, reason, want string }{
		{"UpdateTaskProtection", "t1", "DEPLOYMENT_BLOCKED", "ecs:UpdateTaskProtection failed for task t1 (DEPLOYMENT_BLOCKED)"},
		{"UpdateTaskProtection", "t1", "MISSING", "(MISSING)"},
		{"UpdateTaskProtection", "t1", "", "(no reason given)"},
		{"GetTaskProtection", "t1", "TASK_NOT_VALID", "ecs:GetTaskProtection failed for task t1 (TASK_NOT_VALID)"},
		{"GetTaskProtection", "t2", "", "failed for task t2"},
		{"DescribeTasks", "t1", "MISSING", "described only 2 of the 3 tasks"},
	} {
		t.Run(c.want, func(t *testing.T) {
			p := newPool(t, "busy", "busy", "idle")
			p.failures = map[string]map[string]string{c.operation: {c.task: c.reason}}
			p.mustBlock(0, 2, c.want)
			// Once the scale-down is no longer wanted, what was protected for it is released.
			p.mustPoll(time.Second, 3)
			p.expect("3: t0 t1 t2")

			p.with(func() { p.failures = nil })
			p.mustPoll(lookEvery, 2)
			p.schedule()
			p.expect("2: t0* t1*")
		})
	}
}

func TestAListThatLacksRunningTasksKeepsTheCount(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.failing("ListTasks", `{}`)
	p.mustBlock(0, 1, "listed only 0 of the 2 tasks")
	p.expect("2: t0 t1")
}

func TestAMissingPermissionKeepsTheCountAndIsNamed(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"ListTasks", "DescribeTasks", "GetTaskProtection", "UpdateTaskProtection", "UpdateService"} {
		p := newPool(t, "busy", "idle")
		p.failing(operation, denied)
		for range 2 {
			err := p.poll(time.Second, 1)
			if expectError(t, err, "allow ecs:"+operation); errors.Is(err, scaler.ErrBlocked) {
				t.Errorf("got %v, want a failure that no later poll mends", err)
			}
		}
		p.mustPoll(time.Second, 2)
		p.expect("2: t0 t1")
	}
}

func TestAWriteWithNoClearAnswerKeepsTheProtection(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.failing("UpdateService", `{"__type":"ServerException"}`)
	expectError(t, p.poll(0, 1), "ServerException")
	p.with(func() { p.desired = 1 })
	p.mustPoll(lookEvery, 1)
	p.schedule()
	p.expect("1: t0*")
}

func TestAFailedReleaseIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "busy", "busy", "idle")
	p.mustPoll(0, 3)
	p.schedule()
	p.with(func() {
		p.tasks = p.tasks[:2] // A task that has exited needs no release.
		p.failures = map[string]map[string]string{"UpdateTaskProtection": {"t1": "BROKEN"}}
	})
	expectError(t, p.poll(lookEvery, 3), "ends by itself within 3m", "task t1 (BROKEN)")
	p.expect("3: t0 t1*")
	p.with(func() { p.failures = nil })
	p.mustPoll(time.Second, 3)
	p.expect("3: t0 t1")
}

func TestALargeServiceKeepsWithinTheQuotas(t *testing.T) {
	t.Parallel()
	p := newPool(t, slices.Concat(slices.Repeat([]string{"busy"}, 105), slices.Repeat([]string{"starting"}, 20))...)
	throttles := 2
	p.before = func(operation string) string {
		if operation == "UpdateTaskProtection" && throttles > 0 {
			throttles--
			return throttled
		}
		return ""
	}
	p.mustBlock(0, 0, "holding at 105 tasks")
	p.schedule()
	p.mustBlock(lookEvery, 0, "holding at 105 tasks")
	// While it waits, a pool looks at its tasks only so often, however often it polls.
	for range 4 {
		p.mustBlock(lookEvery/5, 0, "holding at 105 tasks")
	}
	p.with(func() {
		if p.interrupted != nil || slices.ContainsFunc(p.tasks, p.isProtected) {
			t.Errorf("interrupted %v, or left a task protected", p.interrupted)
		}
		for operation, want := range map[string]int{"ListTasks": 3 * 2, "DescribeTasks": 2 * 2, "GetTaskProtection": 2 + 2*11, "UpdateTaskProtection": 2*11 + 2} {
			if p.calls[operation] != want {
				t.Errorf("got %d calls of %s, want %d", p.calls[operation], operation, want)
			}
		}
	})
}

func TestAScaleDownLeavesOtherPoolsTheirTaskReads(t *testing.T) {
	t.Parallel()
	p := newPool(t, "busy", "idle")
	p.mustPoll(0, 2)
	limiter := p.target.region.taskReads.limiter
	limiter.SetLimit(1e-9)
	limiter.AllowN(time.Now(), readBurst/2+1)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := p.target.Scale(ctx, 1, ""); !errors.Is(err, scaler.ErrBlocked) || limiter.Tokens() < readBurst/2-1 {
		t.Errorf("got %v with %.0f turns left, want it blocked before it takes any", err, limiter.Tokens())
	}
}

func TestBridgeAndHostNetworkingAreNamedAsTheObstacle(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"bridge", "host", ""} {
		p := newPool(t, "idle", "idle")
		p.networkMode = mode
		expectAdvice(t, p.target, "busy_probe needs networkMode awsvpc, and the task definition has "+mode)
		p.mustBlock(0, 1, "2 with no address: busy_probe needs networkMode awsvpc")
		p.expect("2: t0 t1")
	}
}

func TestCheckTriesWhatAScaleDownNeeds(t *testing.T) {
	t.Parallel()
	p := newPool(t, "starting", "busy")
	expectAdvice(t, p.target)
	if grace := p.target.Grace(); grace != nil {
		t.Errorf("got %+v, want no warning about stopTimeout", grace)
	}
	for _, operation := range []string{"ListTasks", "DescribeTasks", "GetTaskProtection"} {
		mend := p.failing(operation, denied)
		expectAdvice(t, p.target, "allow ecs:"+operation)
		mend()
	}
	_ = p.tasks[1].server.Close()
	expectAdvice(t, p.target, "nothing answers at 127.0.1.2:"+p.port+" (task t1): check busy_probe.port")
	p.expect("2: t0 t1")
}
