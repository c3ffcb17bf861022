package ecs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/lease/dynamostore"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/sources/sqs"
	"github.com/qscaled/qscaled/targets/ecs"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// decode fails on a key that the type lacks, as AWS would and moto would not.
func decode[T any](t *testing.T, file string) *T {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	value := new(T)
	if err := decoder.Decode(value); err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return value
}

func TestTaskDefinitions(t *testing.T) {
	moto := testserver.StartMoto(t)
	moto.CreateService(t, "prod", "ingest", 4)
	moto.CreateLeaseTable(t, "qscaled")
	moto.SendMessages(t, moto.CreateQueue(t, "documents"), 3)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"Cluster":"prod","ServiceName":"ingest","TaskARN":"arn:aws:ecs:%s:123456789012:task/prod/0a1b"}`, testserver.MotoRegion)
	}))
	defer agent.Close()
	t.Setenv("ECS_CONTAINER_METADATA_URI_V4", agent.URL)
	t.Setenv("AWS_ENDPOINT_URL", moto.URL)

	for file, isSidecar := range map[string]bool{"service.task.json": false, "sidecar.task.json": true} {
		t.Run(file, func(t *testing.T) {
			container := register(t, decode[sdk.RegisterTaskDefinitionInput](t, file))
			if *container.Essential == isSidecar {
				t.Error("qscaled must be essential to its own service, and never take a worker down with it")
			}
			loaded := loadEnvironment(t, container)
			pool := loaded.Pools[0]
			if got := pool.Target.Settings.(*ecs.Config).IsSidecar(); got != isSidecar || (pool.Min > 0) != isSidecar || loaded.Lease == nil {
				t.Fatalf("got sidecar %t, min %d and lease %v", got, pool.Min, loaded.Lease)
			}
			reachEverything(t, loaded)
		})
	}
}

// register returns qscaled's container as ECS has stored it.
func register(t *testing.T, input *sdk.RegisterTaskDefinitionInput) types.ContainerDefinition {
	client := awsconn.NewClient(awsconn.Settings{}, func(cfg aws.Config) *sdk.Client { return sdk.NewFromConfig(cfg) })
	defer client.Close()
	reply, err := awsconn.Call(t.Context(), client, "ecs:RegisterTaskDefinition", (*sdk.Client).RegisterTaskDefinition, input)
	if err != nil {
		t.Fatal(err)
	}
	containers := reply.TaskDefinition.ContainerDefinitions
	i := slices.IndexFunc(containers, func(c types.ContainerDefinition) bool { return *c.Name == "qscaled" })
	if i < 0 {
		t.Fatal("no container is named qscaled")
	}
	return containers[i]
}

// loadEnvironment reads the container's variables as the whole configuration, moved to moto's region.
func loadEnvironment(t *testing.T, container types.ContainerDefinition) *config.Config {
	var environ []string
	for _, variable := range container.Environment {
		environ = append(environ, *variable.Name+"="+strings.ReplaceAll(*variable.Value, "eu-west-1", testserver.MotoRegion))
	}
	loaded, err := config.Load(config.Options{Environ: environ, Catalog: config.Catalog{
		Sources: config.Kinds{"sqs": func() config.Settings { return new(sqs.Config) }},
		Targets: config.Kinds{"ecs": func() config.Settings { return new(ecs.Config) }},
		Leases:  config.Kinds{"dynamodb": func() config.Settings { return new(dynamostore.Config) }},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func reachEverything(t *testing.T, loaded *config.Config) {
	pool := loaded.Pools[0]
	source, sourceErr := new(sqs.Connector).Open(*pool.Sources[0].Settings.(*sqs.Config))
	target, targetErr := new(ecs.Connector).Open(*pool.Target.Settings.(*ecs.Config))
	store, storeErr := dynamostore.Open(*loaded.Lease.Store.Settings.(*dynamostore.Config))
	if err := errors.Join(sourceErr, targetErr, storeErr); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = errors.Join(source.Close(), target.Close(), store.Close()) }()

	if queue, err := source.Read(t.Context()); err != nil || queue.Ready != 3 {
		t.Errorf("the queue: got %+v and %v, want 3 ready", queue, err)
	}
	if workers, err := target.Read(t.Context()); err != nil || workers.Desired != 4 {
		t.Errorf("the service: got %+v and %v, want 4 desired", workers, err)
	}
	if _, _, err := store.Load(t.Context()); err != nil {
		t.Errorf("the lease: %v", err)
	}
}
