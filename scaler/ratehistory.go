package scaler

import "time"

const ratePeriod = time.Minute

// rateHistory is the last minute's changes. A decision counts only as far as the
// target then moved towards it, so one that was refused uses up no allowance.
type rateHistory struct {
	Moves   []move `json:"moves,omitempty"`
	Pending *move  `json:"pending,omitempty"`
}

type move struct {
	At   time.Duration `json:"at"`
	From int           `json:"from"`
	To   int           `json:"to"`
}

func (h *rateHistory) decided(now time.Duration, current, replicas int) {
	if replicas != current {
		h.Pending = &move{now, current, replicas}
	}
}

func (h *rateHistory) observed(now time.Duration, desired int) {
	if asked := h.Pending; asked != nil {
		reached := min(max(desired, min(asked.From, asked.To)), max(asked.From, asked.To))
		if reached != asked.From {
			h.Moves = append(h.Moves, move{asked.At, asked.From, reached})
		}
		h.Pending = nil
	}
	for len(h.Moves) > 0 && now-h.Moves[0].At >= ratePeriod {
		h.Moves = h.Moves[1:]
	}
}

// forgetMoves is for when a minute has passed unwatched.
func (h *rateHistory) forgetMoves() {
	h.Moves = nil
	if asked := h.Pending; asked != nil {
		h.Pending = &move{asked.At - ratePeriod, asked.From, asked.To}
	}
}

func (h *rateHistory) lastAskedFor() int {
	if h.Pending == nil {
		return 0
	}
	return h.Pending.To
}

// room is how many more workers the rate lets go in a direction (1 or -1) now, and when that next grows.
func (h *rateHistory) room(rate Rate, direction, current int, now time.Duration) (room, allowance int, growsAt time.Duration) {
	minuteAgo, used := current, 0
	growsAt = now + ratePeriod
	for _, m := range h.Moves {
		change := m.To - m.From
		minuteAgo -= change
		if change*direction > 0 {
			used += change * direction
			growsAt = min(growsAt, m.At+ratePeriod)
		}
	}
	allowance = rate.allowance(max(0, minuteAgo))
	return max(0, allowance-used), allowance, growsAt
}
