package main

import (
	"cmp"
	"log/slog"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/config/starter"
	"github.com/qscaled/qscaled/internal/daemon/lease/dynamostore"
	"github.com/qscaled/qscaled/internal/daemon/lease/filestore"
	"github.com/qscaled/qscaled/internal/daemon/lease/nomadstore"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/sources/http"
	"github.com/qscaled/qscaled/sources/kafka"
	"github.com/qscaled/qscaled/sources/mysql"
	"github.com/qscaled/qscaled/sources/nats"
	"github.com/qscaled/qscaled/sources/postgres"
	"github.com/qscaled/qscaled/sources/prometheus"
	"github.com/qscaled/qscaled/sources/rabbitmq"
	"github.com/qscaled/qscaled/sources/redis"
	"github.com/qscaled/qscaled/sources/sqs"
	"github.com/qscaled/qscaled/targets/command"
	"github.com/qscaled/qscaled/targets/compose"
	"github.com/qscaled/qscaled/targets/ecs"
	"github.com/qscaled/qscaled/targets/nomad"
)

// adapterTable has one row for each adapter. The pools that a row opens share its connector.
// `qscaled init` tries the rows in this order, and takes its examples from the first of each kind.
func adapterTable(log *slog.Logger) []row {
	onNomad, onCompose, onECS := &nomad.Connector{Logger: log}, new(compose.Connector), &ecs.Connector{Logger: log}
	return []row{
		sourceRow[redis.Config]{
			name: "redis", open: (&redis.Connector{Logger: log}).Open,
			label: func(c redis.Config) string { return joinNames(c.Layout, c.Queue, c.Group) },
			hints: redisHints,
			init: starter.Source{
				Schemes: []string{"redis", "rediss"}, Example: "redis://localhost:6379", Layouts: redisLayouts, Write: redisKeys,
			},
		},
		sourceRow[rabbitmq.Config]{
			name: "rabbitmq", open: new(rabbitmq.Connector).Open,
			label: func(c rabbitmq.Config) string { return c.Queue },
			init: starter.Source{
				Schemes: []string{"amqp", "amqps"}, Example: "amqp://user:password@localhost", Write: rabbitmqKeys,
				Ports:   map[string]string{"5672": "amqp", "5671": "amqps", "15672": "http", "15671": "https"},
				Matches: func(u *url.URL) bool { return rabbitmqQueuePage.MatchString(u.EscapedFragment()) },
			},
		},
		sourceRow[sqs.Config]{
			name: "sqs", open: (&sqs.Connector{Logger: log}).Open, declared: config.QueueKeys{Queue: "url", Value: sqsQueueURL},
			label: func(c sqs.Config) string { return path.Base(strings.Split(c.URL, "?")[0]) },
			init: starter.Source{
				Example: "an SQS queue URL", Matches: func(u *url.URL) bool { return sqsPath.MatchString(u.Path) },
				Write: func(f *starter.Form) {
					f.Set("url", f.URL)
					if host := f.Address.Host; !strings.Contains(host, "amazonaws.") && !strings.HasSuffix(host, ".aws") {
						f.Set("region", "us-east-1")
						f.Set("endpoint", f.Address.Scheme+"://"+host)
					}
				},
			},
		},
		sourceRow[nats.Config]{
			name: "nats", open: new(nats.Connector).Open, declared: config.QueueKeys{Queue: "stream", Group: "consumer"},
			label: func(c nats.Config) string { return joinNames(c.Stream, c.Consumer) },
			init: starter.Source{Schemes: []string{"nats"}, Ports: map[string]string{"4222": "nats"}, Write: func(f *starter.Form) {
				f.Set("url", f.URL)
				f.Set("stream", f.NeedStream("the JetStream stream"))
				f.Set("consumer", f.NeedGroup("the durable consumer's name"))
			}},
		},
		sourceRow[kafka.Config]{
			name: "kafka", open: new(kafka.Connector).Open, declared: config.QueueKeys{Queue: "topics"},
			label: func(c kafka.Config) string { return joinNames(strings.Join(c.Topics, ","), c.Group) },
			init: starter.Source{Schemes: []string{"kafka"}, Ports: map[string]string{"9092": "kafka"}, HostList: true, Write: func(f *starter.Form) {
				f.SetList("brokers", f.Address.Host)
				f.SetList("topics", f.NeedQueue("the topics, separated by commas"))
				f.Set("group", f.NeedGroup("the consumer group"))
			}},
		},
		sourceRow[postgres.Config]{
			name: "postgres", open: new(postgres.Connector).Open,
			label: func(c postgres.Config) string { return joinNames(c.Layout, c.Queue) },
			init: starter.Source{
				Schemes: []string{"postgres", "postgresql"}, Ports: map[string]string{"5432": "postgres"}, Layouts: postgresLayouts,
				Respell: connect.PostgresURL, Write: sqlKeys(postgresLayouts),
			},
		},
		sourceRow[mysql.Config]{
			name: "mysql", open: new(mysql.Connector).Open,
			label: func(c mysql.Config) string { return joinNames(c.Layout, c.Queue) },
			init: starter.Source{
				Schemes: []string{"mysql"}, Ports: map[string]string{"3306": "mysql"}, Layouts: mysqlLayouts,
				Respell: connect.MySQLURL, Write: sqlKeys(mysqlLayouts),
			},
		},
		sourceRow[prometheus.Config]{
			name: "prometheus", open: new(prometheus.Connector).Open,
			init: starter.Source{Ports: map[string]string{"9090": "http"}, Write: func(f *starter.Form) {
				f.Set("url", f.URL)
				f.Set("ready", f.NeedQueue("a query that gives the number of waiting messages"))
			}},
		},
		sourceRow[http.Config]{
			name: "http", open: new(http.Connector).Open,
			init: starter.Source{Schemes: []string{"http", "https"}, Write: func(f *starter.Form) {
				f.Set("url", f.URL)
				if f.Set("ready", f.Ready); f.Ready == "" {
					f.Suggest("ready", "stats.mail.size", `If the reply is not like {"ready": 12}, give the path of the number of waiting messages.`)
				}
			}},
		},

		targetRow[nomad.Config]{
			name: "nomad", open: onNomad.Open, discover: onNomad.Discover,
			label:  func(c nomad.Config) string { return joinNames(c.Namespace, c.Job, c.Group) },
			traits: func(c nomad.Config) pool.TargetTraits { return pool.TargetTraits{Probes: c.BusyProbe.IsSet()} },
			init:   starter.Target{NameKey: "job", PartKey: "group", Comment: "NOMAD_ADDR, NOMAD_TOKEN and the rest work as they do for nomad itself."},
		},
		targetRow[compose.Config]{
			name: "compose", open: onCompose.Open, discover: onCompose.Discover,
			label: func(c compose.Config) string { return joinNames(c.Project, c.Service) },
			traits: func(c compose.Config) pool.TargetTraits {
				return pool.TargetTraits{Probes: c.BusyProbe.IsSet(), CountsLive: true}
			},
			init: starter.Target{
				ParentKey: "project", NameKey: "service", ListParents: "docker compose ls",
				Comment: "DOCKER_HOST and the rest work as they do for docker itself.",
			},
		},
		targetRow[ecs.Config]{
			name: "ecs", open: onECS.Open, discover: onECS.Discover,
			label:  func(c ecs.Config) string { return joinNames(c.Cluster, c.Service) },
			traits: func(c ecs.Config) pool.TargetTraits { return pool.TargetTraits{Probes: c.BusyProbe.IsSet()} },
			init: starter.Target{
				ParentKey: "cluster", NameKey: "service", ListParents: "aws ecs list-clusters",
				Comment: "AWS_REGION and credentials work as they do for the AWS CLI.",
			},
		},
		targetRow[command.Config]{
			name: "command", open: new(command.Connector).Open, label: commandLabel, inits: commandStarters(),
			traits: func(command.Config) pool.TargetTraits {
				return pool.TargetTraits{CountsLive: true, AdvisesFromRead: true}
			},
		},

		notifierRow[notify.WebhookConfig]{name: "webhook"},
		notifierRow[notify.SlackConfig]{name: "slack", exampleURL: "${SLACK_WEBHOOK_URL}"},
		notifierRow[notify.AlertmanagerConfig]{name: "alertmanager"},

		leaseRow[filestore.Config]{name: "file", open: filestore.Open},
		leaseRow[nomadstore.Config]{name: "nomad", open: nomadstore.Open},
		leaseRow[dynamostore.Config]{name: "dynamodb", open: dynamostore.Open},
	}
}

// What follows is too long to stand in its row.

var (
	redisLayouts      = []string{"list", "stream", "sidekiq", "celery", "rq", "bullmq", "asynq", "laravel"}
	postgresLayouts   = []string{"river", "pg_boss", "graphile", "laravel", "solid_queue", "good_job"}
	mysqlLayouts      = []string{"laravel", "solid_queue"}
	sqsPath           = regexp.MustCompile(`^/\d{12}/[^/]+$`)
	rabbitmqQueuePage = regexp.MustCompile(`^/queues/([^/]+)/([^/]+)$`)
)

func redisHints(c redis.Config) (hints queues.Hints) {
	if cmp.Or(c.Layout, "list") == "list" {
		hints.InFlight = "If workers move the messages they hold to another list, name it in processing_list"
		if c.TimestampField == "" {
			hints.Age = "If messages are JSON with the time they were sent, name that field in timestamp_field"
		}
	}
	return hints
}

func redisKeys(f *starter.Form) {
	queue, layout := f.NeedQueue("the name of the list, stream or queue"), cmp.Or(f.Layout, "list")
	if strings.EqualFold(layout, "stream") {
		f.NeedGroup("the stream's consumer group")
	}
	f.Set("url", f.URL)
	f.Set("queue", queue)
	f.Comment("One of " + prose.List(redisLayouts, "and") + ".")
	f.Set("layout", layout)
	f.Set("group", f.Group)
	f.Set("prefix", f.Prefix)
	if strings.EqualFold(layout, "laravel") && f.Prefix == "" {
		f.Suggest("prefix", "laravel-database-", "Laravel puts its REDIS_PREFIX before every key. `qscaled check` finds it while a job is queued.")
	}
	if strings.EqualFold(layout, "list") {
		f.Suggest("processing_list", queue+":processing", "If workers move the messages they hold to another list, naming it shows when they are busy.")
		f.Suggest("timestamp_field", "sent_at", "If messages are JSON with the time they were sent, naming that field gives their true age.")
	}
}

func sqlKeys(layouts []string) func(*starter.Form) {
	return func(f *starter.Form) {
		f.Set("url", f.URL)
		f.Set("layout", f.NeedLayout("the job library: "+prose.List(layouts, "or")))
		f.Set("queue", f.NeedQueue("the queue's name"))
		if strings.EqualFold(f.Layout, "laravel") {
			f.Suggest("retry_after", "90s", "This must match retry_after in config/queue.php.")
		}
	}
}

// rabbitmqKeys turns the URL that workers use, or that of the queue's web page, into the management API's.
func rabbitmqKeys(f *starter.Form) {
	address, vhost := *f.Address, ""
	switch page := rabbitmqQueuePage.FindStringSubmatch(address.EscapedFragment()); {
	case address.Scheme == "amqp":
		vhost = strings.TrimPrefix(address.Path, "/")
		address = url.URL{Scheme: "http", User: address.User, Host: net.JoinHostPort(address.Hostname(), "15672")}
	case address.Scheme == "amqps":
		vhost = strings.TrimPrefix(address.Path, "/")
		address = url.URL{Scheme: "https", User: address.User, Host: net.JoinHostPort(address.Hostname(), "15671")}
	case page != nil:
		queue, _ := url.PathUnescape(page[2])
		vhost, _ = url.PathUnescape(page[1])
		f.Queue, address.Fragment, address.RawFragment = cmp.Or(f.Queue, queue), "", ""
	}
	f.Comment("The management API, not AMQP, with a user tagged management.")
	f.Set("url", address.String())
	f.Set("vhost", vhost)
	f.Set("queue", f.NeedQueue("the queue's name"))
}
