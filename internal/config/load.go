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

// loading is what the decoders of the main file and the included ones have in common.
type loading struct {
	options Options
	env     environment
	config  *Config
	// named holds the [connections] tables.
	named map[string]table
	// fileOf is by the name of each pool in an included file.
	fileOf    map[string]string
	targets   targets
	unmatched []string
	// minimums is the units of each budget that the pools so far need.
	minimums map[string]int
	// inspect, if set, is shown each pool with all its keys.
	inspect func(d *decoder, pool Pool, from table)
}

func (l *loading) forFile(path string) *decoder {
	return &decoder{loading: l, file: path, invalid: map[string]bool{}, origins: map[string]origin{}}
}

// Load reads and checks a configuration. Mistakes in the main file's keys are returned as setting.Problems.
// Those of an included file are no error: the file is left out, and listed in Failed.
func Load(options Options) (*Config, error) {
	d, root, err := open(options)
	if err != nil {
		return nil, err
	}
	return d.load(root)
}

func (d *decoder) load(root table) (*Config, error) {
	inMain := maps.Clone(asTable(root["pools"]))
	files := d.openIncluded(root)
	d.env.override(root, &d.problems)
	if d.options.PolicyOnly {
		if root["discover"] != nil && len(asTable(root["pools"])) == 0 {
			d.fail("pools", `none is configured, and this command lists no workloads: write a discovered pool's policy as [pools."NAME"]`)
		}
		for _, key := range []string{"token", "token_file", "state_dir", "listen", "tokens", "notify", "lease", "connections", "discover"} {
			delete(root, key)
		}
	}
	c := &Config{Daemon: d.daemon(root), Unmatched: d.unmatched}
	d.config = c
	c.Notify, c.Tokens = d.notifiers(root["notify"]), d.tokens(root["tokens"], c.Daemon)
	if node, isSet := root["lease"]; isSet {
		c.Lease = d.lease(node, d.options.Catalog.Leases)
	}
	c.Budgets, d.minimums = d.budgets(root), map[string]int{}
	d.readConnections(root["connections"])
	d.readDefaults(root["defaults"])
	d.markDefaultBudgets(c.Budgets)
	c.Discover = d.discoverTables(root["discover"])

	all := asTable(root["pools"])
	if len(all) == 0 && len(files) == 0 && len(c.Discover) == 0 && !d.invalid["pools"] {
		d.fail("pools", "none is configured: %s", cmp.Or(strings.Join(d.unmatched, "; "), "give a file with --config, or run `qscaled init` to write one"))
	}
	someUnread := slices.ContainsFunc(files, func(f included) bool { return f.err != nil })
	own := maps.Clone(all)
	maps.DeleteFunc(own, func(name string, pool any) bool {
		// A variable that names no target may be meant for a pool in the file that could not be read.
		return d.fileOf[name] != "" || someUnread && inMain[name] == nil && asTable(pool)["target"] == nil
	})
	c.Pools = d.readPools(own)
	d.checkMinimums(d.minimums, c.Pools, c.Budgets)
	if err := d.mistakes().Err(); err != nil {
		return nil, err
	}
	for _, file := range files {
		d.include(file, all)
	}
	sortPools(c.Pools)
	return c, nil
}

// LoadDaemon reads only the top-level keys, so that finding a running daemon needs none of its pools' secrets.
func LoadDaemon(options Options) (Daemon, error) {
	d, root, err := open(options)
	if err != nil {
		return Daemon{}, err
	}
	d.env.override(root, &d.problems)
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
	l := &loading{options: options, env: newEnvironment(options.Environ), named: map[string]table{}, fileOf: map[string]string{}, targets: newTargets()}
	d = l.forFile(options.Path)
	root["pools"] = d.poolsByName(root["pools"])
	return d, root, nil
}

func (d *decoder) daemon(root table) Daemon {
	daemon := defaultDaemon()
	d.fill("", root, &daemon, "pools", "tokens", "notify", "lease", "budgets", "include", "defaults", "connections", "discover")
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

// standaloneKeys can be checked in a shared table, since no key that a pool adds makes a wrong value right.
var standaloneKeys = []string{"url", "address", "host", "endpoint", "brokers", "region", "layout", "sasl", "offset_reset"}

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
	var problems setting.Problems
	if problems.Nest("", settings.Validate()); d.partial {
		problems = slices.DeleteFunc(problems, func(p setting.Problem) bool { return from[p.Key] == nil || !slices.Contains(standaloneKeys, p.Key) })
	}
	d.validate(path, problems.Err())
	return Adapter{head.Type, settings}
}
