package history

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
)

// recentHoursKept is how many whole hours before this one keep their fine figures.
const recentHoursKept = 1

// States holds each pool's saved state, which the Store does not look into.
type States = iter.Seq2[string, []byte]

// WriteUrgent writes the events, and these states over those of the same pools.
func (s *Store) WriteUrgent(states States) error {
	return s.write(false, func(tx *bbolt.Tx) error { return putStates(tx, newerStatesBucket, states) })
}

// WriteAll writes the events and the figures, and these states, unless nil, in place of all others.
// It also thins and expires what is old.
func (s *Store) WriteAll(now time.Time, states States) error {
	keep := s.Keep()
	return s.write(true, func(tx *bbolt.Tx) error {
		if states != nil {
			if err := errors.Join(deleteBucket(tx, statesBucket), deleteBucket(tx, newerStatesBucket), putStates(tx, statesBucket, states)); err != nil {
				return err
			}
		}
		if keep == 0 {
			return nil
		}
		return errors.Join(fold(tx, recentFigures, now, foldFigures), fold(tx, recentEvents, now, foldEvents), sweep(tx, now), expire(tx, now.Add(-keep)))
	})
}

func (s *Store) write(withFigures bool, more func(*bbolt.Tx) error) error {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	taken := s.take(withFigures)
	err := s.file.update(func(tx *bbolt.Tx) error {
		return errors.Join(putEvents(tx, taken.events), putFigures(tx, taken.figures), more(tx))
	})
	if err != nil {
		s.putBack(taken)
	}
	if errors.Is(err, errCorrupt) {
		return s.file.setAside(err)
	}
	return err
}

func deleteBucket(tx *bbolt.Tx, name []byte) error {
	if tx.Bucket(name) == nil {
		return nil
	}
	return tx.DeleteBucket(name)
}

func putStates(tx *bbolt.Tx, bucket []byte, states States) (err error) {
	var serial uint64
	for pool, state := range states {
		if serial == 0 {
			if serial, err = nextSerial(tx, bucket); err != nil {
				return err
			}
		}
		if err := put(tx, bucket, serial, pool, compress(state)); err != nil {
			return err
		}
	}
	return nil
}

func putEvents(tx *bbolt.Tx, events []api.Event) error {
	for _, event := range events {
		line, err := json.Marshal(event)
		if err != nil {
			continue // One that can never be written must not hold up the rest.
		}
		bucket := recentBucket(recentEvents, hourOf(event.Time))
		serial, err := nextSerial(tx, bucket)
		if err == nil {
			err = put(tx, bucket, serial, event.Pool, append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func putFigures(tx *bbolt.Tx, byPool map[string][]figure.Figure) error {
	serials := map[uint64]uint64{}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		byHour := map[uint64][]figure.Figure{}
		for _, f := range byPool[pool] {
			byHour[hourOf(f.Start)] = append(byHour[hourOf(f.Start)], f)
		}
		for hour, figures := range byHour {
			bucket := recentBucket(recentFigures, hour)
			var err error
			if serials[hour] == 0 {
				serials[hour], err = nextSerial(tx, bucket)
			}
			if err := errors.Join(err, put(tx, bucket, serials[hour], pool, figure.Encode(figures))); err != nil {
				return err
			}
		}
	}
	return nil
}

// fold moves the oldest recent hour into one record a pool, once it is due. One hour at a time bounds the memory needed.
func fold(tx *bbolt.Tx, prefix []byte, now time.Time, foldPool func(tx *bbolt.Tx, hour uint64, pool string, values [][]byte) error) error {
	hours := recentHours(tx, prefix)
	if len(hours) == 0 || hours[0]+recentHoursKept >= hourOf(now) {
		return nil
	}
	bucket, byPool := recentBucket(prefix, hours[0]), map[string][][]byte{}
	scan(tx.Bucket(bucket), 0, math.MaxUint64, nil, func(pool, value []byte) {
		byPool[string(pool)] = append(byPool[string(pool)], value)
	})
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		if err := foldPool(tx, hours[0], pool, byPool[pool]); err != nil {
			return err
		}
	}
	spent, err := tx.CreateBucketIfNotExists(spentBucket)
	if err == nil && spent.Bucket(bucket) != nil {
		err = spent.DeleteBucket(bucket)
	}
	if err != nil {
		return err
	}
	return tx.MoveBucket(bucket, nil, spent)
}

// sweep deletes folded hours at about the pace at which new ones grow. Every commit rewrites the list
// of free pages, so freeing an hour at once would cost more than all else that is written.
func sweep(tx *bbolt.Tx, now time.Time) error {
	spent := tx.Bucket(spentBucket)
	if spent == nil {
		return nil
	}
	var names [][]byte
	err := spent.ForEachBucket(func(name []byte) error {
		names = append(names, bytes.Clone(name))
		return nil
	})
	for _, name := range names {
		hour := binary.BigEndian.Uint64(name[len(name)-stampBytes:])
		if hourOf(now) != hour+recentHoursKept+1 {
			err = errors.Join(err, spent.DeleteBucket(name))
			continue
		}
		b := spent.Bucket(name)
		err = errors.Join(err, deleteThrough(b, uint64(float64(b.Sequence())*now.Sub(now.Truncate(time.Hour)).Hours())))
	}
	return err
}

func deleteThrough(b *bbolt.Bucket, lastStamp uint64) error {
	var keys [][]byte
	cursor, end := b.Cursor(), key(lastStamp+1, "")
	for k, _ := cursor.First(); k != nil && bytes.Compare(k, end) < 0; k, _ = cursor.Next() {
		keys = append(keys, k)
	}
	for _, k := range keys {
		if err := b.Delete(k); err != nil {
			return err
		}
	}
	return nil
}

// folded returns what an hour already holds, as it does after the clock has been set back.
func folded(tx *bbolt.Tx, bucket []byte, hour uint64, pool string) []byte {
	if b := tx.Bucket(bucket); b != nil {
		return checked(b.Get(key(hour, pool)))
	}
	return nil
}

func foldFigures(tx *bbolt.Tx, hour uint64, pool string, blocks [][]byte) error {
	var minutes []figure.Figure
	for _, block := range slices.Insert(blocks, 0, folded(tx, minutesBucket, hour, pool)) {
		// A damaged block becomes a gap.
		_ = figure.Decode(block, func(f *figure.Figure) { minutes = figure.Append(minutes, f, time.Minute) })
	}
	minutes = inOrder(minutes, time.Minute)
	if err := put(tx, minutesBucket, hour, pool, figure.Encode(minutes)); err != nil {
		return err
	}
	return put(tx, hoursBucket, hour, pool, figure.Encode(figure.Thin(minutes, time.Hour)))
}

func foldEvents(tx *bbolt.Tx, hour uint64, pool string, lines [][]byte) error {
	earlier, _ := decompress(folded(tx, eventsBucket, hour, pool)) // Usually there are none.
	return put(tx, eventsBucket, hour, pool, compress(slices.Concat(slices.Insert(lines, 0, earlier)...)))
}

// expire deletes only the oldest hour, so that a clock that is briefly years ahead does not empty the store.
func expire(tx *bbolt.Tx, before time.Time) error {
	for _, bucket := range [][]byte{minutesBucket, hoursBucket, eventsBucket} {
		b := tx.Bucket(bucket)
		if b == nil {
			continue
		}
		first, _ := b.Cursor().First()
		if first == nil {
			continue
		}
		if hour, _ := splitKey(first); hour < hourOf(before) {
			if err := deleteThrough(b, hour); err != nil {
				return err
			}
		}
	}
	return nil
}
