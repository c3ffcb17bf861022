package starter

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

var (
	schemeTypes = map[string]string{
		"redis": "redis", "rediss": "redis", "amqp": "rabbitmq", "amqps": "rabbitmq", "nats": "nats",
		"kafka": "kafka", "postgres": "postgres", "postgresql": "postgres",
	}
	sqsPath = regexp.MustCompile(`^/\d{12}/[^/]+$`)
	// managementPage is the address of a queue's page in RabbitMQ's web interface.
	managementPage = regexp.MustCompile(`^/queues/([^/]+)/([^/]+)$`)

	targetForm = regexp.MustCompile(`(?i)^(nomad|compose|ecs):`)
	// bareAddress leaves no room for a login, so a match is safe to repeat.
	bareAddress = regexp.MustCompile(`^(?:localhost|[\w.-]+:(\d{2,5}))(?:/\d+)?$`)
	portSchemes = map[string]string{"5672": "amqp", "5671": "amqps", "15672": "http", "4222": "nats", "9092": "kafka", "5432": "postgres", "9090": "http"}
)

func (i *interview) source(a *Answers) (entries []entry, holdsSecret bool) {
	var address *url.URL
	const question = "the queue's URL, such as redis://localhost:6379, amqp://user:password@localhost or an SQS queue URL"
	i.understand(&a.URL, "url", "the queue's URL", question, func(answer string) (err error) {
		if brokers, isKafka := strings.CutPrefix(answer, "kafka://"); isKafka {
			// A list of brokers is no host that a URL may have.
			hosts, topics, _ := strings.Cut(brokers, "/")
			address, a.Queue = &url.URL{Scheme: "kafka", Host: hosts}, cmp.Or(a.Queue, topics)
			return nil
		}
		if err := slipInURL(answer); err != nil {
			return err
		}
		address, err = connect.ParseURL(answer, "redis", "rediss", "amqp", "amqps", "nats", "kafka", "postgres", "postgresql", "http", "https")
		return err
	})
	if i.err != nil {
		return nil, false
	}
	raw, kind := strings.TrimSpace(a.URL), cmp.Or(strings.ToLower(a.SourceType), guessType(address))
	entries = texts("type", kind)
	switch kind {
	case "redis":
		entries = append(entries, texts("url", raw, "queue", i.need(&a.Queue, "queue", "the name of the list, stream or queue"))...)
		if strings.EqualFold(a.Layout, "stream") {
			i.need(&a.Group, "group", "the stream's consumer group")
		}
		entries = append(entries, entry{"layout", quote(cmp.Or(a.Layout, "list")), "One of list, stream, sidekiq, celery, rq, bullmq and asynq."})
		entries = append(entries, texts("group", a.Group)...)
		if a.Layout == "" || strings.EqualFold(a.Layout, "list") {
			entries = append(entries,
				entry{"# processing_list", quote(strings.TrimSpace(a.Queue) + ":processing"), "If workers move the messages they hold to another list, naming it shows when they are busy."},
				entry{"# timestamp_field", quote("sent_at"), "If messages are JSON with the time they were sent, naming that field gives their true age."})
		}
	case "rabbitmq":
		entries = append(entries, i.rabbitmq(a, *address)...)
	case "nats":
		entries = append(entries, texts("url", raw, "stream", i.need(&a.Stream, "stream", "the JetStream stream"),
			"consumer", i.need(&a.Group, "group", "the durable consumer's name"))...)
	case "kafka":
		entries = append(entries, list("brokers", address.Host), list("topics", i.need(&a.Queue, "queue", "the topics, separated by commas")))
		entries = append(entries, texts("group", i.need(&a.Group, "group", "the consumer group"))...)
	case "postgres":
		entries = append(entries, texts("url", raw, "layout", i.need(&a.Layout, "layout", "the job library: river, pg_boss or graphile"),
			"queue", i.need(&a.Queue, "queue", "the queue's name"))...)
	case "prometheus":
		entries = append(entries, texts("url", raw, "ready", i.need(&a.Queue, "queue", "a query that gives the number of waiting messages"))...)
	case "sqs", "http":
		entries = append(entries, texts("url", raw)...)
		if kind == "sqs" && !strings.Contains(address.Host, "amazonaws.") && !strings.HasSuffix(address.Host, ".aws") {
			entries = append(entries, texts("region", "us-east-1", "endpoint", address.Scheme+"://"+address.Host)...)
		}
	default:
		i.err = errors.New("--type must be sqs, rabbitmq, redis, nats, kafka, postgres, prometheus or http")
	}
	// A token can stand in the user's place, or in the query.
	return entries, address.User != nil || address.RawQuery != ""
}

// slipInURL recognises what people give in place of a URL.
func slipInURL(answer string) error {
	if targetForm.MatchString(answer) {
		return errors.New("names the workers instead: the queue comes first, as in `qscaled init redis://localhost:6379 nomad:JOB`")
	}
	if match := bareAddress.FindStringSubmatch(answer); match != nil {
		return fmt.Errorf("must start with the kind of queue, as in %s://%s", cmp.Or(portSchemes[match[1]], "redis"), answer)
	}
	return nil
}

func guessType(address *url.URL) string {
	switch {
	case schemeTypes[address.Scheme] != "":
		return schemeTypes[address.Scheme]
	case sqsPath.MatchString(address.Path):
		return "sqs"
	case address.Port() == "15672" || address.Port() == "15671" || managementPage.MatchString(address.EscapedFragment()):
		return "rabbitmq"
	case address.Port() == "9090":
		return "prometheus"
	}
	return "http"
}

// rabbitmq turns the URL that workers use, or that of the queue's web page, into the management API's.
func (i *interview) rabbitmq(a *Answers, address url.URL) []entry {
	vhost := ""
	switch page := managementPage.FindStringSubmatch(address.EscapedFragment()); {
	case address.Scheme == "amqp":
		vhost = strings.TrimPrefix(address.Path, "/")
		address = url.URL{Scheme: "http", User: address.User, Host: net.JoinHostPort(address.Hostname(), "15672")}
	case address.Scheme == "amqps":
		vhost = strings.TrimPrefix(address.Path, "/")
		address = url.URL{Scheme: "https", User: address.User, Host: net.JoinHostPort(address.Hostname(), "15671")}
	case page != nil:
		queue, _ := url.PathUnescape(page[2])
		vhost, _ = url.PathUnescape(page[1])
		a.Queue, address.Fragment, address.RawFragment = cmp.Or(a.Queue, queue), "", ""
	}
	entries := texts("url", address.String(), "vhost", vhost, "queue", i.need(&a.Queue, "queue", "the queue's name"))
	entries[0].comment = "The management API, not AMQP, with a user tagged monitoring."
	return entries
}

func list(key, commaSeparated string) entry {
	var items []string
	for item := range strings.SplitSeq(commaSeparated, ",") {
		items = append(items, quote(strings.TrimSpace(item)))
	}
	return entry{key: key, value: "[" + strings.Join(items, ", ") + "]"}
}
