package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	minInterval = 100 * time.Millisecond
	minLeaseTTL = time.Second
)

// Options says where a configuration comes from and what it is for.
type Options struct {
	// Path is the file. If it is empty, the environment is the whole configuration.
	Path string
	// Text, if not nil, is UTF-8 that is read in place of the file.
	Text    []byte
	Environ []string
	Catalog Catalog
	// PolicyOnly reads only the pools' scaling settings. Replay and simulate need no connections or secrets.
	PolicyOnly bool
}

// Load reads and checks a configuration. Mistakes in its keys are returned as setting.Problems.
func Load(options Options) (*Config, error) {
	d, root, err := open(options)
	if err != nil {
		return nil, err
	}
	if options.PolicyOnly {
		for _, key := range []string{"token", "token_file", "state_dir", "listen", "notify", "lease", "tokens"} {
			delete(root, key)
		}
	}
	c := &Config{Daemon: d.daemon(root)}
	c.Notify = d.notifiers(root["notify"], options.Catalog)
	c.Tokens = d.tokens(root["tokens"], c.Daemon)
	c.Budgets = d.budgets(root)
	if node, isSet := root["lease"]; isSet {
		c.Lease = d.lease(node, options.Catalog.Leases)
	}
	d.pools(root["pools"], c, options)
	d.checkMinimums(c.Pools, c.Budgets)
	if err := d.problems.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// LoadDaemon reads only the top-level keys, so that finding a running daemon needs none of its pools' secrets.
func LoadDaemon(options Options) (Daemon, error) {
	d, root, err := open(options)
	if err != nil {
		return Daemon{}, err
	}
	daemon := d.daemon(root)
	return daemon, d.problems.Err()
}

func open(options Options) (d *decoder, root table, err error) {
	text := options.Text
	if text == nil && options.Path != "" {
		text, err = readFile(options.Path)
	}
	if err == nil {
		root, err = parse(text)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", cmp.Or(options.Path, "the configuration"), err)
	}
	d = &decoder{env: newEnvironment(options.Environ), invalid: map[string]bool{}}
	root["pools"] = d.poolsByName(root["pools"])
	d.env.override(root, &d.problems)
	return d, root, nil
}

func (d *decoder) daemon(root table) Daemon {
	daemon := defaultDaemon()
	d.fill("", root, &daemon, "pools", "notify", "lease", "tokens", "budgets")
	daemon.fillStateDir(d.env)

	var problems setting.Problems
	_, port, err := net.SplitHostPort(daemon.Listen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		problems.Add("listen", "%q is not a host and port such as %q", daemon.Listen, DefaultListen)
	}
	checkAtLeast(&problems, "interval", daemon.Interval, minInterval)
	secret.Check(&problems, "token", daemon.Token, daemon.TokenFile)
	problems.OneOf("log_level", daemon.LogLevel, "debug", "info", "warn", "error")
	problems.OneOf("log_format", daemon.LogFormat, "text", "json")
	if daemon.HistoryDays < 0 || daemon.HistoryDays > mostHistoryDays {
		problems.Add("history_days", "must be from 0, which turns history off, to %d", mostHistoryDays)
	}
	if daemon.JournalMiB < 0 {
		problems.Add("journal_mib", "must not be negative; 0 turns the journal off")
	}
	d.validate("", problems.Err())
	return daemon
}

// checkAtLeast accepts zero, which means that the default applies.
func checkAtLeast(problems *setting.Problems, key string, value, least time.Duration) {
	if value != 0 && value < least {
		problems.Add(key, "must be at least %s", least)
	}
}

func (d *decoder) lease(node any, kinds Kinds) *Lease {
	lease := &Lease{TTL: defaultLeaseTTL, Store: d.adapter("lease", node, kinds, "ttl")}
	if ttl, isSet := asTable(node)["ttl"]; isSet {
		d.fill("lease", table{"ttl": ttl}, lease)
		checkAtLeast(&d.problems, "lease.ttl", lease.TTL, minLeaseTTL)
	}
	return lease
}

// adapter reads a table whose `type` says which other keys it has.
func (d *decoder) adapter(path string, node any, kinds Kinds, otherKeys ...string) Adapter {
	from, ok := d.table(path, node)
	if !ok {
		return Adapter{}
	}
	names, typePath := slices.Sorted(maps.Keys(kinds)), setting.Join(path, "type")
	if from["type"] == nil {
		d.fail(typePath, "is required: one of %s", strings.Join(names, ", "))
		return Adapter{}
	}
	var head struct {
		Type string `koanf:"type,lower"`
	}
	d.fill(path, table{"type": from["type"]}, &head)
	if kinds[head.Type] == nil {
		if !d.invalid[typePath] {
			d.problems.OneOf(typePath, head.Type, names...)
		}
		return Adapter{}
	}
	settings := kinds[head.Type]()
	d.fill(path, from, settings, append(otherKeys, "type")...)
	d.validate(path, settings.Validate())
	return Adapter{head.Type, settings}
}
