package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"go.etcd.io/bbolt"
)

// Every key is an 8-byte stamp and then a pool's name. bbolt rewrites each page that it touches, and with
// the stamp first a write for many pools touches only the last few. Every value ends in a checksum.
var (
	// These are stamped with the hour.
	minutesBucket = []byte("minutes") // a block of up to 60 figures
	hoursBucket   = []byte("hours")   // a block of one figure
	eventsBucket  = []byte("events")  // compressed lines of JSON

	// These are stamped with a serial number, and hold compressed states.
	statesBucket = []byte("states")
	// newerStatesBucket has those saved one by one since all were.
	newerStatesBucket = []byte("states-newer")

	// Each recent hour has two buckets of its own, named by a prefix and the hour, and stamped with a serial number.
	recentFigures = []byte("recent-figures-") // a block of fine figures
	recentEvents  = []byte("recent-events-")  // a line of JSON
	// spentBucket holds such buckets from when they are folded until they have been deleted.
	spentBucket = []byte("spent")
)

const stampBytes = 8

// ErrDamaged means that a read passed over a record, and returned the rest.
var ErrDamaged = errors.New("a record is damaged")

func hourOf(t time.Time) uint64 { return uint64(max(0, t.Unix()) / 3600) }

func key(stamp uint64, pool string) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, stampBytes+len(pool)), stamp), pool...)
}

func splitKey(k []byte) (stamp uint64, pool []byte) {
	return binary.BigEndian.Uint64(k), k[stampBytes:]
}

func recentBucket(prefix []byte, hour uint64) []byte {
	return binary.BigEndian.AppendUint64(bytes.Clone(prefix), hour)
}

// recentHours lists the hours that have a bucket with this prefix, oldest first.
func recentHours(tx *bbolt.Tx, prefix []byte) (hours []uint64) {
	cursor := tx.Cursor()
	for name, _ := cursor.Seek(prefix); bytes.HasPrefix(name, prefix); name, _ = cursor.Next() {
		hours = append(hours, binary.BigEndian.Uint64(name[len(prefix):]))
	}
	return hours
}

func put(tx *bbolt.Tx, bucket []byte, stamp uint64, pool string, value []byte) error {
	b, err := tx.CreateBucketIfNotExists(bucket)
	if err != nil {
		return err
	}
	b.FillPercent = 1 // Keys arrive in order, so room left in a page would never be used.
	return b.Put(key(stamp, pool), binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(value)))
}

func nextSerial(tx *bbolt.Tx, bucket []byte) (uint64, error) {
	b, err := tx.CreateBucketIfNotExists(bucket)
	if err != nil {
		return 0, err
	}
	return b.NextSequence()
}

// checked returns a value without its checksum, or nil if that does not match.
func checked(stored []byte) []byte {
	n := len(stored) - crc32.Size
	if n < 0 || crc32.ChecksumIEEE(stored[:n]) != binary.BigEndian.Uint32(stored[n:]) {
		return nil
	}
	return stored[:n:n]
}

// scan visits the records stamped from first to last, of the pools given in order or else of all. A damaged value is nil.
func scan(b *bbolt.Bucket, first, last uint64, pools []string, visit func(pool, value []byte)) {
	if b == nil {
		return
	}
	cursor := b.Cursor()
	for k, v := cursor.Seek(key(first, "")); k != nil; {
		stamp, pool := splitKey(k)
		if stamp > last {
			return
		}
		next, wanted := slices.BinarySearch(pools, string(pool))
		switch {
		case pools == nil || wanted:
			visit(pool, checked(v))
			k, v = cursor.Next()
		case next < len(pools):
			k, v = cursor.Seek(key(stamp, pools[next]))
		default:
			k, v = cursor.Seek(key(stamp+1, pools[0]))
		}
	}
}

// dictionary saves each hour of events from spelling out what they all have. It is part of the format, so never change it.
var dictionary = []byte(`"kind":"alert","status":"firing","status":"resolved","diagnosis":{"constraint":"outside":true,"oldest_age_estimated":true,` +
	` in flight at  per worker (target  is , limited to max , raised to min /s arriving, a worker clears  to keep up, with  waiting to start within : wants ` +
	`","from":1,"to":2,"readings":{"ready":0,"in_flight":0,"oldest_age_seconds":0,"workers_ready":1,"cpu_percent":0}}` + "\n" +
	`{"time":"2026-01-01T00:00:00.000Z","pool":"","kind":"scaled","message":"`)

var (
	compressors = sync.Pool{New: func() any {
		writer, _ := flate.NewWriterDict(nil, 7, dictionary) // Only an invalid level gives an error.
		return writer
	}}
	decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

func compress(data []byte) []byte {
	writer := compressors.Get().(*flate.Writer)
	defer compressors.Put(writer)
	var packed bytes.Buffer
	writer.Reset(&packed)
	_, _ = writer.Write(data) // A Buffer takes everything.
	_ = writer.Close()
	return packed.Bytes()
}

func decompress(packed []byte) ([]byte, error) {
	reader := decompressors.Get().(io.Reader)
	defer decompressors.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(packed), dictionary); err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
