package testserver

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ is a running broker with the management plugin.
type RabbitMQ struct {
	*Process
	// The URLs hold the credentials of the administrator, guest.
	AMQPURL, ManagementURL string
	ManagementAddr         string
}

// StartRabbitMQ starts a broker, which takes several seconds, with any further lines of rabbitmq.conf.
// QSCALED_TEST_RABBITMQ names another rabbitmq-server than Debian's.
func StartRabbitMQ(t testing.TB, settings ...string) *RabbitMQ {
	t.Helper()
	// The program of this name on PATH is a wrapper that switches to the system's user and directories.
	program := "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if other := os.Getenv("QSCALED_TEST_RABBITMQ"); other != "" {
		program = other
	}
	program = Find(t, program)

	// Left to itself the broker would start a port mapper that outlives it.
	mapperPort := Port(t)
	Start(t, exec.Command(Find(t, "epmd"), "-port", mapperPort, "-address", "127.0.0.1")).WaitReady(t, Listening("127.0.0.1:"+mapperPort))

	dir, amqpAddr, managementPort := Dir(t), "127.0.0.1:"+Port(t), Port(t)
	settings = append([]string{
		"listeners.tcp.default = " + amqpAddr,
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + managementPort,
		"distribution.listener.interface = 127.0.0.1",
	}, settings...)
	cmd := exec.Command(program)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(),
		"HOME="+dir,
		"RABBITMQ_CONFIG_FILE="+WriteFile(t, dir, "rabbitmq.conf", strings.Join(settings, "\n")+"\n"),
		"RABBITMQ_CONF_ENV_FILE="+WriteFile(t, dir, "environment", ""),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+WriteFile(t, dir, "plugins", "[rabbitmq_management]."),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(dir, "data"),
		"RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_NODENAME=qscaled@localhost",
		"RABBITMQ_DIST_PORT="+Port(t),
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+mapperPort,
		// With this the script becomes the broker instead of its parent, so signals reach it.
		"RUNNING_UNDER_SYSTEMD=true",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false",
	)
	broker := &RabbitMQ{Process: Start(t, cmd), AMQPURL: "amqp://guest:guest@" + amqpAddr + "/", ManagementAddr: "127.0.0.1:" + managementPort}
	broker.ManagementURL = "http://guest:guest@" + broker.ManagementAddr
	t.Cleanup(broker.Kill) // an orderly stop takes seconds and saves nothing of value
	broker.WaitReady(t, Listening(amqpAddr))
	broker.WaitReady(t, func() error {
		_, err := get(broker.ManagementURL + "/api/vhosts")
		return err
	})
	return broker
}

// Channel opens a channel to the default vhost, on a connection that lasts until the test ends.
func (r *RabbitMQ) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	connection, err := amqp.DialConfig(r.AMQPURL, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		if err == nil {
			// Dropping the socket cannot wait on the broker, as AMQP's closing handshake can.
			t.Cleanup(func() { _ = conn.Close() })
		}
		return conn, err
	}})
	if err != nil {
		t.Fatal(err)
	}
	channel, err := connection.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return channel
}

// Declare makes a durable queue in the default vhost. The arguments may be nil.
func (r *RabbitMQ) Declare(t testing.TB, queue string, arguments amqp.Table) {
	t.Helper()
	if _, err := r.Channel(t).QueueDeclare(queue, true, false, false, false, arguments); err != nil {
		t.Fatal(err)
	}
}

// Publish adds n small messages, stamped with the present time, to a declared queue.
func (r *RabbitMQ) Publish(t testing.TB, queue string, n int) {
	t.Helper()
	r.PublishCopies(t, queue, n, amqp.Publishing{Body: []byte("job"), Timestamp: time.Now()})
}

// PublishCopies adds a message n times and waits until the broker has them all.
func (r *RabbitMQ) PublishCopies(t testing.TB, queue string, n int, message amqp.Publishing) {
	t.Helper()
	channel := r.Channel(t)
	if err := channel.Confirm(false); err != nil {
		t.Fatal(err)
	}
	confirmations := make([]*amqp.DeferredConfirmation, n)
	for i := range confirmations {
		var err error
		if confirmations[i], err = channel.PublishWithDeferredConfirm("", queue, false, false, message); err != nil {
			t.Fatal(err)
		}
	}
	for _, confirmation := range confirmations {
		if !confirmation.Wait() {
			t.Fatalf("the broker refused a message for %q", queue)
		}
	}
}

// Purge drops a queue's ready messages.
func (r *RabbitMQ) Purge(t testing.TB, queue string) {
	t.Helper()
	if _, err := r.Channel(t).QueuePurge(queue, false); err != nil {
		t.Fatal(err)
	}
}

// Put creates something through the management API, at an escaped path below /api.
func (r *RabbitMQ) Put(t testing.TB, path string, body any) {
	t.Helper()
	encoded, err := json.Marshal(body)
	if err == nil {
		_, err = call(http.MethodPut, r.ManagementURL+"/api/"+path, string(encoded), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}
