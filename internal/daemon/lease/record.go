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
	// usualBytes is the most that every release can read. Only overrides that an earlier release let in take a record past it.
	usualBytes = 60 << 10
	// overrideBytes leaves headroom, so that a longer holder's name or a higher count always fits.
	overrideBytes = 56 << 10
)

// Handovers holds, by pool, the overrides and firing alerts that travel with the lease.
type Handovers map[string]state.Handover

// An Inheritance is all that one holder leaves to the next.
type Inheritance struct {
	Pools  Handovers
	Outbox state.Outbox
}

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
	Packed       []byte       `json:"packed,omitempty"`
	Outbox       state.Outbox `json:"outbox,omitempty"`
	PackedOutbox []byte       `json:"packed_outbox,omitempty"`
}

// encode gives up what matters least until the record fits: readability, undelivered alerts,
// firing alerts, and then which workers each override belongs to.
func (r record) encode() (string, error) {
	r.Version = recordVersion
	all := Inheritance{r.Pools, r.Outbox}.withoutTexts()
	r.Pools, r.Outbox = all.Pools, all.Outbox
	text, err := json.Marshal(r)
	if err != nil || len(text) <= usualBytes {
		return string(text), err
	}
	for _, lean := range []Inheritance{all, {Pools: all.Pools}, overridesOf(all.Pools, true), overridesOf(all.Pools, false)} {
		if text, err = r.packed(lean); err != nil || len(text) <= usualBytes {
			return string(text), err
		}
	}
	if len(text) > MaxRecordBytes {
		return "", errFull
	}
	return string(text), nil
}

var errFull = errors.New("the lease has no room for more overrides: resume some pools")

// CheckRoom returns an error if these overrides would leave the record no headroom.
func CheckRoom(pools Handovers) error {
	text, err := record{}.packed(overridesOf(pools, true))
	if err == nil && len(text) > overrideBytes {
		return errFull
	}
	return err
}

func overridesOf(pools Handovers, withTargets bool) Inheritance {
	lean := Handovers{}
	for name, handover := range pools {
		switch {
		case handover.Override == nil:
		case withTargets:
			lean[name] = state.Handover{Override: handover.Override, TargetID: handover.TargetID, TargetName: handover.TargetName}
		default:
			lean[name] = state.Handover{Override: handover.Override}
		}
	}
	return Inheritance{Pools: lean}
}

func (r record) packed(content Inheritance) (text []byte, err error) {
	r.Pools, r.Outbox = nil, nil
	if r.Packed, err = pack(content.Pools); err == nil && len(content.Outbox) > 0 {
		r.PackedOutbox, err = pack(content.Outbox)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

func pack[T Handovers | state.Outbox](content T) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(content), zipper.Close())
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
	if err := errors.Join(unpack(r.Packed, &r.Pools), unpack(r.PackedOutbox, &r.Outbox)); err != nil {
		return record{}, fmt.Errorf("the lease record is corrupt: %w", err)
	}
	r.Packed, r.PackedOutbox = nil, nil
	return r, nil
}

func unpack[T Handovers | state.Outbox](packed []byte, into *T) error {
	if packed == nil {
		return nil
	}
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(unzipper, maxUnpackedBytes)).Decode(into)
}
