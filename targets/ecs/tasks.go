package ecs

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

const (
	maxTasksPerCall = 100
	// maxTaskPages covers twice the 5,000 tasks that ECS allows a service.
	maxTaskPages = 100
)

// countHealthy counts the running tasks whose health checks pass, and those whose health is unknown.
func (r *region) countHealthy(ctx context.Context, service address) (healthy, unknown int, err error) {
	listed, err := r.listTasks(ctx, service)
	if err != nil {
		return 0, 0, err
	}
	tasks, err := r.describeTasks(ctx, service.cluster.given, listed)
	if err != nil {
		return 0, 0, err
	}
	for _, task := range tasks {
		switch {
		case aws.ToString(task.LastStatus) != "RUNNING":
		case task.HealthStatus == types.HealthStatusHealthy:
			healthy++
		case task.HealthStatus != types.HealthStatusUnhealthy:
			unknown++
		}
	}
	return healthy, unknown, nil
}

// listTasks returns the ARNs of the tasks that ECS has not chosen to stop, those that are starting included.
func (r *region) listTasks(ctx context.Context, service address) (arns []string, err error) {
	input := &ecs.ListTasksInput{Cluster: &service.cluster.given, ServiceName: &service.service.name, MaxResults: new(int32(maxTasksPerCall))}
	for range maxTaskPages {
		page, err := paced(ctx, r.taskReads, r.ecs, "ecs:ListTasks", (*ecs.Client).ListTasks, input)
		if err != nil {
			return nil, err
		}
		arns = append(arns, page.TaskArns...)
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return arns, nil
		}
	}
	return nil, fmt.Errorf("ecs:ListTasks: the reply has over %d pages; remove task_health and busy_probe", maxTaskPages)
}

// describeTasks leaves out the tasks that ECS does not know.
func (r *region) describeTasks(ctx context.Context, cluster string, arns []string) (tasks []types.Task, err error) {
	for batch := range slices.Chunk(arns, maxTasksPerCall) {
		reply, err := paced(ctx, r.taskReads, r.ecs, "ecs:DescribeTasks", (*ecs.Client).DescribeTasks, &ecs.DescribeTasksInput{Cluster: &cluster, Tasks: batch})
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, reply.Tasks...)
	}
	return tasks, nil
}
