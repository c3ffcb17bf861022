package nomad

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// deployingJob has no progress deadline, so its deployments fail at the first unhealthy allocation and never by being slow.
func (c cluster) deployingJob(id string, count int) *api.Job {
	job := c.SleepingJob(id, count)
	group := job.TaskGroups[0]
	group.Update = &api.UpdateStrategy{MaxParallel: new(1), MinHealthyTime: new(time.Millisecond), ProgressDeadline: new(time.Duration(0))}
	group.RestartPolicy = &api.RestartPolicy{Attempts: new(0), Mode: new("fail")}
	return job
}

// awaitDeployment waits for the deployment of the job's newest version to have a status and enough healthy allocations.
func (c cluster) awaitDeployment(t *testing.T, id, status string, healthy int) (latest *api.Deployment) {
	t.Helper()
	testserver.Eventually(t, func() error {
		job, _, err := c.API.Jobs().Info(id, nil)
		if err != nil {
			return err
		}
		if latest, _, err = c.API.Jobs().LatestDeployment(id, nil); err != nil {
			return err
		}
		if latest == nil || latest.JobVersion != *job.Version || latest.Status != status || latest.TaskGroups[testserver.NomadGroup].HealthyAllocs < healthy {
			return fmt.Errorf("version %d has deployment %+v, want it %s", *job.Version, latest, status)
		}
		return nil
	})
	return latest
}

// failDeployment stands in for the progress deadline, which a loaded machine could reach at the wrong moment.
func (c cluster) failDeployment(t *testing.T, id string, healthy int) {
	t.Helper()
	running := c.awaitDeployment(t, id, api.DeploymentStatusRunning, healthy)
	if _, _, err := c.API.Deployments().Fail(running.ID, nil); err != nil {
		t.Fatal(err)
	}
}

func testDeploymentBlocks(t *testing.T, c cluster) {
	job := c.deployingJob("blocked", 0)
	job.Datacenters = []string{"nowhere"}
	s := c.run(t, job)
	s.scaleEventually(3)
	c.awaitDeployment(t, "blocked", api.DeploymentStatusRunning, 0)

	wantBlocked(t, s.api.scale(t.Context(), testserver.NomadGroup, 1, "a test", 0), "deployment in progress")
	wantBlocked(t, s.scale(1), "0 of 3 allocations placed")
	c.failDeployment(t, "blocked", 0)
	if err := s.scale(1); err != nil {
		t.Errorf("after the deployment ended: %v", err)
	}
}

func testBrokenSpecHolds(t *testing.T, c cluster) {
	s := c.run(t, c.deployingJob("broken", 2))
	c.awaitDeployment(t, "broken", api.DeploymentStatusSuccessful, 2)
	if hold := s.read().HoldDown; hold != "" {
		t.Fatalf("a healthy job holds: %s", hold)
	}

	broken := c.deployingJob("broken", 2)
	broken.TaskGroups[0].Tasks[0].SetConfig("command", "/no/such/program")
	c.Register(t, broken)
	c.awaitDeployment(t, "broken", api.DeploymentStatusFailed, 0)
	wantText(t, s.read().HoldDown, `rollout of version 1 of job "broken" failed`)

	s.scaleEventually(3)
	c.awaitDeployment(t, "broken", api.DeploymentStatusFailed, 0)
	restarted := open(t, new(Connector), c.config("broken"))
	wantText(t, restarted.read().HoldDown, `rollout of version 2 of job "broken" failed`)
	if done := restarted.maintain(); done != "" {
		t.Errorf("on a broken spec, Maintain %s", done)
	}

	c.Register(t, c.deployingJob("broken", 2))
	c.awaitDeployment(t, "broken", api.DeploymentStatusSuccessful, 2)
	if hold := s.read().HoldDown; hold != "" {
		t.Errorf("the mended job holds: %s", hold)
	}
}

func testUnplaceableSpecHolds(t *testing.T, c cluster) {
	s := c.run(t, c.deployingJob("greedy", 1))
	c.awaitDeployment(t, "greedy", api.DeploymentStatusSuccessful, 1)
	greedy := c.deployingJob("greedy", 1)
	greedy.TaskGroups[0].Tasks[0].Resources.CPU = new(2 * testserver.NomadMHz)
	c.Register(t, greedy)
	c.failDeployment(t, "greedy", 0)
	wantText(t, s.read().HoldDown, "failed")

	// This looks like a scale-up that lacked room, but the only worker runs the old spec.
	s.scaleEventually(2)
	c.failDeployment(t, "greedy", 0)
	wantText(t, s.read().HoldDown, "failed")
	if done := s.maintain(); done != "" {
		t.Errorf("on a spec that cannot be placed, Maintain %s", done)
	}
}

func testLackOfRoom(t *testing.T, c cluster) {
	hog, job := c.SleepingJob("hog", 1), c.deployingJob("cramped", 1)
	for _, j := range []*api.Job{hog, job} {
		j.TaskGroups[0].Tasks[0].Resources.CPU = new(testserver.NomadMHz * 2 / 5)
	}
	c.Register(t, hog)
	c.WaitRunning(t, "hog", 1)
	s := c.run(t, job)
	c.awaitDeployment(t, "cramped", api.DeploymentStatusSuccessful, 1)
	if s.read(); s.maintain() != "" {
		t.Error("Maintain wrote with nothing missing")
	}

	s.scaleEventually(2)
	c.failDeployment(t, "cramped", 1)
	if w := s.read(); w.HoldDown != "" || w.Ready != 1 {
		t.Fatalf("read %+v, want one ready and no hold", w)
	}
	wantText(t, s.maintain(), "1 allocation that had no room")
	c.failDeployment(t, "cramped", 1)

	if _, _, err := c.API.Jobs().Deregister("hog", false, nil); err != nil {
		t.Fatal(err)
	}
	restarted := open(t, new(Connector), c.config("cramped"))
	for _, early := range []*subject{s, restarted} {
		early.skip(placeEvery / 2)
		if early.read(); early.maintain() != "" {
			t.Fatal("Maintain wrote twice within five minutes")
		}
	}
	s.skip(placeEvery / 2)
	wantText(t, s.maintain(), "had no room")
	s.await(func(w scaler.Workers) bool { return w.Ready == 2 })
}
