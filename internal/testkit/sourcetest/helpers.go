package sourcetest

import (
	"errors"
	"slices"
	"testing"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// Open opens a source that is closed when the test ends: Open(t, new(Connector).Open, cfg).
func Open[Config any](t testing.TB, open func(Config) (scaler.Source, error), cfg Config) scaler.Source {
	t.Helper()
	source, err := open(cfg)
	if err != nil {
		t.Fatalf("open the source: %v", err)
	}
	t.Cleanup(func() { _ = source.Close() })
	return source
}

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
