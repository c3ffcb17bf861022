package fair

import (
	"slices"
	"sort"
	"sync"
	"time"
)

const (
	// The quick lane has a queue for each Kind. The slow lane has one for calls that were answered slowly, and one for those that were not answered.
	slowQueue  = int(Optional) + 1
	retryQueue = slowQueue + 1

	halfLane = LaneConns / 2
	// maxReserved leaves the slow lane one connection beside its kept retries.
	maxReserved = halfLane - 1
	// A timer that is later than stallGrace shows that this process was held up, so answers may be waiting unread.
	stallGrace = 10 * time.Millisecond
)

func inSlowLane(queue int) bool { return queue >= slowQueue }

// A Gate admits the calls to one server. The zero value is ready, and safe for concurrent use.
// It has no goroutine, and a timer only while calls are waiting.
type Gate struct {
	mu sync.Mutex
	history
	waiting [retryQueue + 1][]*try
	running []*try

	timer  *time.Timer
	wakeAt time.Time
	// No connection is taken back before graceUntil.
	graceUntil time.Time
	tookBackAt time.Time
}

// enter queues t, and reports whether it was admitted at once.
func (g *Gate) enter(t *try, key string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	t.record = g.lookUp(key, now)
	t.queue, t.rank = g.place(t.record, t.kind)
	queue := g.waiting[t.queue]
	if len(queue) == 0 && g.hasRoom(t.queue) {
		g.admit(t, now)
		return true
	}
	t.admitted, t.giveUpAt = make(chan struct{}), t.budget.lastStart(g.expected(t))
	behind := sort.Search(len(queue), func(i int) bool { return queue[i].rank.After(t.rank) })
	g.waiting[t.queue] = slices.Insert(queue, behind, t)
	g.dispatch()
	return false
}

// reserve takes a connection out of the slow lane until release is called.
func (g *Gate) reserve() (release func(), ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.count(func(t *try) bool { return t.reserved }) >= maxReserved {
		return nil, false
	}
	// It never begins, so it is never overdue.
	place := &try{queue: slowQueue, record: new(record), reserved: true}
	g.running = append(g.running, place)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.running = slices.DeleteFunc(g.running, func(t *try) bool { return t == place })
		g.dispatch()
	}, true
}

// withdraw takes t out of its queue, unless it has been admitted meanwhile.
func (g *Gate) withdraw(t *try) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.waiting[t.queue], t)
	if i >= 0 {
		g.waiting[t.queue] = slices.Delete(g.waiting[t.queue], i, i+1)
	}
	return i >= 0
}

func (g *Gate) leave(t *try, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running = slices.DeleteFunc(g.running, func(other *try) bool { return other == t })
	g.note(t, err, time.Now())
	g.dispatch()
}

func (g *Gate) count(matches func(*try) bool) (n int) {
	for _, t := range g.running {
		if matches(t) {
			n++
		}
	}
	return n
}

// rivals picks out the running calls of which one must go to make room in a queue.
func (g *Gate) rivals(queue int) (isRival func(*try) bool, full bool) {
	sameQueue := func(t *try) bool { return t.queue == queue }
	sameLane := func(t *try) bool { return inSlowLane(t.queue) == inSlowLane(queue) }
	if queue != int(Read) && !inSlowLane(queue) && g.count(sameQueue) >= halfLane {
		return sameQueue, true
	}
	if queue == slowQueue && len(g.running) >= MaxConns && g.count(sameLane) < LaneConns {
		return func(*try) bool { return true }, true
	}
	// The quick lane widens while calls hang, to get through them sooner.
	widened := !inSlowLane(queue) && !g.canKeep()
	return sameLane, len(g.running) >= MaxConns || !widened && g.count(sameLane) >= LaneConns
}

func (g *Gate) hasRoom(queue int) bool {
	_, full := g.rivals(queue)
	return !full
}

func (g *Gate) admit(t *try, now time.Time) {
	t.began = now
	g.running = append(g.running, t)
	t.kept = t.queue == retryQueue && g.canKeep()
}

func (g *Gate) canKeep() bool { return g.count(func(t *try) bool { return t.kept }) < halfLane }

// dispatch admits every waiting call that there is room for, and makes room where a running one is overdue.
// Retries have first claim on half of the slow lane, and otherwise come last.
func (g *Gate) dispatch() {
	g.serve(retryQueue, g.canKeep)
	for _, queue := range [...]int{slowQueue, int(Write), int(Read), int(Optional), retryQueue} {
		g.serve(queue, func() bool { return true })
	}
}

func (g *Gate) serve(queue int, while func() bool) {
	if len(g.waiting[queue]) == 0 {
		return
	}
	now := time.Now()
	// promised counts the calls passed over because a connection that is being taken back will be theirs.
	for i, promised := 0, 0; i < len(g.waiting[queue]) && while(); {
		t := g.waiting[queue][i]
		if !t.budget.deadline.IsZero() && now.After(t.budget.lastStart(g.expected(t))) {
			i++
			continue
		}
		isRival, full := g.rivals(queue)
		switch {
		case !full:
			g.waiting[queue] = slices.Delete(g.waiting[queue], i, i+1)
			g.admit(t, now)
			close(t.admitted)
		case g.count(func(other *try) bool { return other.takenBack && isRival(other) }) > promised:
			i, promised = i+1, promised+1
		case !g.displace(t, isRival, now):
			return
		}
	}
}

// displace moves or cuts off the rival that is most overdue. If none is yet, it has dispatch run again when one will be.
func (g *Gate) displace(waiting *try, isRival func(*try) bool, now time.Time) bool {
	var (
		first *try
		due   time.Time
	)
	for _, t := range g.running {
		if at := g.overdueAt(t, waiting); isRival(t) && !t.kept && !t.takenBack && !t.began.IsZero() && (first == nil || at.Before(due)) {
			first, due = t, at
		}
	}
	switch {
	case first == nil:
		return false
	case now.Before(due):
		g.wake(due, now)
		return false
	case !inSlowLane(first.queue) && g.canKeep() && g.hasRoom(retryQueue):
		first.queue, first.kept = retryQueue, true
	case g.stalled(now):
		g.wake(g.graceUntil, now)
		return false
	default:
		first.takenBack, g.tookBackAt = true, now
		first.cancel(ErrTakenBack)
	}
	return true
}

// stalled reports whether this process has just been held up. One grace never leads straight to another.
func (g *Gate) stalled(now time.Time) bool {
	if !g.wakeAt.IsZero() && g.wakeAt != g.graceUntil && now.Sub(g.wakeAt) > stallGrace {
		g.graceUntil, g.wakeAt = now.Add(stallGrace), time.Time{}
	}
	return now.Before(g.graceUntil)
}

func (g *Gate) wake(at, now time.Time) {
	if g.wakeAt.After(now) && !g.wakeAt.After(at) {
		return
	}
	if g.wakeAt = at; g.timer != nil {
		g.timer.Reset(at.Sub(now))
		return
	}
	g.timer = time.AfterFunc(at.Sub(now), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.dispatch()
		if !g.wakeAt.After(time.Now()) && !g.graceUntil.After(time.Now()) {
			g.wakeAt = time.Time{}
		}
	})
}
