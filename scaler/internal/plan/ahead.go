package plan

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/forecast"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const (
	// batchShare is how much of the target the messages of an expected batch are planned to wait at most.
	batchShare = 0.8
	// beyondHardest is how far past the hardest of its recent batches a timer's next is planned for, as a share of how far that was above their mean.
	beyondHardest = 0.5
	// idleFill is the share of its slots that an idle worker starts at once, beyond its pace.
	idleFill = 0.5
	// staffDeviations is how many standard deviations of the busy slots are staffed above an expected load.
	staffDeviations = 1.0
	// leadPolls is how many polls early workers are asked for: one may pass before the decision, and starts vary.
	leadPolls = 1.0
	// leadMargin is how many times the learnt start-up is allowed for it.
	leadMargin = 1.05
)

// Lead is how long before they are needed workers must be asked for.
func Lead(startup, interval float64) float64 { return leadMargin*startup + leadPolls*interval }

// ForLoad is the workers that keep waits short at an expected load.
func ForLoad(e *learn.Estimate, load float64) float64 {
	// The longer a message may wait, the more of the chance variation the queue absorbs.
	return load + staffDeviations*math.Sqrt(load/e.Slots.Each*e.Service.Seconds/(e.Service.Seconds+e.Target))
}

// ForBatches is the workers that, if all are ready when the batches begin, start each message within wait.
// Load is the workers that the other arrivals keep busy meanwhile.
func ForBatches(e *learn.Estimate, batches []forecast.Expected, load, wait float64) (need float64) {
	grace := max(batchShare*wait/e.Margin+idleFill*e.Service.Seconds, e.Service.Seconds)
	var (
		planned  = make([]forecast.Batch, len(batches))
		messages float64
	)
	for i, b := range batches {
		planned[i] = hardest(b, grace, e.Interval)
		messages += planned[i].Whole.Messages
	}
	// What arrives between the start of one batch and the end of the same or another must be started in that time and the grace.
	for _, first := range planned {
		for _, last := range planned {
			for _, until := range [...]float64{last.At + last.Head.Seconds, last.At + last.Whole.Seconds} {
				if until < first.At {
					continue
				}
				work := load * (until - first.At + e.Service.Seconds)
				for _, b := range planned {
					if b.At+b.Whole.Seconds >= first.At && b.At <= until {
						work += b.Work * (b.ShareBy(until) - shareBefore(b, first.At))
					}
				}
				need = max(need, work/(until-first.At+grace))
			}
		}
	}
	if e.Slots.Buffer > leastBuffer*e.Slots.Each {
		// Prefetched messages wait for their own worker while others are idle.
		need *= 1 + min(mostSpare, unevenJobs*e.Service.Seconds/(e.Slots.Each*wait))
	}
	return min(ForLoad(e, need), ForLoad(e, load)+messages/e.Slots.Each)
}

// hardest is the one of a timer's recent batches that takes the most workers, with a margin, placed when the next is expected.
func hardest(next forecast.Expected, grace, interval float64) (worst forecast.Batch) {
	var work, messages, most, mean float64
	for _, b := range next.Past {
		work, messages = work+b.Work, messages+b.Whole.Messages
	}
	for _, b := range next.Past {
		// Work is sampled only at the polls, and messages may be estimates. Their errors differ, so each tempers the other.
		b.Work = (b.Work + b.Whole.Messages*work/messages) / 2
		// A batch is seen to last from the poll before it to the poll after.
		b.Whole.Seconds, b.Head.Seconds = max(0, b.Whole.Seconds-interval), max(0, b.Head.Seconds-interval)
		need := b.Work * max(1/(b.Whole.Seconds+grace), b.ShareBy(b.At+b.Head.Seconds)/(b.Head.Seconds+grace))
		if mean += need / float64(len(next.Past)); need >= most {
			most, worst = need, b
		}
	}
	margin := 1.0
	if most > 0 {
		margin += beyondHardest * (1 - mean/most)
	}
	worst.At, worst.Work = next.Usual.At, margin*worst.Work
	worst.Whole.Messages, worst.Head.Messages = margin*worst.Whole.Messages, margin*worst.Head.Messages
	return worst
}

func shareBefore(b forecast.Batch, at float64) float64 {
	if at <= b.At {
		return 0
	}
	return b.ShareBy(at)
}
