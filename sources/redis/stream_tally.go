package redis

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	maxTallyPage      = 1000
	tallyPagesPerPoll = 10
	maxTallyBlocks    = 4096
)

// A streamTally counts waiting entries where Redis cannot give a true lag. Counting means
// downloading, so it remembers the full pages it has seen and each poll carries on from there.
type streamTally struct {
	key     string
	entries peek

	position string // the group's, at the last count
	blocks   []streamBlock
	// atEnd says that the last count reached the end of the stream.
	atEnd bool
}

// A streamBlock is the entries after the block before it, up to last.
type streamBlock struct {
	last  string
	count int64
}

// count returns how many entries it has found after position. The next entry sets the page size.
func (t *streamTally) count(ctx context.Context, c *client, position string, next goredis.XMessage, now time.Time) (total int64, known bool, err error) {
	pageSize := int64(max(1, min(maxTallyPage, maxReplyBytes/4/entryBytes(next))))
	known, err = t.entries.try(now, func() (err error) {
		if err = t.moveTo(ctx, c, position); err == nil {
			total, err = t.extend(ctx, c, pageSize)
		}
		return err
	})
	for _, block := range t.blocks {
		total += block.count
	}
	return total, known, err
}

// moveTo forgets what the group has passed, and recounts the block that it is in.
func (t *streamTally) moveTo(ctx context.Context, c *client, position string) error {
	if compareEntryIDs(position, t.position) < 0 {
		t.blocks = nil
	}
	t.position = position
	t.blocks = slices.DeleteFunc(t.blocks, func(b streamBlock) bool { return compareEntryIDs(b.last, position) <= 0 })
	if len(t.blocks) == 0 {
		return nil
	}
	left, err := c.XRangeN(ctx, t.key, "("+position, t.blocks[0].last, maxTallyPage).Result()
	if err != nil {
		return err
	}
	if t.blocks[0].count = int64(len(left)); len(left) == 0 {
		// They were trimmed or deleted unread, and later blocks may have been too.
		t.blocks = nil
	}
	return nil
}

// extend adds blocks for full pages, and returns the count of the entries after them.
func (t *streamTally) extend(ctx context.Context, c *client, pageSize int64) (rest int64, err error) {
	t.atEnd = false
	for pages := 0; pages < tallyPagesPerPoll && len(t.blocks) < maxTallyBlocks; pages++ {
		after := t.position
		if len(t.blocks) > 0 {
			after = t.blocks[len(t.blocks)-1].last
		}
		page, err := c.XRangeN(ctx, t.key, "("+after, "+", pageSize).Result()
		if t.atEnd = int64(len(page)) < pageSize; err != nil || t.atEnd {
			return int64(len(page)), err
		}
		t.blocks = append(t.blocks, streamBlock{page[len(page)-1].ID, int64(len(page))})
	}
	return 0, nil
}

// entryBytes is roughly what an entry costs against the reply limit.
func entryBytes(entry goredis.XMessage) int {
	const framing = 4 * elementBytes
	size := len(entry.ID) + framing
	for name, value := range entry.Values {
		text, _ := value.(string)
		size += len(name) + len(text) + framing
	}
	return size
}

func parseEntryID(id string) (parts [2]uint64) {
	milliseconds, sequence, _ := strings.Cut(id, "-")
	parts[0], _ = strconv.ParseUint(milliseconds, 10, 64)
	parts[1], _ = strconv.ParseUint(sequence, 10, 64)
	return parts
}

func compareEntryIDs(a, b string) int {
	first, second := parseEntryID(a), parseEntryID(b)
	return slices.Compare(first[:], second[:])
}
