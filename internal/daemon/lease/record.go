package lease

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/qscaled/qscaled/internal/store/state"
)

const (
	recordVersion    = 1
	maxUnpackedBytes = 32 << 20
)

// Handovers holds, by pool, the overrides and firing alerts that travel with the lease.
type Handovers map[string]state.Handover

// record is the lease as it is stored. Copies of different versions share it, so fields are only ever added.
type record struct {
	Version int `json:"version"`
	// Holder is empty once the lease has been released.
	Holder     string  `json:"holder"`
	TTLSeconds float64 `json:"ttl_seconds"`
	// Term goes up each time the lease changes hands.
	Term int64 `json:"term"`
	// Renewal makes each write differ from the last, since a store may not count an identical one.
	Renewal int64     `json:"renewal"`
	Pools   Handovers `json:"pools,omitempty"`
	// Packed is Pools as gzipped JSON, used where that would not fit.
	Packed []byte `json:"packed,omitempty"`
}

// encode gives up what matters least until the record fits: readability, then alerts' texts, then alerts.
func (r record) encode() (string, error) {
	r.Version = recordVersion
	text, err := json.Marshal(r)
	pools := r.Pools
	for _, shed := range []func(Handovers) Handovers{everything, withoutMessages, withoutAlerts} {
		if err != nil || len(text) <= MaxRecordBytes {
			break
		}
		r.Pools = nil
		if r.Packed, err = pack(shed(pools)); err == nil {
			text, err = json.Marshal(r)
		}
	}
	if err == nil && len(text) > MaxRecordBytes {
		err = errors.New("the overrides do not fit in the lease: resume some pools")
	}
	return string(text), err
}

func everything(pools Handovers) Handovers { return pools }

func withoutMessages(pools Handovers) Handovers {
	lean := Handovers{}
	for name, handover := range pools {
		alerts := handover.Alerts
		handover.Alerts = nil
		for _, alert := range alerts {
			alert.Message = "it was firing when this copy took over"
			handover.Alerts = append(handover.Alerts, alert)
		}
		lean[name] = handover
	}
	return lean
}

func withoutAlerts(pools Handovers) Handovers {
	lean := Handovers{}
	for name, handover := range pools {
		if handover.Override != nil {
			lean[name] = state.Handover{Override: handover.Override}
		}
	}
	return lean
}

func pack(pools Handovers) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(pools), zipper.Close())
	return packed.Bytes(), err
}

func decode(text string) (record, error) {
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return record{}, fmt.Errorf("the lease record is corrupt: %w", err)
	}
	if r.Version < 1 {
		return record{}, errors.New("the lease record is corrupt: it has no version")
	}
	if r.Packed == nil {
		return r, nil
	}
	unzipper, err := gzip.NewReader(bytes.NewReader(r.Packed))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipper, maxUnpackedBytes)).Decode(&r.Pools)
	}
	if err != nil {
		return record{}, fmt.Errorf("the lease record is corrupt: %w", err)
	}
	return r, nil
}
