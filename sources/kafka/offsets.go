package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// noOffset is Kafka's value for a commit that was never made.
	noOffset = -1
	// These stand in for a timestamp when listing offsets.
	logEnd   = -1
	logStart = -2
)

// An isolation says whether open transactions are seen, in the protocol's own values.
type isolation int8

const (
	readUncommitted isolation = iota
	readCommitted
)

type partitionID struct {
	topic string
	index int32
}

func (id partitionID) String() string {
	return fmt.Sprintf("partition %d of topic %q", id.index, id.topic)
}

// A partition holds what one poll read about a Kafka partition.
type partition struct {
	partitionID
	topicID [16]byte
	leader  int32

	start, end, commit int64
}

// A survey lists the partitions of a pool's topics, grouped by topic.
type survey []partition

// survey asks for the commits before the ends, since a commit that was read later could be beyond the end.
func (c client) survey(ctx context.Context, topics []string, group string, level isolation) (survey, error) {
	partitions, err := c.partitions(ctx, topics)
	if err != nil {
		return nil, err
	}
	commits, err := c.commits(ctx, partitions, group)
	if err != nil {
		return nil, explain(fmt.Sprintf("group %q", group), err)
	}
	starts, err := c.offsets(ctx, partitions, logStart, readUncommitted)
	if err != nil {
		return nil, err
	}
	ends, err := c.offsets(ctx, partitions, logEnd, level)
	if err != nil {
		return nil, err
	}
	for i := range partitions {
		p := &partitions[i]
		p.start, p.end, p.commit = starts[p.partitionID], ends[p.partitionID], noOffset
		if commit, ok := commits[p.partitionID]; ok {
			p.commit = commit
		}
	}
	return partitions, nil
}

func (c client) partitions(ctx context.Context, topics []string) (partitions survey, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, explain("the cluster's metadata", err)
	}
	for _, name := range topics {
		i := slices.IndexFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && *t.Topic == name })
		var topic kmsg.MetadataResponseTopic
		if i >= 0 {
			topic = response.Topics[i]
		}
		if err = kerr.ErrorForCode(topic.ErrorCode); err == nil && len(topic.Partitions) == 0 {
			err = kerr.UnknownTopicOrPartition
		}
		if err != nil {
			return nil, explain(fmt.Sprintf("topic %q", name), err)
		}
		for _, p := range topic.Partitions {
			partitions = append(partitions, partition{partitionID: partitionID{name, p.Partition}, topicID: topic.TopicID, leader: p.Leader})
		}
	}
	return partitions, nil
}

// commits treats a group that never existed as one with no commits, or its first worker would never start.
func (c client) commits(ctx context.Context, partitions survey, group string) (map[partitionID]int64, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	for i, p := range partitions {
		if partitions.beginsTopic(i) {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.index)
	}
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	commits := make(map[partitionID]int64, len(partitions))
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			commits[partitionID{topic.Topic, p.Partition}] = max(p.Offset, noOffset)
		}
	}
	return commits, nil
}

// offsets fails unless every partition has one. Kafka reports such failures inside a successful reply.
func (c client) offsets(ctx context.Context, partitions survey, at int64, level isolation) (map[partitionID]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(level)
	request.TimeoutMillis = int32(stepTimeout.Milliseconds())
	for i, p := range partitions {
		if partitions.beginsTopic(i) {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		wanted := kmsg.NewListOffsetsRequestTopicPartition()
		wanted.Partition, wanted.Timestamp = p.index, at
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, wanted)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, explain("the partitions' offsets", err)
	}
	offsets := make(map[partitionID]int64, len(partitions))
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			id := partitionID{topic.Topic, p.Partition}
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, explain(id.String(), err)
			}
			offsets[id] = p.Offset
		}
	}
	for _, p := range partitions {
		if offset, ok := offsets[p.partitionID]; !ok || offset < 0 {
			return nil, explain(p.String(), kerr.OffsetNotAvailable)
		}
	}
	return offsets, nil
}

func (s survey) beginsTopic(i int) bool { return i == 0 || s[i-1].topic != s[i].topic }
