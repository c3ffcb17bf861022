// Package trace turns a CSV of arrivals, or a journal, into a scenario to simulate.
package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/utf8text"
	"github.com/qscaled/qscaled/internal/simulate"
)

// Bounds on what is read.
const (
	mostRows  = 5_000_000
	peekBytes = 64 << 10
)

// Options settle what a file leaves open. Errors name them by their flags.
type Options struct {
	// TimeColumn and CountColumn are names, or positions from 1. NoCount as the latter makes each row one message.
	TimeColumn, CountColumn string
	// TimeUnit is the unit of times that are plain numbers.
	TimeUnit  time.Duration
	DateOrder DateOrder
	// Decimal is the decimal mark, '.' or ','.
	Decimal rune
	// Values says what the numbers are, and Per is the unit of a rate.
	Values Values
	Per    time.Duration
	// Series is text that a row must hold to be read.
	Series string

	// Pools are the names to look for in a journal of several pools. Exactly one must be there.
	Pools []string
	// Service and Concurrency stand in where a journal has no totals.
	Service     time.Duration
	Concurrency int
	// ServiceIsAssumed lets a backlog that is seen to drain overrule Service.
	ServiceIsAssumed bool
}

// beganLayout writes a Trace's Began.
const beganLayout = "2006-01-02 15:04:05 MST"

// NoCount is the CountColumn of a file with one row for each message.
const NoCount = "none"

// A Trace is a scenario with only those fields set that its file showed.
type Trace struct {
	Scenario simulate.Scenario
	// Pool is the journal's pool that was read.
	Pool string
	// Began is the first time in the file, for people to read. It is empty if the times count from the start.
	Began string
	// Notes say how the file was read, and what was assumed.
	Notes []string
}

func (t *Trace) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// Read reads a journal or a CSV, whichever it is given, gzipped or not.
func Read(from io.Reader, options Options) (*Trace, error) {
	from, err := decompress(from)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(utf8text.NewReader(from), peekBytes)
	start, err := text.Peek(peekBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch start = bytes.TrimSpace(start); {
	case len(start) == 0:
		return nil, errors.New("is empty")
	// A journal cut with tail may begin part-way through a line.
	case start[0] == '{' || bytes.Contains(start, []byte("}\n{\"")):
		return readJournal(text, options)
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return nil, errors.New("is a workbook or a zip archive: save it as CSV")
	case bytes.IndexByte(start, 0) >= 0:
		return nil, errors.New("is not text, or is UTF-16 with no byte-order mark: give a CSV of arrivals or a journal, saved as UTF-8")
	}
	return readCSV(newRows(text, string(start)), options)
}

// decompress unpacks gzip, and returns other input unchanged.
func decompress(from io.Reader) (io.Reader, error) {
	raw := bufio.NewReader(from)
	if start, _ := raw.Peek(2); string(start) == "\x1f\x8b" {
		return gzip.NewReader(raw)
	}
	return raw, nil
}

// checkLength catches the stray time, such as 1970, that would make a run last for years.
func checkLength(first, last time.Time, firstLine, lastLine int) error {
	if length := last.Sub(first); length > simulate.LongestRun {
		return fmt.Errorf("lines %d and %d are over %s apart: correct the stray time, or cut the file shorter",
			firstLine, lastLine, prose.Duration(simulate.LongestRun))
	}
	return nil
}

// median returns the lower median, or zero for no values. It sorts them.
func median[T time.Duration | float64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
