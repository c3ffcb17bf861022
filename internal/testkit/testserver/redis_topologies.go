package testserver

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Client returns a client with every permission, which lasts until the test ends.
func (r *Redis) Client(t testing.TB) *redis.Client {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2, ReadTimeout: patience})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Port is the port in Addr.
func (r *Redis) Port() string {
	_, port, _ := net.SplitHostPort(r.Addr)
	return port
}

// StartRedisCluster starts masters that share the slots evenly.
func StartRedisCluster(t testing.TB, size int) []*Redis {
	t.Helper()
	const slots = 16384
	nodes := make([]*Redis, size)
	for i := range nodes {
		busPort := Port(t)
		nodes[i] = StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", busPort)
		err := nodes[i].Client(t).ClusterAddSlotsRange(t.Context(), i*slots/size, (i+1)*slots/size-1).Err()
		for _, earlier := range nodes[:i] {
			if err == nil {
				err = earlier.Client(t).Do(t.Context(), "cluster", "meet", "127.0.0.1", nodes[i].Port(), busPort).Err()
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, node := range nodes {
		node.waitFor(t, "cluster_state:ok", "cluster", "info")
	}
	return nodes
}

// RedisSentinel is a master, its replica, and the sentinel that watches them.
type RedisSentinel struct {
	Master, Replica, Sentinel *Redis
}

// StartRedisSentinel returns once the sentinel, which knows the master by name, has found the replica.
func StartRedisSentinel(t testing.TB, name string) RedisSentinel {
	t.Helper()
	master := StartRedis(t, "--repl-diskless-sync-delay", "0")
	replica := StartRedis(t, "--replicaof", "127.0.0.1", master.Port())
	replica.waitFor(t, "master_link_status:up", "info", "replication")

	dir, port := Dir(t), Port(t)
	settings := fmt.Sprintf("bind 127.0.0.1\nport %s\ndir %s\nsentinel monitor %s 127.0.0.1 %s 1\n", port, dir, name, master.Port())
	cmd := exec.Command(Find(t, "redis-sentinel"), WriteFile(t, dir, "sentinel.conf", settings))
	sentinel := &Redis{Process: Start(t, cmd), Addr: "127.0.0.1:" + port, URL: "redis://127.0.0.1:" + port}
	sentinel.WaitReady(t, Listening(sentinel.Addr))
	sentinel.waitFor(t, "master-link-status ok", "sentinel", "replicas", name)
	return RedisSentinel{master, replica, sentinel}
}

func (r *Redis) waitFor(t testing.TB, phrase string, command ...any) {
	t.Helper()
	client := r.Client(t)
	r.WaitReady(t, func() error {
		reply, err := client.Do(t.Context(), command...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), phrase) {
			err = fmt.Errorf("%v lacks %q: %v", command, phrase, reply)
		}
		return err
	})
}
