package sqs

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
)

const exampleURL = "https://sqs.eu-west-1.amazonaws.com/123456789012/documents"

// Config names one queue. Credentials come from the environment, as for the AWS CLI.
type Config struct {
	// URL is the queue's URL.
	URL string `koanf:"url"`
	// Region defaults to the one in URL, then to the environment's.
	Region string `koanf:"region,lower"`
	// Endpoint replaces AWS's address for both SQS and CloudWatch.
	Endpoint string `koanf:"endpoint"`
	// CloudWatch, true unless set, reads the oldest age and the totals, which AWS charges for.
	CloudWatch *bool `koanf:"cloudwatch"`
	// MessageGroups is how many groups a FIFO queue has, and so the most workers it can feed.
	MessageGroups int `koanf:"message_groups"`
	// InFlightPartial is for workers that delete a message before they have processed it.
	InFlightPartial bool `koanf:"in_flight_partial"`
	TLS             TLS  `koanf:"tls"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake, without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	queue, err := parseQueueURL(c.URL)
	problems.Nest("url", err)
	c.settings(queue).Check(&problems)
	if c.Region != "" && queue.region != "" && c.Region != queue.region {
		problems.Add("region", "is %s, but the url is of a queue in %s: remove region", c.Region, queue.region)
	}
	switch {
	case c.MessageGroups < 0:
		problems.Add("message_groups", "must be 1 or more")
	case c.MessageGroups > 0 && err == nil && !queue.isFIFO():
		problems.Add("message_groups", "applies only to a FIFO queue, whose name ends in .fifo: remove it, or lower the pool's max")
	}
	return problems.Err()
}

func (c Config) settings(queue queueURL) awsconn.Settings {
	return awsconn.Settings{
		Region:          cmp.Or(c.Region, queue.region),
		Endpoint:        awsconn.CleanEndpoint(c.Endpoint),
		DefaultEndpoint: queue.foreignOrigin,
		TLS:             c.TLS,
	}
}

// A queueURL is what a queue's URL says. The SDK itself ignores its host.
type queueURL struct {
	url, name, region string
	// account is empty for an emulator's URL that has none.
	account string
	// foreignOrigin is the scheme and host of a server that is not AWS's.
	foreignOrigin string
}

func (q queueURL) isFIFO() bool { return strings.HasSuffix(q.name, ".fifo") }

var (
	awsDomains = []string{".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws", ".amazonwebservices.com.cn", ".amazonwebservices.eu"}

	regionInHost = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.|^([a-z]+(?:-[a-z]+)+-\d+)\.queue\.`)
	awsQueuePath = regexp.MustCompile(`^/\d{12}/[^/]+$`)
	queueName    = regexp.MustCompile(`^[\w-]{1,80}(\.fifo)?$`)
)

func parseQueueURL(raw string) (queueURL, error) {
	raw = strings.TrimSpace(raw)
	switch {
	case raw == "":
		return queueURL{}, errors.New("is required: the queue's URL, such as " + exampleURL)
	case strings.HasPrefix(raw, "arn:"):
		return queueURL{}, errors.New("is an ARN: give the queue's URL, such as " + exampleURL)
	}
	parsed, err := connect.ParseURL(raw, "https", "http")
	if err != nil {
		return queueURL{}, errors.New(err.Error() + ", as in " + exampleURL)
	}
	if parsed.User != nil {
		return queueURL{}, errors.New("must hold no credentials: AWS keys come from AWS_* variables, a profile or a role")
	}
	host, path := strings.ToLower(parsed.Hostname()), strings.TrimRight(parsed.Path, "/")
	origin := parsed.Scheme + "://" + strings.ToLower(parsed.Host)
	queue := queueURL{url: origin + path, name: path[strings.LastIndex(path, "/")+1:]}
	onAWS := slices.ContainsFunc(awsDomains, func(domain string) bool { return strings.HasSuffix(host, domain) })
	if !queueName.MatchString(queue.name) || onAWS && !awsQueuePath.MatchString(path) || parsed.RawQuery != "" || parsed.Fragment != "" {
		return queueURL{}, errors.New("must end in /ACCOUNT/QUEUE, as in " + exampleURL + ": `aws sqs get-queue-url --queue-name NAME` prints it")
	}
	if awsQueuePath.MatchString(path) {
		queue.account = strings.Split(path, "/")[1]
	}
	if !onAWS {
		queue.foreignOrigin = origin
	}
	if match := regionInHost.FindStringSubmatch(host); match != nil {
		queue.region = match[1] + match[2]
	} else if host == "queue.amazonaws.com" {
		queue.region = "us-east-1"
	}
	return queue, nil
}
