package command

import (
	"io"
	"os"
	"sync"
	"time"
)

const (
	maxOutputBytes = 64 << 10
	// pipeGrace is how long output may take to end after its program has. A child may hold the pipe open for ever.
	pipeGrace = 400 * time.Millisecond
)

// An output is a pipe that is drained until its last writer closes it, and of which only the end is kept.
// The pipes of os/exec close when the program ends, which would kill a worker that it had left running.
type output struct {
	reader, writer *os.File
	ended          chan struct{}
	// overflow, if set, is called whenever text is dropped.
	overflow func()

	mu   sync.Mutex
	tail []byte
}

func newOutput(overflow func()) (*output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{reader: reader, writer: writer, ended: make(chan struct{}), overflow: overflow}
	go func() {
		_, _ = io.Copy(o, reader)
		_ = reader.Close()
		close(o.ended)
	}()
	return o, nil
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, p...)
	if extra := len(o.tail) - maxOutputBytes; extra > 0 {
		if o.tail = o.tail[extra:]; o.overflow != nil {
			o.overflow()
		}
	}
	return len(p), nil
}

// text is called once the program has ended.
func (o *output) text() string {
	_ = o.writer.Close()
	select {
	case <-o.ended:
	case <-time.After(pipeGrace):
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.tail)
}

// abandon stops draining the pipe.
func (o *output) abandon() {
	_ = o.writer.Close()
	_ = o.reader.Close()
}
