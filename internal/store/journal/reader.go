package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/setting/utf8text"
	"github.com/qscaled/qscaled/scaler"
)

const (
	maxLineBytes = 1 << 20
	// maxSkippedMiB is how far to look for the end of a line that is too long.
	maxSkippedMiB = 64
	// lastYear leaves room for the longest window to end in a year that RFC 3339 can write.
	lastYear = 9000
)

// A Reader reads observations, one a line. It ignores the decisions in a journal.
type Reader struct {
	lines *bufio.Reader
	line  int
}

// A LineError is a line that is not an observation. Reading can continue after it.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// ErrCutShort is the error for an incomplete line, such as a crash or a full disk leaves behind.
var ErrCutShort = errors.New("the line is cut short")

var errTimeFormat = errors.New(`a time must be RFC 3339, such as "2026-01-05T09:00:00Z"`)

// NewReader never reads past the line it is asked for, so it can be driven through a pipe.
func NewReader(from io.Reader) *Reader {
	return &Reader{lines: bufio.NewReaderSize(utf8text.NewReader(from), maxLineBytes)}
}

// Line is the number of the line last read.
func (r *Reader) Line() int { return r.line }

// Next returns the next observation, a *LineError, or another error, such as io.EOF, that ends the reading.
func (r *Reader) Next() (scaler.Observation, error) {
	for {
		text, err := r.lines.ReadSlice('\n')
		r.line++
		if errors.Is(err, bufio.ErrBufferFull) {
			return scaler.Observation{}, r.skipLongLine()
		}
		if text = bytes.Trim(text, " \t\r\n\x00"); len(text) > 0 {
			seen, err := parse(text)
			if err != nil {
				return scaler.Observation{}, &LineError{r.line, err}
			}
			return seen, nil
		}
		if err != nil {
			return scaler.Observation{}, err
		}
	}
}

func (r *Reader) skipLongLine() error {
	for range maxSkippedMiB {
		switch _, err := r.lines.ReadSlice('\n'); {
		case err == nil || errors.Is(err, io.EOF):
			return &LineError{r.line, errors.New("the line is over 1 MiB")}
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	return fmt.Errorf("line %d has not ended after %d MiB, so the rest was not read: write one observation a line", r.line, maxSkippedMiB)
}

// strictObservation uses pointers for the required counts, so that a missing one is not read as zero.
type strictObservation struct {
	scaler.Observation
	Queue *struct {
		scaler.Queue
		Ready *int64 `json:"ready"`
	} `json:"queue"`
	Workers *struct {
		scaler.Workers
		Desired *int `json:"desired"`
		Ready   *int `json:"ready"`
	} `json:"workers"`
}

func parse(text []byte) (scaler.Observation, error) {
	var strict strictObservation
	if err := json.Unmarshal(text, &strict); err != nil {
		return scaler.Observation{}, explain(err, text)
	}
	seen := strict.Observation
	if seen.Time.IsZero() {
		return seen, errors.New(`"time" is required, such as "2026-01-05T09:00:00Z"`)
	}
	if year := seen.Time.Year(); year < 1 || year > lastYear {
		return seen, fmt.Errorf(`"time" is in the year %d, and must be from 1 to %d`, year, lastYear)
	}
	// A zone such as +24:00 is read, but cannot be written again in the decision.
	if _, err := seen.Time.MarshalText(); err != nil {
		return seen, errTimeFormat
	}
	if o := seen.Override; o != nil {
		if _, err := o.Until.MarshalText(); err != nil {
			return seen, errTimeFormat
		}
	}
	if q := strict.Queue; q != nil {
		if q.Ready == nil || *q.Ready < 0 {
			return seen, errors.New(`"queue" needs "ready", a count of 0 or more; for a failed poll write "queue_error"`)
		}
		seen.Queue = &q.Queue
		seen.Queue.Ready = *q.Ready
	}
	if w := strict.Workers; w != nil {
		if w.Desired == nil || w.Ready == nil || *w.Desired < 0 || *w.Ready < 0 {
			return seen, errors.New(`"workers" needs "desired" and "ready", counts of 0 or more; for a failed read write "workers_error"`)
		}
		seen.Workers = &w.Workers
		seen.Workers.Desired, seen.Workers.Ready = *w.Desired, *w.Ready
	}
	return seen, nil
}

func explain(err error, text []byte) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("%q cannot be %s", goNames.Replace(mismatch.Field), mismatch.Value)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return errTimeFormat
	}
	if errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
		return ErrCutShort
	}
	return fmt.Errorf("not one JSON object: %w", err)
}

// goNames removes the embedded structs' names from a field's path.
var goNames = strings.NewReplacer("Observation.", "", "Queue.", "", "Workers.", "")
