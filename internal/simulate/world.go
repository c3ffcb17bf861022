package simulate

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A world is a first-in, first-out queue and its workers. Its times are seconds from the start.
type world struct {
	model WorkerModel
	fleet fleet
	now   float64

	// next is the message to arrive next. oldest is the first that no worker has ever fetched, while there is one.
	next, oldest cursor
	// returned has the arrival times of the messages that stopped workers gave back, oldest first. They head the queue.
	returned                    []float64
	arrived, started, completed int64
	// prefetched counts the messages in the workers' buffers.
	prefetched int64
	waits      waits

	// inFlight holds only the messages that are running.
	inFlight jobs
	// progress is a clock that slows as the messages in flight do, so that none need be rescheduled.
	progress          float64
	lengths, startups *rand.Rand
	// Derived from model.
	service, startup logNormal
	messageCPU       float64

	// workerSeconds is what is paid for. CPU is cpuUsed over runningSeconds.
	workerSeconds, runningSeconds, cpuUsed float64
}

// A logNormal is a distribution of times, in seconds.
type logNormal struct{ mean, logSpread float64 }

func newLogNormal(mean time.Duration, spread float64) logNormal {
	return logNormal{mean.Seconds(), math.Sqrt(math.Log1p(spread * spread))}
}

func (d logNormal) draw(random *rand.Rand) float64 {
	return d.mean * math.Exp(d.logSpread*(random.NormFloat64()-d.logSpread/2))
}

func newWorld(s Scenario, workers int) *world {
	w := &world{
		next: newCursor(s.Load, s.Seed), waits: newWaits(s.LateAfter),
		lengths: rand.New(rand.NewPCG(s.Seed, 2)), startups: rand.New(rand.NewPCG(s.Seed, 3)),
	}
	for range workers {
		w.fleet.ready = append(w.fleet.ready, &worker{readyAt: math.Inf(-1)})
	}
	w.setModel(s.WorkerModel)
	return w
}

func (w *world) setModel(p WorkerModel) {
	w.model, w.messageCPU = p, p.messageCPU()
	w.service, w.startup = newLogNormal(p.Service, p.Spread), newLogNormal(p.Startup, p.StartupSpread)
	w.fleet.setRoom(min(p.Concurrency, maxInFlight+1) + p.Prefetch)
	for _, worker := range w.fleet.ready {
		w.startPrefetched(worker)
	}
}

func (w *world) resize(workers int) {
	for f := &w.fleet; f.desired() < workers; f.starts++ {
		added := &worker{readyAt: w.now + w.startup.draw(w.startups), calledReadyAt: math.Inf(1)}
		if w.model.ReadyAfter > 0 {
			added.calledReadyAt = w.now + w.model.ReadyAfter.Seconds()
		}
		f.starting = append(f.starting, added)
	}
	if unstarted := w.fleet.shrink(workers); len(unstarted) > 0 {
		w.prefetched -= int64(len(unstarted))
		w.returned = append(w.returned, unstarted...)
		slices.Sort(w.returned)
	}
}

// expect adds to the end of the load.
func (w *world) expect(span Span) {
	if w.neverFetched() > 0 {
		w.oldest.spans = append(w.oldest.spans, span)
	}
	if w.next.spans = append(w.next.spans, span); math.IsInf(w.next.at, 1) {
		w.next.advance()
	}
}

// waiting counts the messages that have not started, and queued those of them that no worker holds.
func (w *world) waiting() int64      { return w.arrived - w.started }
func (w *world) queued() int64       { return w.waiting() - w.prefetched }
func (w *world) neverFetched() int64 { return w.queued() - int64(len(w.returned)) }

// queueAge is the age of the message at the head of the queue, which is all that a broker sees.
func (w *world) queueAge() float64 {
	switch {
	case len(w.returned) > 0:
		return w.now - w.returned[0]
	case w.queued() > 0:
		return w.now - w.oldest.at
	}
	return 0
}

// oldestAge is the longest wait so far of any message, queued or prefetched.
func (w *world) oldestAge() float64 {
	age := w.queueAge()
	if w.prefetched == 0 {
		return age
	}
	for _, worker := range w.fleet.ready {
		if len(worker.buffer) > 0 {
			age = max(age, w.now-slices.Min(worker.buffer))
		}
	}
	return age
}

// held counts what a broker calls in flight.
func (w *world) held() int64 { return int64(len(w.inFlight)) + w.prefetched }

func (w *world) overfull() bool { return w.held() > maxInFlight }

// runUntil plays everything up to and including a time, unless the world becomes overfull.
func (w *world) runUntil(until float64) {
	for {
		w.fleet.admit(w.now)
		w.deliverQueued()
		stop := min(until, w.fleet.nextReady())
		for w.step(stop) {
		}
		if w.overfull() || (stop == until && w.fleet.nextReady() > until) {
			return
		}
	}
}

// step plays the next arrival or completion or, if there is none by then, moves to until.
func (w *world) step(until float64) (played bool) {
	speed, finishAt := w.speed(), math.Inf(1)
	if len(w.inFlight) > 0 && speed > 0 {
		finishAt = w.now + max(0, w.inFlight[0].finish-w.progress)/speed
	}
	w.elapse(min(finishAt, w.next.at, until), speed)
	switch {
	case finishAt <= w.now:
		w.completed++
		worker := w.inFlight.pop().worker
		w.fleet.release(worker)
		w.startPrefetched(worker)
		w.deliverQueued()
	case w.next.at <= w.now:
		w.arrive()
	default:
		return false
	}
	return !w.overfull()
}

// speed is the share of full speed at which messages run, given the dependency and the workers' CPU.
func (w *world) speed() float64 {
	if w.model.Stalled {
		return 0
	}
	running := float64(len(w.inFlight))
	room := float64(w.fleet.running()) * (100 - w.model.IdleCPU) / w.messageCPU
	if w.model.DependencyLimit > 0 {
		room = min(room, float64(w.model.DependencyLimit))
	}
	if running <= room {
		return 1
	}
	return room / running
}

func (w *world) elapse(to, speed float64) {
	seconds, running := to-w.now, float64(w.fleet.running())
	w.now = to
	w.progress += seconds * speed
	w.workerSeconds += seconds * (running + float64(len(w.fleet.starting)))
	w.runningSeconds += seconds * running
	w.cpuUsed += seconds * w.cpu(speed)
}

// cpu is the sum of the workers' percentages.
func (w *world) cpu(speed float64) float64 {
	return float64(w.fleet.running())*w.model.IdleCPU + float64(len(w.inFlight))*speed*w.messageCPU
}

func (w *world) arrive() {
	switch {
	case w.neverFetched() > 0:
	case w.fleet.hasRoom():
		w.deliver(w.now)
	default:
		w.oldest = w.next
	}
	w.arrived++
	w.next.advance()
}

func (w *world) deliverQueued() {
	for w.queued() > 0 && w.fleet.hasRoom() && !w.overfull() {
		if len(w.returned) > 0 {
			w.deliver(w.returned[0])
			w.returned = w.returned[1:]
		} else {
			w.deliver(w.oldest.at)
			w.oldest.advance()
		}
	}
}

// deliver gives a message to the next worker with room, even if its slots are full and another's are not.
func (w *world) deliver(arrivedAt float64) {
	worker := w.fleet.handOut()
	if worker.running() <= w.model.Concurrency {
		w.start(worker, arrivedAt)
		return
	}
	worker.buffer = append(worker.buffer, arrivedAt)
	w.prefetched++
}

func (w *world) startPrefetched(worker *worker) {
	for len(worker.buffer) > 0 && worker.running() < w.model.Concurrency {
		w.start(worker, worker.buffer[0])
		worker.buffer = worker.buffer[1:]
		w.prefetched--
	}
}

func (w *world) start(worker *worker, arrivedAt float64) {
	w.started++
	w.waits.add(w.now - arrivedAt)
	w.inFlight.push(job{w.progress + w.service.draw(w.lengths), worker})
}

// countUnstarted records the wait so far of each message that still waits when the run ends.
func (w *world) countUnstarted() {
	fetched := slices.Clone(w.returned)
	for _, worker := range w.fleet.ready {
		fetched = append(fetched, worker.buffer...)
	}
	for _, arrivedAt := range fetched {
		w.waits.add(w.now - arrivedAt)
	}
	message := w.oldest
	for range w.neverFetched() {
		w.waits.add(w.now - message.at)
		message.advance()
	}
}
