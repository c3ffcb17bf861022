package ecs

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

func TestCPUForDisplayIsFetchedRarely(t *testing.T) {
	const late = 2 * time.Minute
	fetched := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	reading := awsconn.Reading{At: fetched, Series: [][]awsconn.Point{{{Start: fetched.Add(-late), Value: 11}}}}
	for _, c := range []struct {
		need             cpumean.Need
		age              time.Duration
		known, wantsNext bool
	}{
		{cpumean.ForDisplay, 9 * time.Minute, true, false},
		{cpumean.ForDisplay, 10 * time.Minute, true, true},
		{cpumean.ForDisplay, 12 * time.Minute, false, true},
		{cpumean.ForDiagnosis, 9 * time.Minute, true, true},
		{cpumean.ForRule, time.Minute, true, true},
		{cpumean.ForRule, 9 * time.Minute, false, true},
	} {
		percent, lag, wantsNext := cpuFor(c.need, reading, fetched.Add(c.age))
		if (percent != nil) != c.known || c.known && lag != (late+c.age).Seconds() || wantsNext != c.wantsNext {
			t.Errorf("%+v: got %v with a lag of %vs, and %t", c, percent, lag, wantsNext)
		}
	}
	if percent, _, wantsNext := cpuFor(cpumean.ForDisplay, awsconn.Reading{At: fetched}, fetched); percent != nil || !wantsNext {
		t.Errorf("with no figure, got %v and %t", percent, wantsNext)
	}
}
