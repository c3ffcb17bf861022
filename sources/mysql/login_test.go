package mysql

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func testLogins(t *testing.T, s testServer) {
	one := sourcetest.Case{Want: scaler.Queue{Ready: 1}}
	open := func(cfg Config) scaler.Source {
		cfg.URL, cfg.Query = strings.Replace(cfg.URL, "HOST", s.Addr, 1), "SELECT 1"
		return testkit.Open(t, new(Connector).Open, cfg)
	}
	s.SQL(t, "", "CREATE USER encrypted IDENTIFIED BY '"+password+"' REQUIRE SSL; CREATE USER certified IDENTIFIED BY '"+password+"' REQUIRE X509")
	for _, url := range []string{
		"mysql://encrypted@HOST", "mysql://encrypted@HOST?ssl-mode=REQUIRED", "mysql://encrypted@HOST?tls=skip-verify",
		"mysql2://reader:expired@HOST/app?pool=5&encoding=utf8mb4", "trilogy://reader@HOST/app?ssl_mode=disabled", "mariadb+pymysql://reader@HOST/app?charset=utf8mb4",
		"mysql://reader@localhost:" + testserver.Port(t) + "/app?socket=" + s.Socket, "mysql+pymysql://reader@/app?unix_socket=" + s.Socket,
	} {
		if _, err := open(Config{URL: url, Password: password}).Read(t.Context()); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
	sourcetest.Expect(t, open(Config{URL: "jdbc:mysql://HOST/app?user=reader&password=" + password + "&sslMode=REQUIRED"}), one)
	sourcetest.ExpectError(t, open(Config{URL: "mysql://encrypted@HOST?ssl-mode=DISABLED", Password: password}), "log in")
	sourcetest.ExpectError(t, open(Config{URL: "mysql://reader@HOST/absent", Password: password}), "log in", "absent")

	sourcetest.Expect(t, open(Config{URL: "mysql://certified@HOST?ssl-mode=DISABLED", Password: password, TLS: s.Certificates.Client()}), one)
	sourcetest.ExpectError(t, open(Config{URL: "mysql://certified@HOST", Password: password}), "log in")
	// The reader may log in without TLS, which a failed check must not fall back to.
	sourcetest.ExpectError(t, open(Config{URL: "mysql://reader@HOST?ssl-mode=VERIFY_CA", Password: password}), "unknown authority")
	sourcetest.ExpectError(t, open(Config{URL: "mysql://reader@HOST", Password: password, TLS: TLS{CAFile: s.Certificates.CAFile, ServerName: "other"}}), "not other")

	dir := t.TempDir()
	rotating := open(Config{URLFile: dir + "/url"})
	testserver.WriteFile(t, dir, "url", "reader:"+password+"@db/app")
	sourcetest.ExpectError(t, rotating, "url_file must start with mysql://")
	testserver.WriteFile(t, dir, "url", readerURL(s.Addr, "expired", "app"))
	sourcetest.ExpectError(t, rotating, "Access denied")
	testserver.WriteFile(t, dir, "url", readerURL(s.Addr, password, "app")+"\n")
	sourcetest.Expect(t, rotating, one)

	sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, Config{URL: readerURL(s.Addr, password, ""), Layout: "laravel", Queue: "default"}), "name the database")
}

// plainServer is a stub with no TLS. It accepts any login, and answers the first statement by asking for a local file.
// Once the client hangs up, it sends all that it received.
func plainServer(t *testing.T, file string) (addr string, received <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	packet := func(sequence byte, body string) string { return string([]byte{byte(len(body)), 0, 0, sequence}) + body }
	// The capabilities are version 4.1's protocol and login, and local files.
	const greeting = "\x0a8.0.0\x00" + "\x01\x00\x00\x00" + "12345678\x00" + "\x81\x82" + "\x2d\x02\x00\x00\x00\x15" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "123456789012\x00"
	all := make(chan string, 1)
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		var text strings.Builder
		buffer := make([]byte, 4096)
		for _, reply := range []string{packet(0, greeting), packet(2, "\x00\x00\x00\x02\x00\x00\x00"), packet(1, "\xfb"+file)} {
			_, _ = io.WriteString(client, reply)
			n, _ := client.Read(buffer)
			text.Write(buffer[:n])
		}
		all <- text.String()
	}()
	return listener.Addr().String(), all
}

func TestServerGetsNoLocalFile(t *testing.T) {
	addr, received := plainServer(t, testserver.WriteFile(t, t.TempDir(), "notes", "private text"))
	sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, Config{URL: "mysql://reader@" + addr, Query: "SELECT 1"}))
	if text := <-received; !strings.Contains(text, "SELECT") || strings.Contains(text, "private text") {
		t.Errorf("the server received %q, want a statement and not the file", text)
	}
}

func TestRequiredTLSDoesNotFallBack(t *testing.T) {
	addr, received := plainServer(t, "")
	sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, Config{URL: "mysql://reader@" + addr + "?ssl-mode=REQUIRED", Query: "SELECT 1"}), "does not support TLS")
	if text := <-received; text != "" {
		t.Errorf("the server received %q", text)
	}
}
