package compose

import (
	"fmt"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

func TestAServiceIsReadBesideOthersThatHang(t *testing.T) {
	f := newFake(t, 1)
	proxy := faultproxy.Start(t, f.host[len("http://"):])
	proxy.HangOn("hanging")
	sourcetest.ExpectUnhindered(t, func() (sourcetest.Poll, func(int) sourcetest.Poll) {
		connector := new(Connector)
		open := func(service string) sourcetest.Poll {
			return sourcetest.PollOf(testkit.Open(t, connector.Open, Config{Project: "shop", Service: service, Host: "tcp://" + proxy.Addr}).Read)
		}
		return open("worker"), func(i int) sourcetest.Poll { return open(fmt.Sprint("hanging", i)) }
	})
}
