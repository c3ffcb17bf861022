// Package rotation keeps a source on the shared client that matches its current credentials.
package rotation

import (
	"io"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// A Holder is one source's share of a client whose key includes secrets that
// may change. The zero value holds nothing. One goroutine at a time uses it.
type Holder[K comparable, C io.Closer] struct {
	key     K
	client  C
	release func() error
}

// Get returns key's client, letting go of the one held if that was for another key.
func (h *Holder[K, C]) Get(shared *connect.Shared[K, C], key K, open func(K) (C, error)) (C, error) {
	if h.release != nil && h.key == key {
		return h.client, nil
	}
	// An error from closing the old client does not affect the new one.
	_ = h.Close()
	client, release, err := shared.Acquire(key, func() (C, error) { return open(key) })
	if err == nil {
		*h = Holder[K, C]{key, client, release}
	}
	return client, err
}

// Close lets go of the client, if one is held.
func (h *Holder[K, C]) Close() error {
	release := h.release
	*h = Holder[K, C]{}
	if release == nil {
		return nil
	}
	return release()
}
