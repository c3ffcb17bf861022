package redis

import "math"

// Sidekiq and Celery keep some jobs of all their queues under one key, so a
// queue's share can be told only by reading jobs. These bound that reading.
const (
	maxSampleJobs = 500
	samplePage    = 50
)

// A sample is the jobs read so far from such a key.
type sample struct {
	total, jobs int64
	bytes       int
}

func (s *sample) add(job string) {
	s.jobs++
	s.bytes += len(job)
}

func (s *sample) full() bool { return s.jobs >= maxSampleJobs || s.bytes >= maxReplyBytes }

func (s *sample) complete() bool { return s.jobs >= s.total }

// scale turns a count within the sample into one for the whole key.
func (s *sample) scale(count int64) int64 {
	if s.complete() || count == 0 {
		return count
	}
	return int64(math.Ceil(float64(count) * float64(s.total) / float64(s.jobs)))
}
