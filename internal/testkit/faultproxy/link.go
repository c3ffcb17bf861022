package faultproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	nonsense    = "\x00\xff\xfe\x01 <<this is no reply>> \x7f\r\n"
	endlessHTTP = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{\"endless\":\""
	// An endless reply stalls here, so that a client with no limit fails its test and not the machine.
	endlessBytes = 256 << 20
	// A client this quiet is taken to be waiting for the server to speak first.
	greetingWait = 50 * time.Millisecond
)

var httpRequestLine = regexp.MustCompile(`^[A-Z]+ \S+ HTTP/1`)

// A link is one client's connection and, while it is faultless, one to the server.
type link struct {
	proxy  *Proxy
	client net.Conn
	server net.Conn
	cut    chan struct{}
}

func (l *link) serve() {
	defer func() { _ = l.client.Close() }()
	defer l.dropServer()
	buffer := make([]byte, 16<<10)
	var request []byte
	if fault := l.proxy.current().fault; fault != None && fault != Slow {
		_ = l.client.SetReadDeadline(time.Now().Add(greetingWait))
		n, _ := l.client.Read(buffer)
		_ = l.client.SetReadDeadline(time.Time{})
		request = buffer[:n]
	}
	for l.handle(request) {
		n, err := l.client.Read(buffer)
		if err != nil {
			return
		}
		request = buffer[:n]
	}
}

// handle deals with some bytes from the client, and reports whether the link lives on.
func (l *link) handle(request []byte) bool {
	now := l.proxy.current()
	if now.hangOn != "" && bytes.Contains(request, []byte(now.hangOn)) {
		now.fault = Hanging
	}
	switch now.fault {
	case None:
		return l.forward(request)
	case Slow:
		return (len(request) == 0 || l.wait(now.delay)) && l.forward(request)
	case Refused:
		return false
	}
	l.dropServer()
	switch now.fault {
	case TooManyRequests:
		l.answer(httpReply(http.StatusTooManyRequests, "slow down\n"))
	case ServerError:
		l.answer(httpReply(http.StatusInternalServerError, "something broke\n"))
	case Garbage:
		if httpRequestLine.Match(request) {
			l.answer(httpReply(http.StatusOK, nonsense))
		} else {
			l.answer(nonsense)
		}
	case Endless:
		l.flood(now.endlessStart)
	}
	// Waiting for the client to hang up is what makes a leaked connection show in Open.
	_, _ = io.Copy(io.Discard, l.client)
	return false
}

func (l *link) forward(request []byte) bool {
	if l.server == nil {
		network := "tcp"
		if strings.HasPrefix(l.proxy.upstream, "/") {
			network = "unix"
		}
		server, err := net.Dial(network, l.proxy.upstream)
		if err != nil {
			return false
		}
		l.server = server
		l.proxy.running.Go(func() { l.relayReplies(server) })
	}
	_, err := l.server.Write(request)
	return err == nil
}

func (l *link) relayReplies(server net.Conn) {
	if _, err := io.Copy(l.client, server); !errors.Is(err, net.ErrClosed) {
		_ = l.client.Close()
	}
}

func (l *link) dropServer() {
	if l.server != nil {
		_ = l.server.Close()
	}
}

func (l *link) wait(delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-l.cut:
		return false
	}
}

func (l *link) answer(reply string) {
	_, _ = io.WriteString(l.client, reply)
	_ = l.client.(*net.TCPConn).CloseWrite()
}

func (l *link) flood(start string) {
	filler := bytes.Repeat([]byte("a"), 64<<10)
	_, err := io.WriteString(l.client, start)
	for sent := 0; err == nil && sent < endlessBytes; sent += len(filler) {
		_, err = l.client.Write(filler)
	}
}

func httpReply(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", status, http.StatusText(status), len(body), body)
}
