package history

import (
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
)

// forecastsBucket holds one compressed record a pool, stamped with 0. These are large, so each is replaced by itself and rarely.
var forecastsBucket = []byte("forecasts")

// WriteForecasts writes these records over those of the same pools, and deletes those of the removed pools.
func (s *Store) WriteForecasts(records States, removed []string) error {
	return s.write(false, func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(forecastsBucket)
		if err != nil {
			return err
		}
		for _, pool := range removed {
			err = errors.Join(err, b.Delete(key(0, pool)))
		}
		for pool, record := range records {
			err = errors.Join(err, put(tx, forecastsBucket, 0, pool, compress(record)))
		}
		return err
	})
}

// Forecasts visits each pool's record in turn, and gives nil for one that is damaged.
// After ErrDamaged there is no more to be had. After any other error, a later call may find more.
func (s *Store) Forecasts(visit func(pool string, record []byte)) error {
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	defer s.file.close()
	var damaged error
	err := s.file.view(func(tx *bbolt.Tx) error {
		scan(tx.Bucket(forecastsBucket), 0, 0, nil, func(pool, packed []byte) {
			record, err := decompress(packed)
			if err != nil {
				record, damaged = nil, s.damaged()
			}
			visit(string(pool), record)
		})
		return nil
	})
	switch {
	case errors.Is(err, errCorrupt):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case err != nil:
		return err
	}
	return damaged
}
