package nats

import (
	"fmt"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

// Replies find their requests by subject, so no pool waits for another's.
func TestAConsumerIsReadBesideOthersThatHang(t *testing.T) {
	b := startBroker(t)
	b.consumer(t, "documents", jetstream.ConsumerConfig{})
	_, err := b.admin.Conn().Subscribe("$JS.silent.API.>", func(*natsgo.Msg) {})
	check(t, err)
	check(t, b.admin.Conn().Flush())
	sourcetest.ExpectUnhindered(t, func() (sourcetest.Poll, func(int) sourcetest.Poll) {
		connector := new(Connector)
		open := func(domain, stream string) sourcetest.Poll {
			cfg := Config{URL: b.URL, Username: "admin", Password: "admin", Domain: domain, Stream: stream, Consumer: "workers"}
			return sourcetest.PollOf(testkit.Open(t, connector.Open, cfg).Read)
		}
		return open("", "documents"), func(i int) sourcetest.Poll { return open("silent", fmt.Sprint("stream", i)) }
	})
}
