package learn

import "github.com/qscaled/qscaled/scaler/internal/fading"

const (
	// floodRatio is how many times what the most workers allowed can do arrivals must be, to count as a flood.
	floodRatio = 1.5
	// batchMemory is how many seconds the size of a backlog is remembered for: enough to span an hourly batch.
	batchMemory = 3 * 3600.0
)

// Flood times how long arrivals have far outrun what the most workers allowed could do.
type Flood struct {
	Seconds float64 `json:"seconds,omitempty"`
	// Still is how long the counts have not moved, which may only mean that they are stale.
	Still float64 `json:"still,omitempty"`
	// Deepest is the largest backlog that has lately stopped growing.
	Deepest float64 `json:"deepest,omitempty"`
}

// Add takes the messages that arrived in so many seconds, and how many a second the pool could finish at max.
func (f *Flood) Add(seconds, arrived, capacity float64) {
	switch {
	case arrived > floodRatio*capacity*(seconds+f.Still) && arrived > 0:
		f.Seconds, f.Still = f.Seconds+f.Still+seconds, 0
	case f.Seconds > 0 && f.Still+seconds < countsRefresh:
		f.Still += seconds
	default:
		f.Seconds, f.Still = 0, 0
	}
}

// NoteBacklog takes the messages waiting after a step.
func (f *Flood) NoteBacklog(seconds, growth, waiting float64) {
	if f.Deepest = fading.Trim(f.Deepest * fading.Kept(seconds, batchMemory)); growth <= 0 && f.Seconds == 0 {
		f.Deepest = max(f.Deepest, waiting)
	}
}
