package lease

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

func TestRecordKeepsEveryOverrideHoweverManyAlertsFire(t *testing.T) {
	for _, c := range []struct {
		pools        int
		alerts, text bool
	}{{10, true, true}, {1000, true, false}, {15_000, false, false}} {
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
			if !cmp.Equal(got.Override, want.Override) || (len(got.Alerts) == 1) != c.alerts || cmp.Equal(got.Alerts, want.Alerts) != c.text {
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
