package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	maxPeeksPerPoll = 8
	// peekBytes covers a run of transaction markers. A broker sends one whole batch even if that is larger.
	peekBytes = 16 << 10
	// retryDeniedAfter is how long to wait after a refusal, since the broker's audit log records each one.
	retryDeniedAfter = 5 * time.Minute
)

// A head is what a peek found at the front of a partition's backlog.
type head struct {
	topicID [16]byte
	// The offsets in [from, next) hold nothing that a worker would be given.
	from, next int64
	// found says that there is a record at next. time is zero if that record has no timestamp.
	found bool
	time  time.Time
	// poll is the number of the poll that last chose this partition for a peek.
	poll int
}

// A peeker remembers each head, so that a partition is fetched from only when its commit has moved.
type peeker struct {
	level isolation
	heads map[partitionID]head
	polls int

	err     error
	retryAt time.Time
}

// front skips from position over whatever is known not to be a record.
func (k *peeker) front(p partition, position int64) head {
	known := k.heads[p.partitionID]
	if known.topicID == p.topicID && known.from <= position && position <= known.next && known.next <= p.end {
		return known
	}
	return head{topicID: p.topicID, from: position, next: position, poll: known.poll}
}

// refresh peeks where it is needed, taking partitions in turn. Failing only leaves their heads unknown.
func (k *peeker) refresh(ctx context.Context, c client, partitions survey, position func(partition) int64) {
	if time.Now().Before(k.retryAt) {
		return
	}
	wanted := slices.DeleteFunc(slices.Clone(partitions), func(p partition) bool {
		front := k.front(p, position(p))
		return front.found || front.next >= p.end
	})
	slices.SortStableFunc(wanted, func(a, b partition) int { return k.heads[a.partitionID].poll - k.heads[b.partitionID].poll })
	wanted = wanted[:min(len(wanted), maxPeeksPerPoll)]
	k.polls++

	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	heads := make([]head, len(wanted))
	var peeks errgroup.Group
	for i, p := range wanted {
		heads[i] = k.front(p, position(p))
		heads[i].poll = k.polls
		peeks.Go(func() error {
			if err := c.peek(ctx, p, k.level, &heads[i]); err != nil {
				return fmt.Errorf("%s: %w", p, err)
			}
			return nil
		})
	}
	if k.err = peeks.Wait(); errors.Is(k.err, kerr.TopicAuthorizationFailed) {
		k.retryAt = time.Now().Add(retryDeniedAfter)
	}
	for i, p := range wanted {
		k.heads[p.partitionID] = heads[i]
	}
}

// peek fetches from h.next, outside any group, and moves h up to the first record that a worker would be given.
func (c client) peek(ctx context.Context, p partition, level isolation, h *head) error {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index, h.next, peekBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel, request.SessionEpoch = peekBytes, int8(level), -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: p.topicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, c.Broker(int(p.leader)))
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errors.New("the broker left it out of its reply")
	}

	options := kgo.ProcessFetchPartitionOpts{Offset: h.next, Topic: p.topic, Partition: p.index}
	if level == readCommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	// The client's own decompressor is the one with a size limit.
	decompressor, _ := c.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
	if len(fetched.Records) == 0 {
		h.next = min(max(h.next, next), p.end)
		return fetched.Err
	}
	first := fetched.Records[0]
	h.next = min(first.Offset, p.end)
	if h.found = first.Offset < p.end; h.found && first.Timestamp.UnixMilli() > 0 {
		h.time = first.Timestamp
	}
	return nil
}
