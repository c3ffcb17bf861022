package lease

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

func TestRecordKeepsEveryOverrideHoweverManyAlertsFire(t *testing.T) {
	for _, c := range []struct {
		pools  int
		alerts bool
	}{{10, true}, {1000, true}, {15_000, false}} {
		pools := Handovers{}
		for i := range c.pools {
			since := time.UnixMilli(1_800_000_000_000 + int64(i*i*7919%86_400_000)).UTC()
			message := rand.Text() + rand.Text() + rand.Text() + rand.Text()
			handover := state.Handover{Alerts: []api.Alert{{Name: api.AlertBlind, Since: since, Message: message}}}
			if i%10 == 0 {
				handover.Override = &scaler.Override{Pin: &i}
			}
			pools[fmt.Sprint("pool-", i)] = handover
		}
		text, err := record{Pools: pools}.encode()
		if err != nil || len(text) > MaxRecordBytes {
			t.Fatalf("%d pools: %d bytes, %v", c.pools, len(text), err)
		}
		read, err := decode(text)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range pools {
			got := read.Pools[name]
			if !cmp.Equal(got.Override, want.Override) || (len(got.Alerts) == 1) != c.alerts {
				t.Fatalf("%d pools: %s is %+v, from %+v", c.pools, name, got, want)
			}
		}
	}
}

// The fixture is a released format. It must keep reading as it does here.
func TestFormat1(t *testing.T) {
	text, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	at := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	want := record{Version: 1, Holder: "host-a/41/k3vq7d2m", TTLSeconds: 15, Term: 3, Renewal: 912, Pools: Handovers{
		"ingest": {Override: &scaler.Override{}, Alerts: []api.Alert{{Name: api.AlertOldMessage, Since: at, Message: "old"}}},
		"mail":   {Override: &scaler.Override{Pin: new(2), Until: at}},
	}}
	if got, err := decode(string(text)); err != nil || !cmp.Equal(want, got) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, got))
	}
}

func TestAFullRecordLeavesRoomForAnyHolder(t *testing.T) {
	names := make([]string, 4000)
	for i := range names {
		names[i] = rand.Text()
	}
	paused := func(n int) Handovers {
		pools := Handovers{}
		for _, name := range names[:n] {
			pools[name] = state.Handover{Override: &scaler.Override{}}
		}
		return pools
	}
	admitted := sort.Search(len(names), func(n int) bool { return CheckRoom(paused(n+1)) != nil })
	// The first release let pauses fill a record to its last byte.
	brimful := sort.Search(len(names), func(n int) bool {
		text, _ := record{}.packed(Inheritance{Pools: paused(n + 1)})
		return len(text) > usualBytes
	})
	for pools, limit := range map[int]int{admitted: usualBytes, brimful: MaxRecordBytes} {
		text, err := record{Holder: strings.Repeat("h", 300), Term: 1 << 60, Renewal: 1 << 60, Pools: paused(pools)}.encode()
		if read, _ := decode(text); err != nil || len(text) > limit || len(read.Pools) != pools || pools == len(names) {
			t.Errorf("%d pools: %d bytes, %v", pools, len(text), err)
		}
	}
}

func TestRecordHoldsNoTextButItsWriterGetsThemBack(t *testing.T) {
	alert := api.Alert{Name: api.AlertBlind, Message: "private", Condition: "private"}
	own := Inheritance{Handovers{"a": {Alerts: []api.Alert{alert}}}, state.Outbox{"hook": {{Pool: "b", Alert: alert}}}}
	text, _ := record{Pools: own.Pools, Outbox: own.Outbox}.encode()
	read, err := decode(text)
	if got := (Inheritance{read.Pools, read.Outbox}).withTextsFrom(own); err != nil || strings.Contains(text, "private") || !cmp.Equal(got, own) {
		t.Errorf("%v, %+v from %s", err, got, text)
	}
}

func TestRecordThatNoStoreTakesIsRefused(t *testing.T) {
	pools := Handovers{}
	// A random name takes at least 16 bytes, however it is packed.
	for range MaxRecordBytes / 16 {
		pools[rand.Text()] = state.Handover{Override: &scaler.Override{}}
	}
	if text, err := (record{Pools: pools}).encode(); !errors.Is(err, errFull) || text != "" {
		t.Errorf("%d bytes, %v", len(text), err)
	}
}
