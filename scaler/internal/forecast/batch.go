package forecast

// A Batch is messages that came together, on top of the background.
type Batch struct {
	At float64 `json:"at"`
	// Whole is all of it. Head is the first part that is hardest to start in time, which may be the whole.
	Whole Part    `json:"whole"`
	Head  Part    `json:"head"`
	Work  float64 `json:"work"`
}

// A Part is the messages that came in the first seconds of a batch.
type Part struct {
	Seconds  float64 `json:"s"`
	Messages float64 `json:"n"`
}

func (p Part) rate() float64 { return p.Messages / max(p.Seconds, 1e-3) }

func (b Batch) end() float64 { return b.At + b.Whole.Seconds }

// times is a batch of the same form, with so many times the messages.
func (b Batch) times(k float64) Batch {
	return Batch{b.At, Part{b.Whole.Seconds, max(leastMessages, brief(k*b.Whole.Messages))}, Part{b.Head.Seconds, brief(k * b.Head.Messages)}, brief(k * b.Work)}
}

// ShareBy is the share of the batch that has arrived by a time, which is not before its start.
func (b Batch) ShareBy(at float64) float64 {
	head := b.Head.Messages / max(b.Whole.Messages, b.Head.Messages)
	switch seconds := at - b.At; {
	case seconds >= b.Whole.Seconds:
		return 1
	case seconds >= b.Head.Seconds:
		return head + (1-head)*(seconds-b.Head.Seconds)/(b.Whole.Seconds-b.Head.Seconds)
	default:
		return head * seconds / b.Head.Seconds
	}
}
