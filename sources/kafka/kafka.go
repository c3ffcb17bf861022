// Package kafka reads a consumer group's lag, without joining the group.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct {
	clients connect.Shared[login, client]
}

// Open returns a source, without contacting the brokers.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	brokers := cfg.brokers()
	slices.Sort(brokers)
	s := &source{
		connector: c,
		login:     login{brokers: strings.Join(brokers, ","), sasl: cfg.SASL, username: cfg.Username, useTLS: cfg.UseTLS, tls: cfg.TLS},
		password:  secret.New("password", cfg.Password, cfg.PasswordFile),
		topics:    slices.Clone(cfg.Topics), group: cfg.Group,
		offsetReset: cfg.OffsetReset, lagTolerance: int64(cfg.LagTolerance),
		peek: cfg.Peek == nil || *cfg.Peek, peeker: peeker{heads: map[partitionID]head{}},
	}
	if cfg.ReadCommitted {
		s.peeker.level = readCommitted
	}
	return s, nil
}

type source struct {
	connector *Connector
	login     login
	password  *secret.Value
	held      rotation.Holder[login, client]

	topics       []string
	group        string
	offsetReset  string
	lagTolerance int64

	peek   bool
	peeker peeker
	last   survey
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (_ scaler.Queue, err error) {
	if s.login.password, err = s.password.Get(); err != nil {
		return scaler.Queue{}, err
	}
	c, err := s.held.Get(&s.connector.clients, s.login, newClient)
	if err == nil {
		s.last, err = c.survey(ctx, s.topics, s.group, s.peeker.level)
	}
	if err != nil {
		return scaler.Queue{}, secret.Scrub(err, s.login.password)
	}
	if s.peek {
		s.peeker.refresh(ctx, c, s.last, s.position)
	}
	return s.queue(s.last, time.Now()), nil
}

func (s *source) Advise(context.Context) (advice []string) {
	for _, topic := range s.topics {
		advice = append(advice, s.adviseOnCommits(topic)...)
	}
	if i := slices.IndexFunc(s.last, partition.committedBeyondEnd); i >= 0 {
		advice = append(advice, fmt.Sprintf("Group %q has committed beyond the end of %s, so the lag there is unknown: reset its offsets if the topic was recreated, or check read_committed.", s.group, s.last[i]))
	}
	if err := secret.Scrub(s.peeker.err, s.login.password); errors.Is(err, kerr.TopicAuthorizationFailed) {
		advice = append(advice, "The user may not Read the topics, so age is estimated and a transaction's marker counts as waiting: allow Read, or set peek = false.")
	} else if err != nil {
		advice = append(advice, fmt.Sprintf("Age is estimated, since the first waiting record could not be read from %v.", err))
	}
	return advice
}

// adviseOnCommits names each of the topic's partitions whose lack of a commit sways the reading.
func (s *source) adviseOnCommits(topic string) []string {
	committed := slices.ContainsFunc(s.last, func(p partition) bool { return p.topic == topic && !p.uncommitted() })
	var indexes []string
	// Brokers answer in any order, and a warning whose words change is logged again.
	for _, p := range slices.SortedFunc(slices.Values(s.last), func(a, b partition) int { return cmp.Compare(a.index, b.index) }) {
		if p.topic == topic && p.uncommitted() && (!committed || p.hasRecords() || s.needsWorker(p)) {
			indexes = append(indexes, fmt.Sprint(p.index))
		}
	}
	if len(indexes) == 0 {
		return nil
	}
	where := "partition "
	if len(indexes) > 1 {
		where = "partitions "
	}
	effect := "any records there keep one worker but do not count as waiting (set offset_reset to the workers' auto.offset.reset)"
	switch s.offsetReset {
	case resetEarliest:
		effect = "every record there counts as waiting, which is right only if the workers' auto.offset.reset is earliest"
	case resetLatest:
		effect = "one worker is kept until it commits"
	}
	return []string{fmt.Sprintf("Group %q has no commit in topic %q, %s, so %s: unless the group is new, check its name and whether its commits expired.",
		s.group, topic, where+prose.List(indexes, "and"), effect)}
}

func (s *source) Close() error { return s.held.Close() }
