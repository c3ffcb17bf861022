package compose

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writesAtOnce bounds creations and removals. The Engine goes no faster with more.
	writesAtOnce = 8
	writeTimeout = 30 * time.Second
)

// errOutOfTime ends a task whose next write was due after its caller's context had ended.
var errOutOfTime = errors.New("out of time")

// A task is a series of writes to one container. A write that has begun may
// outlast the call that began it, because cancelling it could leave it half done.
type task struct {
	name    string
	timeout time.Duration
	run     func(ctx context.Context, self *task) error

	stage atomic.Int32
	done  atomic.Bool
	err   error // set before done
}

func newTask(name string, first phase, run func(context.Context, *task) error) *task {
	t := &task{name: name, timeout: writeTimeout, run: run}
	t.enter(first)
	return t
}

func (t *task) enter(p phase) { t.stage.Store(int32(p)) }
func (t *task) phase() phase  { return phase(t.stage.Load()) }

// work is what a target has under way. Only the goroutine that uses the target calls its methods.
type work struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	tasks   map[string]*task // by container name
	// failure is from a task that ended after its caller had returned.
	failure error
}

func newWork() *work {
	ctx, cancel := context.WithCancel(context.Background())
	return &work{ctx: ctx, cancel: cancel, tasks: map[string]*task{}}
}

// launch runs a task and sends it to ended, which must have room, afterwards.
func (w *work) launch(t *task, ended chan<- *task) {
	w.tasks[t.name] = t
	w.running.Go(func() {
		ctx, cancel := context.WithTimeout(w.ctx, t.timeout)
		defer cancel()
		t.err = t.run(ctx, t)
		t.done.Store(true)
		ended <- t
	})
}

// collect forgets a task that has ended and returns its failure, if it had one.
func (w *work) collect(t *task) error {
	delete(w.tasks, t.name)
	if errors.Is(t.err, errOutOfTime) {
		return nil
	}
	return t.err
}

// runBatch runs tasks a few at a time until one fails or ctx ends, and returns
// those it launched. It launches none in the last quarter of its time, which is
// for those under way to finish in.
func (w *work) runBatch(ctx context.Context, tasks []*task) (launched []*task, err error) {
	launching, cancel := withTimeShare(ctx, 0.75)
	defer cancel()
	ended := make(chan *task, len(tasks))
	next, active := 0, 0
	for {
		for ; next < len(tasks) && active < writesAtOnce && err == nil && launching.Err() == nil; next, active = next+1, active+1 {
			w.launch(tasks[next], ended)
		}
		if active == 0 {
			return tasks[:next], err
		}
		select {
		case t := <-ended:
			active--
			err = cmp.Or(err, w.collect(t))
		case <-ctx.Done():
			return tasks[:next], err
		}
	}
}

// reap collects the tasks that have ended since their callers returned.
func (w *work) reap() {
	for _, t := range w.tasks {
		if !t.done.Load() {
			continue
		}
		// A failed removal must not hold up scaling. The next sweep tries it again.
		if err := w.collect(t); err != nil && t.phase() != phaseRemoving {
			w.failure = err
		}
	}
}

func (w *work) takeFailure() (err error) {
	err, w.failure = w.failure, nil
	return err
}

func (w *work) count(p phase) (n int) {
	for _, t := range w.tasks {
		if t.phase() == p {
			n++
		}
	}
	return n
}

func (w *work) close() {
	w.cancel()
	w.running.Wait()
}

// withTimeShare returns a context that ends after that share of the time ctx has left.
func withTimeShare(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(share*float64(time.Until(deadline))))
}
