package ecs

import (
	"context"
	"fmt"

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
	input := &ecs.ListTasksInput{Cluster: &service.cluster.given, ServiceName: &service.service.name, MaxResults: new(int32(maxTasksPerCall))}
	for range maxTaskPages {
		page, err := paced(ctx, r.taskReads, r.ecs, "ecs:ListTasks", (*ecs.Client).ListTasks, input)
		if err != nil {
			return 0, 0, err
		}
		tasks, err := r.describeTasks(ctx, service.cluster.given, page.TaskArns)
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
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return healthy, unknown, nil
		}
	}
	return 0, 0, fmt.Errorf("ecs:ListTasks: the reply has over %d pages; set task_health = false", maxTaskPages)
}

func (r *region) describeTasks(ctx context.Context, cluster string, arns []string) ([]types.Task, error) {
	if len(arns) == 0 {
		return nil, nil
	}
	reply, err := paced(ctx, r.taskReads, r.ecs, "ecs:DescribeTasks", (*ecs.Client).DescribeTasks, &ecs.DescribeTasksInput{Cluster: &cluster, Tasks: arns})
	if err != nil {
		return nil, err
	}
	return reply.Tasks, nil
}
