package figure

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A block is a version byte and then one row for each Figure. A row is a bit mask of the columns that differ
// from the row before, and a varint of the difference for each. A reader passes over columns that it does not
// know, so a new column needs no new version: it goes at the end, with 0 for unknown.
const blockVersion = 1

// ErrUnreadable means that a block is damaged, or has a later version.
var ErrUnreadable = errors.New("unreadable figures")

// The columns that change most come first, which keeps the mask short.
const (
	colAge = iota
	colBacklog
	colInFlight
	colArrivals
	colCPU
	colWorkerSeconds
	colWorkers
	colReadyWorkers
	colService
	colOverTarget
	colRule
	colLimit
	colConstraint
	colAtMax
	colIdleAtMin
	colStartup
	colConcurrency
	colCovered
	colCounted
	colArrivalSeconds
	colSkipped // seconds since the end of the row before
	colLength
	colFlags
	colMin
	colMax
	colTargetAge
	colArrived
	colExpected
	colForecastWorkers
	colSetCount
	colTrusted
	columns
)

const (
	flagAgeEstimated = 1 << iota
	flagDryRun
)

// Numbers are stored as whole multiples of one part in so many.
const whole, tenths, hundredths, thousandths = 1, 10, 100, 1000

// A name is stored as its place in one of these lists, so add only at the end.
var (
	rules       = []scaler.Rule{"", "age", "backlog", "busy", "cpu", "forecast"}
	limits      = []scaler.Limit{"", "cap", "blind", "window", "rate", "hold", "fallback", "min", "max", "pause", "pin", "budget"}
	constraints = []scaler.Constraint{"", "none", "unknown", "concurrency", "cpu", "max", "dependency", "stalled", "budget", "override"}
)

type row [columns]int64

type number struct {
	column int
	value  *float64
	parts  float64
}

func (f *Figure) numbers() [21]number {
	return [...]number{
		{colAge, &f.AgeSeconds, hundredths},
		{colBacklog, &f.Backlog, whole},
		{colInFlight, &f.InFlight, whole},
		{colArrivals, &f.Arrivals, hundredths},
		{colCPU, &f.CPUPercent, tenths},
		{colWorkerSeconds, &f.WorkerSeconds, hundredths},
		{colWorkers, &f.Workers, whole},
		{colReadyWorkers, &f.ReadyWorkers, whole},
		{colService, &f.ServiceSeconds, thousandths},
		{colOverTarget, &f.OverTargetSeconds, hundredths},
		{colAtMax, &f.AtMaxSeconds, hundredths},
		{colIdleAtMin, &f.IdleAtMinSeconds, hundredths},
		{colStartup, &f.StartupSeconds, tenths},
		{colConcurrency, &f.Concurrency, tenths},
		{colCovered, &f.CoveredSeconds, hundredths},
		{colCounted, &f.CountedSeconds, hundredths},
		{colArrivalSeconds, &f.ArrivalSeconds, hundredths},
		{colMin, &f.Min, whole},
		{colMax, &f.Max, whole},
		{colTargetAge, &f.TargetAgeSeconds, thousandths},
		{colForecastWorkers, &f.ForecastWorkers, whole},
	}
}

// signedSums are never unknown, so a block from before they were added reads as zero.
func (f *Figure) signedSums() [4]number {
	return [...]number{
		{colArrived, &f.Forecast.Arrived, hundredths},
		{colExpected, &f.Forecast.Expected, hundredths},
		{colSetCount, &f.Forecast.SetCountSeconds, hundredths},
		{colTrusted, &f.Forecast.TrustedSeconds, hundredths},
	}
}

// Encode returns figures as one block. Their starts and lengths must be whole seconds.
func Encode(figures []Figure) []byte {
	block := []byte{blockVersion}
	var before row
	var end int64
	for i := range figures {
		now := figures[i].row(end)
		end = figures[i].End().Unix()
		var mask uint64
		for column := range now {
			if now[column] != before[column] {
				mask |= 1 << column
			}
		}
		block = binary.AppendUvarint(block, mask)
		for ; mask != 0; mask &= mask - 1 {
			column := bits.TrailingZeros64(mask)
			block = binary.AppendVarint(block, now[column]-before[column])
		}
		before = now
	}
	return block
}

func (f *Figure) row(lastEnd int64) (r row) {
	const largest = 1 << 53
	for _, n := range f.numbers() {
		if *n.value >= 0 {
			r[n.column] = 1 + int64(min(math.Round(*n.value*n.parts), largest))
		}
	}
	for _, n := range f.signedSums() {
		r[n.column] = int64(max(-largest, min(math.Round(*n.value*n.parts), largest)))
	}
	r[colSkipped], r[colLength] = f.Start.Unix()-lastEnd, int64(f.Length/time.Second)
	r[colRule], r[colLimit], r[colConstraint] = code(rules, f.Rule), code(limits, f.Limit), code(constraints, f.Constraint)
	if f.AgeEstimated {
		r[colFlags] |= flagAgeEstimated
	}
	if f.DryRun {
		r[colFlags] |= flagDryRun
	}
	return r
}

// Decode calls each for every Figure in a block. The Figure is only good until each returns.
func Decode(block []byte, each func(*Figure)) error {
	if len(block) == 0 || block[0] != blockVersion {
		return ErrUnreadable
	}
	var r row
	var f Figure
	var end int64
	numbers, signedSums := f.numbers(), f.signedSums()
	for block = block[1:]; len(block) > 0; {
		mask, size := binary.Uvarint(block)
		if size <= 0 {
			return ErrUnreadable
		}
		for block = block[size:]; mask != 0; mask &= mask - 1 {
			difference, size := binary.Varint(block)
			if size <= 0 {
				return ErrUnreadable
			}
			if column := bits.TrailingZeros64(mask); column < columns {
				r[column] += difference
			}
			block = block[size:]
		}
		for _, n := range &numbers {
			if *n.value = float64(r[n.column]-1) / n.parts; r[n.column] == 0 {
				*n.value = math.NaN()
			}
		}
		for _, n := range &signedSums {
			*n.value = float64(r[n.column]) / n.parts
		}
		f.Start, f.Length = time.Unix(end+r[colSkipped], 0).UTC(), time.Duration(r[colLength])*time.Second
		end += r[colSkipped] + r[colLength]
		f.Rule, f.Limit, f.Constraint = name(rules, r[colRule]), name(limits, r[colLimit]), name(constraints, r[colConstraint])
		f.AgeEstimated, f.DryRun = r[colFlags]&flagAgeEstimated != 0, r[colFlags]&flagDryRun != 0
		each(&f)
	}
	return nil
}

func code[T ~string](names []T, name T) int64 { return int64(max(0, slices.Index(names, name))) }

func name[T ~string](names []T, code int64) T {
	if code < 0 || code >= int64(len(names)) {
		return ""
	}
	return names[code]
}
