package ecs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	metadataVariable = "ECS_CONTAINER_METADATA_URI_V4"
	maxMetadataBytes = 1 << 20
)

// taskMetadata is what the ECS agent says of the task that this process runs in.
type taskMetadata struct {
	// Cluster is a name or an ARN.
	Cluster string
	TaskARN string
	// ServiceName is left out by older agents, and may be on Fargate.
	ServiceName string
}

// findOwnService looks up, once, the service that a sidecar runs in.
func (t *target) findOwnService(ctx context.Context) error {
	if t.isAimed() {
		return nil
	}
	service, err := t.ownService(ctx)
	if err != nil {
		return fmt.Errorf("find the ECS service that qscaled runs in: %w; or set cluster and service", secret.Scrub(err))
	}
	t.aim(service)
	return nil
}

func (t *target) ownService(ctx context.Context) (address, error) {
	task, err := readTaskMetadata(ctx)
	if err != nil {
		return address{}, err
	}
	taskARN, err := arn.Parse(task.TaskARN)
	if err != nil || task.Cluster == "" {
		return address{}, errors.New("the task metadata names no cluster and task")
	}
	cluster, err := parseReference("cluster", task.Cluster)
	if err != nil {
		return address{}, err
	}
	if t.region == nil {
		_, settings := t.config.resolve(new(setting.Problems))
		settings.Region = cmp.Or(settings.Region, taskARN.Region)
		t.join(settings)
	}
	if task.ServiceName == "" {
		if task.ServiceName, err = t.region.serviceOfTask(ctx, task); err != nil {
			return address{}, err
		}
	}
	service, err := parseReference("service", task.ServiceName)
	return address{cluster, service}, err
}

func (r *region) serviceOfTask(ctx context.Context, task taskMetadata) (string, error) {
	tasks, err := r.describeTasks(ctx, task.Cluster, []string{task.TaskARN})
	if err != nil {
		return "", err
	}
	if len(tasks) == 0 {
		return "", fmt.Errorf("ECS does not know task %s: check region and endpoint", task.TaskARN)
	}
	name, inService := strings.CutPrefix(aws.ToString(tasks[0].Group), "service:")
	if !inService || name == "" {
		return "", errors.New("this task was not started by a service: run it in one")
	}
	return name, nil
}

func readTaskMetadata(ctx context.Context) (taskMetadata, error) {
	base := os.Getenv(metadataVariable)
	if base == "" {
		return taskMetadata{}, errors.New(metadataVariable + " is not set, so this is not an ECS task: run it as a sidecar")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+"/task", nil)
	if err != nil {
		return taskMetadata{}, errors.New(metadataVariable + " is not a URL")
	}
	// The agent is on the task's own network, so no proxy applies.
	transport := connect.LimitReplies(&http.Transport{DisableKeepAlives: true}, maxMetadataBytes)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return taskMetadata{}, fmt.Errorf("read the task metadata: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return taskMetadata{}, fmt.Errorf("read the task metadata: HTTP %d", response.StatusCode)
	}
	var task taskMetadata
	if err := json.NewDecoder(response.Body).Decode(&task); err != nil {
		return taskMetadata{}, fmt.Errorf("read the task metadata: %w", err)
	}
	return task, nil
}
