package main

import (
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/check"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/lease/dynamostore"
	"github.com/qscaled/qscaled/internal/daemon/lease/filestore"
	"github.com/qscaled/qscaled/internal/daemon/lease/nomadstore"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/sources/http"
	"github.com/qscaled/qscaled/sources/kafka"
	"github.com/qscaled/qscaled/sources/nats"
	"github.com/qscaled/qscaled/sources/postgres"
	"github.com/qscaled/qscaled/sources/prometheus"
	"github.com/qscaled/qscaled/sources/rabbitmq"
	"github.com/qscaled/qscaled/sources/redis"
	"github.com/qscaled/qscaled/sources/sqs"
	"github.com/qscaled/qscaled/targets/compose"
	"github.com/qscaled/qscaled/targets/ecs"
	"github.com/qscaled/qscaled/targets/nomad"
)

var catalog = config.Catalog{
	Sources: config.Kinds{
		"http":       func() config.Settings { return new(http.Config) },
		"kafka":      func() config.Settings { return new(kafka.Config) },
		"nats":       func() config.Settings { return new(nats.Config) },
		"postgres":   func() config.Settings { return new(postgres.Config) },
		"prometheus": func() config.Settings { return new(prometheus.Config) },
		"rabbitmq":   func() config.Settings { return new(rabbitmq.Config) },
		"redis":      func() config.Settings { return new(redis.Config) },
		"sqs":        func() config.Settings { return new(sqs.Config) },
	},
	Targets: config.Kinds{
		"compose": func() config.Settings { return new(compose.Config) },
		"ecs":     func() config.Settings { return new(ecs.Config) },
		"nomad":   func() config.Settings { return new(nomad.Config) },
	},
	Notifiers: config.Kinds{
		"alertmanager": func() config.Settings { return new(notify.AlertmanagerConfig) },
		"slack":        func() config.Settings { return new(notify.SlackConfig) },
		"webhook":      func() config.Settings { return new(notify.WebhookConfig) },
	},
	Leases: config.Kinds{
		"dynamodb": func() config.Settings { return new(dynamostore.Config) },
		"file":     func() config.Settings { return new(filestore.Config) },
		"nomad":    func() config.Settings { return new(nomadstore.Config) },
	},
}

// connectors opens sources and targets, sharing connections between pools.
type connectors struct {
	http       http.Connector
	kafka      kafka.Connector
	nats       nats.Connector
	postgres   postgres.Connector
	prometheus prometheus.Connector
	rabbitmq   rabbitmq.Connector
	redis      redis.Connector
	sqs        sqs.Connector

	compose compose.Connector
	ecs     ecs.Connector
	nomad   nomad.Connector
}

func newConnectors(log *slog.Logger) *connectors {
	return &connectors{redis: redis.Connector{Logger: log}, sqs: sqs.Connector{Logger: log}, ecs: ecs.Connector{Logger: log}}
}

func (c *connectors) open(p config.Pool) (pool.Adapters, error) {
	var (
		ends     pool.Adapters
		problems setting.Problems
	)
	for i, adapter := range p.Sources {
		source, name, err := c.openSource(adapter.Settings)
		switch {
		case err == nil:
			ends.Sources = append(ends.Sources, queues.Source{Source: source, Label: strings.TrimSpace(adapter.Type + " " + name)})
		case len(p.Sources) == 1:
			problems.Nest("source", err)
		default:
			problems.Nest(setting.Index("source", i), err)
		}
	}
	target, name, err := c.openTarget(p.Target.Settings)
	problems.Nest("target", err)
	ends.Target, ends.TargetLabel = target, strings.TrimSpace(p.Target.Type+" "+name)
	if err := problems.Err(); err != nil {
		_ = ends.Close()
		return pool.Adapters{}, err
	}
	return ends, nil
}

// openSource also names the queue, from settings that cannot hold a secret.
func (c *connectors) openSource(settings config.Settings) (source scaler.Source, name string, err error) {
	switch s := settings.(type) {
	case *http.Config:
		source, err = c.http.Open(*s)
	case *kafka.Config:
		source, err = c.kafka.Open(*s)
		name = joinNames(strings.Join(s.Topics, ","), s.Group)
	case *nats.Config:
		source, err = c.nats.Open(*s)
		name = joinNames(s.Stream, s.Consumer)
	case *postgres.Config:
		source, err = c.postgres.Open(*s)
		name = joinNames(s.Layout, s.Queue)
	case *prometheus.Config:
		source, err = c.prometheus.Open(*s)
	case *rabbitmq.Config:
		source, err = c.rabbitmq.Open(*s)
		name = s.Queue
	case *redis.Config:
		source, err = c.redis.Open(*s)
		name = joinNames(s.Layout, s.Queue, s.Group)
	case *sqs.Config:
		source, err = c.sqs.Open(*s)
		address, _, _ := strings.Cut(s.URL, "?")
		name = path.Base(address)
	default:
		err = fmt.Errorf("%T is not a source", s)
	}
	return source, name, err
}

func (c *connectors) openTarget(settings config.Settings) (target scaler.Target, name string, err error) {
	switch s := settings.(type) {
	case *compose.Config:
		target, err = c.compose.Open(*s)
		name = joinNames(s.Project, s.Service)
	case *ecs.Config:
		target, err = c.ecs.Open(*s)
		name = joinNames(s.Cluster, s.Service)
	case *nomad.Config:
		target, err = c.nomad.Open(*s)
		name = joinNames(s.Namespace, s.Job, s.Group)
	default:
		err = fmt.Errorf("%T is not a target", s)
	}
	return target, name, err
}

// curesFor names the settings that would give a pool's sources the readings that they lack.
func curesFor(p config.Pool) map[int]check.Hints {
	hints := map[int]check.Hints{}
	for i, adapter := range p.Sources {
		if s, ok := adapter.Settings.(*redis.Config); ok && (s.Layout == "" || s.Layout == "list") {
			hint := check.Hints{InFlight: "If workers move the messages they hold to another list, name it in processing_list"}
			if s.TimestampField == "" {
				hint.Age = "If messages are JSON with the time they were sent, name that field in timestamp_field"
			}
			hints[i] = hint
		}
	}
	return hints
}

func openLease(settings config.Settings) (lease.Store, error) {
	switch s := settings.(type) {
	case *dynamostore.Config:
		return dynamostore.Open(*s)
	case *filestore.Config:
		return filestore.Open(*s)
	case *nomadstore.Config:
		return nomadstore.Open(*s)
	}
	return nil, fmt.Errorf("%T is not a lease", settings)
}

func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), "/")
}
