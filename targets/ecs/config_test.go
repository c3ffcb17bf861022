package ecs

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

const arnPrefix = "arn:aws:ecs:us-east-1:123456789012:"

func TestIDIsEqualForOneService(t *testing.T) {
	t.Setenv("AWS_REGION", "us-east-1")
	groups := [][]Config{
		{
			{Cluster: "prod", Service: "ingest"},
			{Cluster: " prod", Service: "ingest ", Region: "us-east-1", CloudWatch: new(false)},
			{Cluster: arnPrefix + "cluster/prod", Service: arnPrefix + "service/ingest"},
			{Service: arnPrefix + "service/prod/ingest"},
		},
		{{Service: "ingest"}, {Cluster: "default", Service: "ingest"}},
		{{Cluster: "prod", Service: "other"}},
		{{Cluster: "prod", Service: "ingest", Region: "eu-west-1"}},
		{{Service: "ingest", Endpoint: "http://localhost:5000"}, {Service: "ingest", Endpoint: "http://LOCALHOST:5000/"}},
		{{}, {Region: "eu-west-1"}},
	}
	seen := map[string]bool{}
	for _, group := range groups {
		id := group[0].ID()
		if seen[id] {
			t.Errorf("two services are both %q", id)
		}
		seen[id] = true
		for _, cfg := range group {
			if err := cfg.Validate(); err != nil || cfg.ID() != id || cfg.IsSidecar() != (cfg.Service == "") {
				t.Errorf("%+v: got %v, sidecar %t and %q, want %q", cfg, err, cfg.IsSidecar(), cfg.ID(), id)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		`busy_probe.port: "status" is not a port`:   {Service: "ingest", BusyProbe: BusyProbe{Port: "status"}},
		"busy_probe.port: is required":              {BusyProbe: BusyProbe{Path: "/busy"}},
		"service: is required":                      {Cluster: "prod"},
		`service: "prod/ingest" is neither`:         {Service: "prod/ingest"},
		"nor the ARN of an ECS service":             {Service: arnPrefix + "task-definition/ingest"},
		"nor the ARN of an ECS cluster":             {Cluster: arnPrefix + "service/prod/ingest", Service: "ingest"},
		"cluster: is staging, but the service's":    {Cluster: "staging", Service: arnPrefix + "service/prod/ingest"},
		"region: eu-west-1 and us-east-1 are both":  {Region: "eu-west-1", Service: arnPrefix + "service/prod/ingest"},
		`is an availability zone: write "eu-west-1`: {Region: "eu-west-1a"},
		`region: "eu west" is not a region's code`:  {Region: "eu west"},
		"endpoint: must hold no credentials":        {Service: "ingest", Endpoint: "https://key:hunter2@ecs.example.test"},
	} {
		err := cfg.Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error()+cfg.ID(), "hunter2") {
			t.Errorf("%+v: got %v, want only %q", cfg, err, want)
		}
	}
}

func TestAnOldCPUFigureIsUnknown(t *testing.T) {
	began := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	reading := awsconn.Reading{Series: [][]awsconn.Point{{{Start: began, Value: 11}}}}
	if percent, lag := cpuOf(reading, began.Add(maxCPULag)); percent == nil || lag != maxCPULag.Seconds() {
		t.Errorf("got %v with a lag of %v", percent, lag)
	}
	if percent, _ := cpuOf(reading, began.Add(maxCPULag+time.Second)); percent != nil {
		t.Errorf("got %v, want unknown", *percent)
	}
}
