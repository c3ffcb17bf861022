// Package redis reads queues kept in Redis or Valkey: plain lists, streams, and
// the layouts of several job libraries. It sends only read commands.
//
// The first connection turns off go-redis's own logging, for the whole process.
package redis

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// Config is a source of type "redis".
type Config struct {
	// URL is redis://, rediss:// or unix://. With Sentinel its host is a
	// sentinel, while its credentials and database are the master's.
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Username and Password replace those in the URL.
	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	TLS          TLS    `koanf:"tls"`

	// Cluster says that the URL names a node of a Redis Cluster.
	Cluster bool `koanf:"cluster"`
	// Addresses are further sentinels or cluster nodes, each HOST:PORT.
	Addresses []string `koanf:"addresses"`

	// SentinelMaster is the name that the sentinels know the master by.
	SentinelMaster       string `koanf:"sentinel_master"`
	SentinelUsername     string `koanf:"sentinel_username"`
	SentinelPassword     string `koanf:"sentinel_password"`
	SentinelPasswordFile string `koanf:"sentinel_password_file"`

	// Layout is list (the default), stream, sidekiq, celery, rq, bullmq, asynq or laravel.
	Layout string `koanf:"layout,lower"`
	// Queue is the key of a list or stream, or the name that a job library gives the queue.
	Queue string `koanf:"queue"`
	// Group is a stream's consumer group.
	Group string `koanf:"group"`
	// ProcessingList is where the workers of a list keep the messages they hold.
	ProcessingList string `koanf:"processing_list"`
	// TimestampField is the field of a list's JSON messages that says when each was sent.
	TimestampField string `koanf:"timestamp_field"`
	// Prefix is BullMQ's or Laravel's prefix, Sidekiq's namespace or Celery's global_keyprefix.
	Prefix string `koanf:"prefix"`
	// PrioritySeparator is Celery's sep transport option.
	PrioritySeparator string `koanf:"priority_separator"`
	// Workers is a pattern for the node names of this pool's Celery workers, such as "celery@mail-*".
	Workers string `koanf:"workers"`
	// AcksLate says that Celery's task_acks_late is on, which otherwise takes some watching to tell.
	AcksLate bool `koanf:"acks_late"`
	// AbandonedAfter is how long a message of a stream or a processing list is in flight before its worker is taken for dead.
	AbandonedAfter time.Duration `koanf:"abandoned_after"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake that can be found without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	c.checkServer(&problems)
	c.checkTopology(&problems)
	c.checkLayout(&problems)
	return problems.Err()
}

func (c Config) layoutName() string { return cmp.Or(c.Layout, "list") }

func (c Config) checkServer(problems *setting.Problems) {
	secret.Check(problems, "url", c.URL, c.URLFile)
	secret.Check(problems, "password", c.Password, c.PasswordFile)
	problems.Nest("tls", c.TLS.Validate())
	switch {
	case c.URL != "":
		_, err := c.endpoint(credentials{url: c.URL})
		problems.Nest("url", err)
	case c.URLFile == "":
		problems.Add("url", "is required, such as redis://HOST:6379/0")
	}
}

func (c Config) checkTopology(problems *setting.Problems) {
	secret.Check(problems, "sentinel_password", c.SentinelPassword, c.SentinelPasswordFile)
	if c.SentinelUsername+c.SentinelPassword+c.SentinelPasswordFile != "" {
		problems.Require("sentinel_master", c.SentinelMaster, "the other sentinel keys need the master's name")
	}
	if c.Cluster && c.SentinelMaster != "" {
		problems.Add("cluster", "set cluster or sentinel_master, not both")
	}
	if len(c.Addresses) > 0 && !c.Cluster && c.SentinelMaster == "" {
		problems.Add("addresses", "needs cluster = true or sentinel_master; a single server is named by url alone")
	}
	for i, address := range c.Addresses {
		host, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "@/, ") {
			problems.Add(setting.Index("addresses", i), "must be HOST:PORT")
		}
	}
}

func (c Config) checkLayout(problems *setting.Problems) {
	problems.Require("queue", c.Queue, "the key of the list or stream, or the job library's name for the queue")
	name := c.layoutName()
	if !slices.Contains(layoutNames, name) {
		problems.OneOf("layout", name, layoutNames...)
		return
	}
	onlyFor := func(key string, set bool, layouts ...string) {
		if set && !slices.Contains(layouts, name) {
			problems.Add(key, "does not apply to layout %q, only to %s", name, strings.Join(layouts, ", "))
		}
	}
	onlyFor("group", c.Group != "", "stream")
	onlyFor("processing_list", c.ProcessingList != "", "list")
	onlyFor("timestamp_field", c.TimestampField != "", "list")
	onlyFor("prefix", c.Prefix != "", "sidekiq", "celery", "bullmq", "laravel")
	onlyFor("priority_separator", c.PrioritySeparator != "", "celery")
	onlyFor("workers", c.Workers != "", "celery")
	onlyFor("acks_late", c.AcksLate, "celery")
	onlyFor("abandoned_after", c.AbandonedAfter != 0, "stream", "list")
	if _, err := path.Match(c.Workers, ""); err != nil {
		problems.Add("workers", `is not a valid pattern: write one such as "celery@mail-*"`)
	} else if c.Workers != "" && !strings.ContainsAny(c.Workers, "@*") {
		problems.Add("workers", `matches no node name, since each is NAME@HOST: write a pattern such as "celery@mail-*"`)
	}
	if c.AbandonedAfter < 0 {
		problems.Add("abandoned_after", "must be positive")
	} else if c.AbandonedAfter > 0 && name == "list" {
		problems.Require("processing_list", c.ProcessingList, "abandoned_after applies to the messages in it")
	}
	if name == "stream" {
		problems.Require("group", c.Group, "the consumer group that the workers read with")
	}
	if c.ProcessingList != "" && c.ProcessingList == c.Queue {
		problems.Add("processing_list", "is the queue itself: name the list that workers move messages to")
	}
}
