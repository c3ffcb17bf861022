package kafka

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	saslPlain    = "plain"
	saslScram256 = "scram-sha-256"
	saslScram512 = "scram-sha-512"

	resetEarliest = "earliest"
	resetLatest   = "latest"
)

var (
	topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)
	hostName  = regexp.MustCompile(`^[\w.-]+$`)
)

// Config is a source of type "kafka".
type Config struct {
	// Brokers are hosts and ports to learn the cluster from.
	Brokers []string `koanf:"brokers"`
	Topics  []string `koanf:"topics"`
	Group   string   `koanf:"group"`

	// OffsetReset is the workers' auto.offset.reset: earliest or latest. Unset, qscaled assumes neither.
	OffsetReset string `koanf:"offset_reset,lower"`
	// ReadCommitted is for workers that do not see open transactions.
	ReadCommitted bool `koanf:"read_committed"`
	// Peek, on unless false, reads a partition's first waiting record to learn its age.
	Peek *bool `koanf:"peek"`
	// LagTolerance is the most lag that counts as zero in a partition whose first record was not read.
	LagTolerance int `koanf:"lag_tolerance"`

	// SASL is the mechanism: plain, scram-sha-256 or scram-sha-512.
	SASL         string `koanf:"sasl,lower"`
	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	// UseTLS turns TLS on with the system's authorities. Any TLS setting turns it on too.
	UseTLS bool `koanf:"use_tls"`
	TLS    TLS  `koanf:"tls"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	var problems setting.Problems
	if len(c.brokers()) == 0 {
		problems.Add("brokers", `is required, such as ["kafka-1:9092"]`)
	}
	for i, broker := range c.brokers() {
		if !isBroker(broker) {
			problems.Add("brokers", `entry %d must be a host and port with no scheme or login, such as "kafka-1:9092"`, i+1)
		}
	}
	if len(c.Topics) == 0 {
		problems.Add("topics", "is required: the topics that the workers consume")
	}
	for i, topic := range c.Topics {
		if !topicName.MatchString(topic) {
			problems.Add(setting.Index("topics", i), "%q is not a topic's name: use letters, digits, . _ and -, and no pattern", topic)
		} else if slices.Index(c.Topics, topic) < i {
			problems.Add(setting.Index("topics", i), "%q is listed twice", topic)
		}
	}
	problems.Require("group", c.Group, "the workers' consumer group")
	if c.OffsetReset != "" {
		problems.OneOf("offset_reset", c.OffsetReset, resetEarliest, resetLatest)
	}
	if c.LagTolerance < 0 {
		problems.Add("lag_tolerance", "must not be negative")
	}

	secret.Check(&problems, "password", c.Password, c.PasswordFile)
	if c.SASL != "" {
		problems.OneOf("sasl", c.SASL, saslPlain, saslScram256, saslScram512)
		problems.Require("username", c.Username, "the SASL user")
		problems.Require("password", c.Password+c.PasswordFile, "the SASL password, or set password_file")
	} else if c.Username+c.Password+c.PasswordFile != "" {
		problems.Add("sasl", "is required with a username or password: %s, %s or %s", saslPlain, saslScram256, saslScram512)
	}
	problems.Nest("tls", c.TLS.Validate())
	return problems.Err()
}

// brokers also takes a list in one string, as bootstrap.servers has it.
func (c Config) brokers() []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(c.Brokers, ","), ",", " "))
}

func isBroker(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return hostName.MatchString(address)
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil && (hostName.MatchString(host) || net.ParseIP(host) != nil)
}
