package sourcetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// ageSlack allows for timestamps kept in whole seconds.
const ageSlack = time.Second

// Expect reads until the source says what the case wants, since some servers' counts lag.
// Like the other helpers here, it also serves a source's own tests.
func Expect(t testing.TB, source scaler.Source, want Case) {
	t.Helper()
	testserver.Eventually(t, func() error { return want.check(t, source) })
}

// ExpectError reads once and requires an error that holds every phrase.
func ExpectError(t testing.TB, source scaler.Source, phrases ...string) {
	t.Helper()
	queue, err := readWithin(t, source, patience)
	if err == nil {
		t.Fatalf("got %s, want an error with %q", describe(queue), phrases)
	}
	requirePhrases(t, "error", err.Error(), phrases)
}

// ExpectAdvice reads once and requires advice that holds every phrase or, given none, no advice.
func ExpectAdvice(t testing.TB, source scaler.Source, phrases ...string) {
	t.Helper()
	advisor, ok := source.(scaler.Advisor)
	if !ok {
		t.Fatal("the source is no scaler.Advisor")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, err := source.Read(ctx); err != nil {
		t.Fatal(err)
	}
	advice := strings.Join(advisor.Advise(ctx), "\n")
	if len(phrases) == 0 && advice != "" {
		t.Errorf("got advice %q, want none", advice)
	}
	requirePhrases(t, "advice", advice, phrases)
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

func requirePhrases(t testing.TB, what, text string, phrases []string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("got %s %q, want %q in it", what, text, phrase)
		}
	}
}

func (c Case) check(t testing.TB, source scaler.Source) error {
	began := time.Now()
	got, err := readWithin(t, source, patience)
	if err != nil {
		return err
	}
	want := c.Want
	if c.Oldest != (Span{}) {
		if got.OldestAgeSeconds == nil {
			return fmt.Errorf("got %s, want an age", describe(got))
		}
		least := max(0, (began.Sub(c.Oldest.To)-ageSlack).Seconds()-got.StatsLagSeconds)
		most := (time.Since(c.Oldest.From) + ageSlack).Seconds()
		if age := *got.OldestAgeSeconds; age <= 0 || age < least || age > most {
			return fmt.Errorf("got %s, want an age above 0 from %.1f to %.1f", describe(got), least, most)
		}
		want.OldestAgeSeconds = got.OldestAgeSeconds
	}
	want.StatsLagSeconds = got.StatsLagSeconds
	if describe(got) != describe(want) {
		return fmt.Errorf("got %s, want %s", describe(got), describe(want))
	}
	return nil
}

func describe(queue scaler.Queue) string {
	text, err := json.Marshal(queue)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
