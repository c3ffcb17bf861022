// Package journal writes and reads the record of observations and decisions, one JSON object a line.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/qscaled/qscaled/scaler"
)

const (
	// FileName is the newest file. Older ones add .1, .2 and .3.
	FileName = "journal.jsonl"
	files    = 4
	// maxPendingBytes limits the lines kept in memory while the disk is not responding.
	maxPendingBytes = 4 << 20
)

// A Writer gathers lines in memory, so that adding one never waits for the disk.
type Writer struct {
	path         string
	maxFileBytes int64

	mu      sync.Mutex
	pending *bytes.Buffer
	dropped int

	// spare is used only by Flush, so it needs no lock.
	spare *bytes.Buffer
}

type entry struct {
	*scaler.Observation
	Decision decisionSummary `json:"decision"`
}

// decisionSummary leaves out how the decision was calculated, because replay can recompute that.
type decisionSummary struct {
	Replicas *int         `json:"replicas,omitempty"`
	Rule     scaler.Rule  `json:"rule,omitempty"`
	Limit    scaler.Limit `json:"limit,omitempty"`
	Reason   string       `json:"reason"`
}

// NewWriter returns a journal in dir whose files together stay within maxBytes.
func NewWriter(dir string, maxBytes int64) *Writer {
	return &Writer{path: filepath.Join(dir, FileName), maxFileBytes: maxBytes / files, pending: new(bytes.Buffer), spare: new(bytes.Buffer)}
}

// Add queues one line. It is safe for concurrent use.
func (w *Writer) Add(seen *scaler.Observation, d *scaler.Decision) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending.Len() > maxPendingBytes || json.NewEncoder(w.pending).Encode(entry{seen, decisionSummary{d.Replicas, d.Rule, d.Limit, d.Reason}}) != nil {
		w.dropped++
	}
}

// HasPending reports whether Flush has anything to do.
func (w *Writer) HasPending() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pending.Len() > 0
}

// Discard drops the queued lines.
func (w *Writer) Discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.Reset()
}

// Flush writes the queued lines, and drops those it cannot. One goroutine at a time calls it.
func (w *Writer) Flush() error {
	w.spare.Reset()
	w.mu.Lock()
	w.pending, w.spare = w.spare, w.pending
	dropped := w.dropped
	w.dropped = 0
	w.mu.Unlock()

	for lines := w.spare.Bytes(); len(lines) > 0; {
		written, err := w.appendWhatFits(lines)
		if lines = lines[written:]; err == nil && len(lines) > 0 {
			err = w.rotate()
		}
		if err != nil {
			return fmt.Errorf("write the journal: %w", err)
		}
	}
	if dropped > 0 {
		return fmt.Errorf("write the journal: dropped %d lines that the disk was too slow for", dropped)
	}
	return nil
}

// appendWhatFits opens the file each time, so that one moved or deleted by hand is created again.
func (w *Writer) appendWhatFits(lines []byte) (written int, err error) {
	if err := os.MkdirAll(filepath.Dir(w.path), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(w.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := dropUnfinishedLine(file)
	if err != nil {
		return 0, err
	}
	room := min(max(0, w.maxFileBytes-size), int64(len(lines)))
	end := bytes.LastIndexByte(lines[:room], '\n') + 1
	if end == 0 && size == 0 {
		end = bytes.IndexByte(lines, '\n') + 1
	}
	return file.Write(lines[:end])
}

// dropUnfinishedLine removes an incomplete last line, left by a crash or a full disk, and returns the file's size.
func dropUnfinishedLine(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	var block [512]byte
	end := info.Size()
	for end > 0 {
		tail := block[:min(end, int64(len(block)))]
		if _, err := file.ReadAt(tail, end-int64(len(tail))); err != nil {
			return 0, err
		}
		newline := bytes.LastIndexByte(tail, '\n')
		if end -= int64(len(tail) - newline - 1); newline >= 0 {
			break
		}
	}
	if end == info.Size() {
		return end, nil
	}
	return end, file.Truncate(end)
}

func (w *Writer) rotate() error {
	for i := files - 1; i > 0; i-- {
		newer := w.path
		if i > 1 {
			newer = fmt.Sprintf("%s.%d", w.path, i-1)
		}
		if err := os.Rename(newer, fmt.Sprintf("%s.%d", w.path, i)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
