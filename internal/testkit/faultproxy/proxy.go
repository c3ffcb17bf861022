// Package faultproxy is a loopback TCP proxy that tests put before a real server to make it misbehave.
package faultproxy

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// A Fault is one way of misbehaving. Its value suits a subtest's name.
type Fault string

const (
	// None passes bytes both ways.
	None Fault = "none"
	// Refused cuts every connection and stops listening.
	Refused Fault = "refused"
	// Hanging swallows requests. As behind a firewall that has forgotten it,
	// a connection that lost one stays silent even after the fault is lifted.
	Hanging Fault = "hanging"
	// Slow delivers each request late: see SetDelay.
	Slow Fault = "slow"
	// TooManyRequests answers HTTP 429.
	TooManyRequests Fault = "http-429"
	// ServerError answers HTTP 500.
	ServerError Fault = "http-500"
	// Garbage answers nonsense: as the body of an HTTP 200 if the request was HTTP, else bare.
	Garbage Fault = "garbage"
	// Endless begins an answer and never finishes it: see SetEndlessStart.
	Endless Fault = "endless"
)

// Failures lists the faults under which no request reaches the server.
func Failures() []Fault {
	return []Fault{Refused, Hanging, TooManyRequests, ServerError, Garbage, Endless}
}

// A Proxy stands before one server until the test ends. It is safe for concurrent use.
type Proxy struct {
	// Addr is the host and port to give the client.
	Addr string

	t        testing.TB
	upstream string
	running  sync.WaitGroup

	mu        sync.Mutex
	behaviour behaviour
	unbind    func() error
	links     map[*link]bool
	total     int
}

type behaviour struct {
	fault        Fault
	delay        time.Duration
	endlessStart string
	hangOn       string
}

// Start returns a faultless proxy to upstream: a host and port, or the path of a Unix socket.
func Start(t testing.TB, upstream string) *Proxy {
	t.Helper()
	p := &Proxy{
		Addr: "127.0.0.1:0", t: t, upstream: upstream, links: map[*link]bool{},
		behaviour: behaviour{fault: None, delay: time.Second, endlessStart: endlessHTTP},
	}
	listener := p.listen()
	p.Addr = listener.Addr().String()
	t.Cleanup(func() {
		p.mu.Lock()
		p.behaviour.fault = Refused
		_ = p.unbind()
		p.cutLinks()
		p.mu.Unlock()
		p.running.Wait()
	})
	return p
}

// Set switches the fault, for existing connections too. Call it from the test's goroutine.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasRefusing := p.behaviour.fault == Refused
	p.behaviour.fault = fault
	switch {
	case fault == Refused && !wasRefusing:
		_ = p.unbind()
		p.unbind = reserve(p.Addr)
		p.cutLinks()
	case fault != Refused && wasRefusing:
		_ = p.unbind()
		p.listen()
	}
}

// SetDelay says how long Slow holds each request. It starts at one second.
func (p *Proxy) SetDelay(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behaviour.delay = delay
}

// SetEndlessStart gives the bytes that open a huge reply in the server's protocol,
// such as "$2000000000\r\n" for Redis. By default they open a JSON string in an HTTP 200.
func (p *Proxy) SetEndlessStart(start string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behaviour.endlessStart = start
}

// HangOn makes requests that hold the text meet Hanging, whatever the fault. An empty text ends that.
func (p *Proxy) HangOn(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behaviour.hangOn = text
}

// Open counts the connections that clients hold now.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Total counts the connections ever accepted.
func (p *Proxy) Total() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total
}

func (p *Proxy) current() behaviour {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.behaviour
}

func (p *Proxy) listen() (listener net.Listener) {
	// A child process holds the port's last socket from fork to exec, so one try may fail.
	testserver.Eventually(p.t, func() (err error) {
		listener, err = net.Listen("tcp", p.Addr)
		return err
	})
	p.unbind = listener.Close
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.admit(client)
		}
	})
	return listener
}

func (p *Proxy) admit(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.behaviour.fault == Refused {
		_ = client.Close()
		return
	}
	l := &link{proxy: p, client: client, cut: make(chan struct{})}
	p.links[l] = true
	p.total++
	p.running.Go(func() {
		l.serve()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	})
}

func (p *Proxy) cutLinks() {
	for l := range p.links {
		close(l.cut)
		_ = l.client.Close()
	}
	clear(p.links)
}
