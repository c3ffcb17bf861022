// Package sqs reads an Amazon SQS queue: its counts from SQS, its oldest age and totals from CloudWatch.
package sqs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/scaler"
)

const withoutCloudWatch = "the oldest age of SQS messages is estimated and throughput is unknown"

// A Connector opens queues, sharing connections between those in one region and account. The zero value is ready.
type Connector struct {
	// Logger, if set, is told when CloudWatch starts to fail and when it recovers.
	Logger *slog.Logger

	regions connect.Shared[regionKey, *region]
}

// A regionKey has the account, so that CloudWatch's refusal of one account does not fail a call for another.
type regionKey struct {
	settings awsconn.Settings
	account  string
}

type region struct {
	sqs     *awsconn.Client[*sqs.Client]
	metrics *awsconn.Metrics
}

func (r *region) Close() error { return errors.Join(r.metrics.Close(), r.sqs.Close()) }

// Open returns a source for the queue without contacting AWS.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	queue, _ := parseQueueURL(cfg.URL) // Validate has reported any error.
	settings := cfg.settings(queue)
	shared, release, err := c.regions.Acquire(regionKey{settings, queue.account}, func() (*region, error) {
		return &region{
			sqs:     awsconn.NewClient(settings, func(cfg aws.Config) *sqs.Client { return sqs.NewFromConfig(cfg) }),
			metrics: awsconn.NewMetrics(settings, c.Logger, withoutCloudWatch),
		}, nil
	})
	if err != nil {
		return nil, err
	}
	s := &source{queue: queue, messageGroups: cfg.MessageGroups, partial: cfg.InFlightPartial, client: shared.sqs, release: release}
	if cfg.CloudWatch == nil || *cfg.CloudWatch {
		s.watch = shared.metrics.Watch(metricsOf(queue)...)
	}
	return s, nil
}

type source struct {
	queue         queueURL
	messageGroups int
	partial       bool
	client        *awsconn.Client[*sqs.Client]
	release       func() error

	// watch is nil when CloudWatch is turned off.
	watch *awsconn.Watch
	stats stats
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	queue, err := s.counts(ctx)
	if err != nil {
		return scaler.Queue{}, fmt.Errorf("queue %s: %w", s.queue.name, err)
	}
	queue.InFlightPartial = s.partial
	if s.messageGroups > 0 {
		queue.MaxWorkers = new(s.messageGroups)
	}
	if s.watch != nil {
		s.stats.update(s.watch.Latest())
		s.stats.fill(&queue, time.Now())
	}
	return queue, nil
}

const (
	readyAttribute    = types.QueueAttributeNameApproximateNumberOfMessages
	inFlightAttribute = types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	delayedAttribute  = types.QueueAttributeNameApproximateNumberOfMessagesDelayed
)

func (s *source) counts(ctx context.Context) (scaler.Queue, error) {
	reply, err := awsconn.Call(ctx, s.client, "sqs:GetQueueAttributes", (*sqs.Client).GetQueueAttributes, &sqs.GetQueueAttributesInput{
		QueueUrl:       &s.queue.url,
		AttributeNames: []types.QueueAttributeName{readyAttribute, inFlightAttribute, delayedAttribute},
	})
	switch awsconn.Code(err) {
	case "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue":
		return scaler.Queue{}, fmt.Errorf("%w; check the url's name, account and region, and that qscaled may call sqs:GetQueueAttributes on it", err)
	}
	if err != nil {
		return scaler.Queue{}, err
	}
	count := func(name types.QueueAttributeName) *int64 {
		n, err := strconv.ParseInt(reply.Attributes[string(name)], 10, 64)
		if err != nil || n < 0 {
			return nil
		}
		return &n
	}
	ready := count(readyAttribute)
	if ready == nil {
		return scaler.Queue{}, fmt.Errorf("the reply has no count in %s; check that endpoint is an SQS server", readyAttribute)
	}
	return scaler.Queue{Ready: *ready, InFlight: count(inFlightAttribute), Delayed: count(delayedAttribute)}, nil
}

// Advise waits for CloudWatch, so that a single check learns whether it works and the next Read has its figures.
func (s *source) Advise(ctx context.Context) []string {
	var advice []string
	if s.queue.isFIFO() && s.messageGroups == 0 {
		advice = append(advice, fmt.Sprintf(
			"%s is a FIFO queue, where a message group feeds one worker at a time: set message_groups so that no more workers start than can receive.", s.queue.name))
	}
	if s.watch == nil {
		return advice
	}
	reading := s.watch.Await(ctx)
	switch {
	case reading.Err != nil:
		advice = append(advice, fmt.Sprintf("CloudWatch cannot be read, so %s (%v); cloudwatch = false stops asking.", withoutCloudWatch, reading.Err))
	case newestStart(reading.Series...).IsZero():
		advice = append(advice, fmt.Sprintf(
			"CloudWatch has no recent figures for %s, so its oldest age is estimated and throughput is unknown: a new or long idle queue takes up to 15 minutes to appear, and one in another account appears only if this account monitors that one.", s.queue.name))
	}
	return advice
}

func (s *source) Close() error { return s.release() }
