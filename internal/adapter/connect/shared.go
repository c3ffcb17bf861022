package connect

import (
	"io"
	"sync"
)

// Shared gives every user of one key the same client, and closes it after the
// last has left. The zero value is ready, and safe for concurrent use.
type Shared[K comparable, C io.Closer] struct {
	mu      sync.Mutex
	entries map[K]*sharedEntry[C]
}

type sharedEntry[C io.Closer] struct {
	client C
	users  int
}

// Acquire returns key's client, calling open if there is none. Since open runs
// under a lock, it must not wait on the network. Release may be called twice.
func (s *Shared[K, C]) Acquire(key K, open func() (C, error)) (client C, release func() error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.entries[key]
	if entry == nil {
		if client, err = open(); err != nil {
			return client, nil, err
		}
		if s.entries == nil {
			s.entries = map[K]*sharedEntry[C]{}
		}
		entry = &sharedEntry[C]{client: client}
		s.entries[key] = entry
	}
	entry.users++
	return entry.client, sync.OnceValue(func() error {
		if !s.leave(key, entry) {
			return nil
		}
		return entry.client.Close()
	}), nil
}

func (s *Shared[K, C]) leave(key K, entry *sharedEntry[C]) (last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry.users--; entry.users > 0 {
		return false
	}
	delete(s.entries, key)
	return true
}
