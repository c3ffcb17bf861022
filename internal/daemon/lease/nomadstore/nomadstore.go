// Package nomadstore keeps the lease in a Nomad variable.
//
// It uses compare-and-set and not variable locks, which Nomad before 1.7 grants to everyone who asks.
package nomadstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/setting"
)

const defaultPath = "qscaled/lease"

var validPath = regexp.MustCompile(`^[\w~-]+(/[\w~-]+)*$`)

// Config is the `lease` table of type nomad. Connection settings left empty come from the NOMAD_* variables.
type Config struct {
	Path string `koanf:"path"`

	Address   string      `koanf:"address"`
	Namespace string      `koanf:"namespace"`
	Region    string      `koanf:"region"`
	Token     string      `koanf:"token"`
	TokenFile string      `koanf:"token_file"`
	TLS       connect.TLS `koanf:"tls"`
}

// Validate reports every mistake, with no I/O.
func (c Config) Validate() error {
	const maxPathLength = 128
	var problems setting.Problems
	switch path := c.path(); {
	case len(path) > maxPathLength || !validPath.MatchString(path):
		problems.Add("path", "must be a variable's path such as %s: at most %d letters, digits and - _ ~ /", defaultPath, maxPathLength)
	case strings.HasPrefix(path+"/", "nomad/") && !strings.HasPrefix(path, "nomad/jobs/"):
		problems.Add("path", "is reserved by Nomad: use one such as %s", defaultPath)
	}
	problems.Nest("", c.connection().Validate())
	return problems.Err()
}

func (c Config) path() string { return strings.Trim(cmp.Or(c.Path, defaultPath), "/") }

func (c Config) connection() nomadconn.Settings {
	return nomadconn.Settings{
		Address: c.Address, Namespace: c.Namespace, Region: c.Region,
		Token: c.Token, TokenFile: c.TokenFile, TLS: c.TLS,
	}
}

// Open does no I/O. The store has its own connection, so that a renewal never queues behind the pools.
func Open(cfg Config) (lease.Store, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	client, err := new(nomadconn.Agents).Open(cfg.connection())
	if err != nil {
		return nil, err
	}
	return &store{client: client, path: cfg.path()}, nil
}

type store struct {
	client *nomadconn.Client
	path   string
}

type variable struct {
	ModifyIndex uint64 `json:",omitempty"`
	Items       struct {
		Record *string `json:"lease"`
	}
}

var errNotVariable = errors.New("the reply is not a Nomad variable: check address or NOMAD_ADDR")

func (s *store) Load(ctx context.Context) (record, version string, err error) {
	var stored variable
	_, err = s.client.Get(ctx, "/v1/var/"+s.path, &stored)
	switch {
	case isAbsent(err):
		return "", "", nil
	case err != nil:
	case stored.ModifyIndex == 0:
		err = errNotVariable
	case stored.Items.Record == nil:
		err = errors.New("it holds something other than a lease: choose another path")
	default:
		return *stored.Items.Record, strconv.FormatUint(stored.ModifyIndex, 10), nil
	}
	return "", "", fmt.Errorf("read variable %s: %w", s.path, err)
}

// isAbsent tells Nomad's own 404 from that of a proxy, or of a Nomad too old to have variables.
func isAbsent(err error) bool {
	refusal, ok := errors.AsType[*nomadconn.Refusal](err)
	return ok && refusal.Status == http.StatusNotFound && strings.Contains(refusal.Message, "variable not found")
}

func (s *store) Swap(ctx context.Context, version, record string) (string, error) {
	index, err := strconv.ParseUint(cmp.Or(version, "0"), 10, 64)
	if err != nil {
		return "", lease.ErrConflict // no variable has such a version
	}
	var next, stored variable
	next.Items.Record = &record
	err = s.client.Put(ctx, fmt.Sprintf("/v1/var/%s?cas=%d", s.path, index), next, &stored)
	switch {
	case nomadconn.HasStatus(err, http.StatusConflict):
		return "", lease.ErrConflict
	case err != nil:
	case stored.ModifyIndex <= index:
		err = errNotVariable
	default:
		return strconv.FormatUint(stored.ModifyIndex, 10), nil
	}
	return "", fmt.Errorf("write variable %s: %w", s.path, err)
}

func (s *store) Close() error { return s.client.Close() }
