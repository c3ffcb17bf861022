package redis

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

func TestTimeInJSON(t *testing.T) {
	moment := time.Date(2026, 1, 5, 9, 0, 0, 500e6, time.UTC)
	for _, value := range []string{
		"1767603600.5", "1767603600500", "1767603600500000", "1767603600500000000", `"1767603600500"`,
		`"2026-01-05T09:00:00.5Z"`, `"2026-01-05T10:00:00.500000+01:00"`,
	} {
		if got := timeInJSON(`{"at":`+value+`}`, "at"); got.Sub(moment).Abs() > time.Millisecond {
			t.Errorf("%s: got %s", value, got)
		}
	}
	for _, value := range []string{"0", "-1767603600", "42", "1e300", `"NaN"`, `"Inf"`, "null", `"2026-01-05 09:00"`, "{}", "{"} {
		if got := timeInJSON(`{"at":`+value+`}`, "at"); !got.IsZero() {
			t.Errorf("%s: got %s, want none", value, got)
		}
	}
}

func TestReplyCost(t *testing.T) {
	lookalike := "$9999999999\r\n"
	for reply, tooLarge := range map[string]bool{
		":9999999999\r\n":     false,
		"-ERR 9999999999\r\n": false,
		"*-1\r\n$-1\r\n":      false,
		fmt.Sprintf("$%d\r\n%s\r\n+OK\r\n", len(lookalike), lookalike): false,

		lookalike:                         true,
		"$0\r\n\r\n" + lookalike:          true,
		"*2\r\n:1\r\n*9999999\r\n":        true,
		"$99999999999999999999999999\r\n": true,
		"+" + hugeText:                    true,
		strings.Repeat("*1000\r\n", 1000): true,
	} {
		var whole, bytewise limitedConn
		var sum int64
		for i := range len(reply) {
			sum += bytewise.cost([]byte{reply[i]})
		}
		if cost := whole.cost([]byte(reply)); cost != sum || (cost > maxReplyBytes) != tooLarge {
			t.Errorf("%.40q costs %d whole and %d a byte at a time, want too large: %t", reply, cost, sum, tooLarge)
		}
	}
}

func TestPeekRestsAfterAnOversizedReply(t *testing.T) {
	var messages peek
	succeed := func() error { return nil }
	if done, err := messages.try(past, func() error { return connect.ErrReplyTooLarge }); done || err != nil {
		t.Errorf("oversized: got %t, %v", done, err)
	}
	if done, _ := messages.try(past.Add(peekRest-time.Second), succeed); done {
		t.Error("it did not rest")
	}
	later := past.Add(peekRest)
	if done, _ := messages.try(later, succeed); !done {
		t.Error("it did not try again")
	}
	if _, err := messages.try(later, func() error { return errors.ErrUnsupported }); err == nil {
		t.Error("another failure was swallowed")
	}
}
