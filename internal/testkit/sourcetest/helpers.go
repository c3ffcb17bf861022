package sourcetest

import (
	"errors"
	"slices"
	"testing"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// ExpectProblems requires Validate's result to be mistakes in exactly these keys, in any order.
func ExpectProblems(t testing.TB, err error, keys ...string) {
	t.Helper()
	problems, _ := errors.AsType[setting.Problems](err)
	var got []string
	for _, problem := range problems {
		got = append(got, problem.Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(keys))) || len(keys) == 0 && err != nil {
		t.Errorf("got mistakes in %q, want %q: %v", got, keys, err)
	}
}

// Benchmark measures one poll.
func Benchmark(b *testing.B, source scaler.Source) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := readWithin(b, source, patience); err != nil {
			b.Fatal(err)
		}
	}
}
