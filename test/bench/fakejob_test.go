package bench_test

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A fakeJob has one group with one task, and starts no deployments.
type fakeJob struct {
	id                         string
	count                      int
	version, created, modified uint64
	submitted                  time.Time
	// events are newest first, and the slice is replaced, never changed.
	events []api.ScalingEvent
}

const (
	group          = testserver.NomadGroup
	reservedMHz    = 100
	allocSeparator = "_"
	anyUUID        = "00000000-0000-0000-0000-000000000000"
)

var allocationsStarted = time.Now().Add(-time.Hour)

func (j fakeJob) spec() *api.Job {
	task := api.NewTask(group, "raw_exec").SetConfig("command", "worker").Require(&api.Resources{CPU: new(reservedMHz), MemoryMB: new(32)})
	workers := api.NewTaskGroup(group, j.count).AddTask(task)
	workers.Update = &api.UpdateStrategy{MaxParallel: new(0)}
	job := api.NewServiceJob(j.id, j.id, api.GlobalRegion, api.JobDefaultPriority).AddDatacenter("dc1").AddTaskGroup(workers)
	job.Canonicalize()
	job.Version, job.SubmitTime = &j.version, new(j.submitted.UnixNano())
	job.CreateIndex, job.ModifyIndex, job.JobModifyIndex = &j.created, &j.modified, &j.modified
	return job
}

func (j fakeJob) stub() api.JobListStub {
	return api.JobListStub{
		ID: j.id, Name: j.id, Namespace: api.DefaultNamespace, Datacenters: []string{"dc1"}, Type: api.JobTypeService,
		Priority: api.JobDefaultPriority, Status: "running", SubmitTime: j.submitted.UnixNano(),
		CreateIndex: j.created, ModifyIndex: j.modified, JobModifyIndex: j.modified,
		JobSummary: &api.JobSummary{
			JobID: j.id, Namespace: api.DefaultNamespace, Summary: map[string]api.TaskGroupSummary{group: {Running: j.count}},
			Children: &api.JobChildrenSummary{}, CreateIndex: j.created, ModifyIndex: j.modified,
		},
	}
}

func (j fakeJob) status() api.JobScaleStatusResponse {
	return api.JobScaleStatusResponse{
		JobID: j.id, Namespace: api.DefaultNamespace, JobCreateIndex: j.created, JobModifyIndex: j.modified,
		TaskGroups: map[string]api.TaskGroupScaleStatus{group: {Desired: j.count, Placed: j.count, Running: j.count, Events: j.events}},
	}
}

func (j fakeJob) allocations() []api.AllocationListStub {
	var events []*api.TaskEvent
	for _, kind := range []string{api.TaskReceived, api.TaskSetup, api.TaskStarted} {
		events = append(events, &api.TaskEvent{Type: kind, DisplayMessage: kind, Time: allocationsStarted.UnixNano()})
	}
	stubs := make([]api.AllocationListStub, j.count)
	for i := range stubs {
		stubs[i] = api.AllocationListStub{
			ID: fmt.Sprintf("%s%s%025d", j.id, allocSeparator, i), Name: fmt.Sprintf("%s.%s[%d]", j.id, group, i), EvalID: anyUUID, NodeID: anyUUID,
			Namespace: api.DefaultNamespace, JobID: j.id, JobType: api.JobTypeService, TaskGroup: group,
			JobVersion:    j.version, // A change of count updates the others in place.
			DesiredStatus: api.AllocDesiredStatusRun, ClientStatus: api.AllocClientStatusRunning,
			TaskStates: map[string]*api.TaskState{group: {State: "running", StartedAt: allocationsStarted, Events: events}},
		}
	}
	return stubs
}

func (j fakeJob) allocation() api.Allocation {
	return api.Allocation{Job: j.spec(), AllocatedResources: &api.AllocatedResources{
		Tasks: map[string]*api.AllocatedTaskResources{group: {Cpu: api.AllocatedCpuResources{CpuShares: reservedMHz}}},
	}}
}

func usage() api.AllocResourceUsage {
	used := &api.ResourceUsage{
		MemoryStats: &api.MemoryStats{RSS: 1 << 20, Measured: []string{"RSS", "Swap"}},
		CpuStats:    &api.CpuStats{TotalTicks: 11, Measured: []string{"System Mode", "User Mode", "Percent"}},
	}
	now := time.Now().UnixNano()
	task := &api.TaskResourceUsage{ResourceUsage: used, Timestamp: now, Pids: map[string]*api.ResourceUsage{"1": used}}
	return api.AllocResourceUsage{ResourceUsage: used, Timestamp: now, Tasks: map[string]*api.TaskResourceUsage{group: task}}
}
