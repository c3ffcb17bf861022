package simulate

import (
	"math"
	"math/rand/v2"
)

// A world is a first-in, first-out queue and its workers. Its times are seconds from the start.
type world struct {
	model WorkerModel
	fleet fleet
	now   float64

	// next is the message to arrive next. oldest is the head of the queue, while any wait.
	next, oldest                cursor
	arrived, started, completed int64
	waits                       waits

	inFlight jobs
	// progress is a clock that slows as the messages in flight do, so that none need be rescheduled.
	progress float64
	lengths  *rand.Rand
	// Derived from model.
	logMean, logSpread, messageCPU float64

	// workerSeconds is what is paid for. CPU is cpuUsed over runningSeconds.
	workerSeconds, runningSeconds, cpuUsed float64
}

func newWorld(s Scenario, workers int) *world {
	w := &world{next: newCursor(s.Load, s.Seed), lengths: rand.New(rand.NewPCG(s.Seed, 2)), waits: newWaits(s.LateAfter)}
	w.setModel(s.WorkerModel)
	w.fleet.resize(workers, math.Inf(-1))
	w.fleet.admit(0)
	w.fleet.starts = 0
	return w
}

func (w *world) setModel(p WorkerModel) {
	w.model, w.messageCPU = p, p.messageCPU()
	w.logSpread = math.Sqrt(math.Log1p(p.Spread * p.Spread))
	w.logMean = math.Log(p.Service.Seconds()) - w.logSpread*w.logSpread/2
	w.fleet.setConcurrency(p.Concurrency)
}

func (w *world) resize(workers int) { w.fleet.resize(workers, w.now+w.model.Startup.Seconds()) }

// expect adds to the end of the load.
func (w *world) expect(span Span) {
	if w.waiting() > 0 {
		w.oldest.spans = append(w.oldest.spans, span)
	}
	if w.next.spans = append(w.next.spans, span); math.IsInf(w.next.at, 1) {
		w.next.advance()
	}
}

func (w *world) waiting() int64 { return w.arrived - w.started }

func (w *world) oldestAge() float64 {
	if w.waiting() == 0 {
		return 0
	}
	return w.now - w.oldest.at
}

func (w *world) overfull() bool { return len(w.inFlight) > maxInFlight }

// runUntil plays everything up to and including a time, unless the world becomes overfull.
func (w *world) runUntil(until float64) {
	for {
		w.fleet.admit(w.now)
		w.startWaiting()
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
		w.fleet.freeSlot(w.inFlight.pop().worker)
		w.startWaiting()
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
	held := float64(len(w.inFlight))
	room := float64(w.fleet.running()) * (100 - w.model.IdleCPU) / w.messageCPU
	if w.model.DependencyLimit > 0 {
		room = min(room, float64(w.model.DependencyLimit))
	}
	if held <= room {
		return 1
	}
	return room / held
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
	case w.waiting() > 0:
	case w.fleet.hasFreeSlot():
		w.start(0)
	default:
		w.oldest = w.next
	}
	w.arrived++
	w.next.advance()
}

func (w *world) startWaiting() {
	for w.waiting() > 0 && w.fleet.hasFreeSlot() && !w.overfull() {
		w.start(w.now - w.oldest.at)
		w.oldest.advance()
	}
}

func (w *world) start(waited float64) {
	w.started++
	w.waits.add(waited)
	length := math.Exp(w.logMean + w.logSpread*w.lengths.NormFloat64())
	w.inFlight.push(job{w.progress + length, w.fleet.takeSlot()})
}

// countUnstarted records the wait so far of each message still queued when the run ends.
func (w *world) countUnstarted() {
	message := w.oldest
	for range w.waiting() {
		w.waits.add(w.now - message.at)
		message.advance()
	}
}
