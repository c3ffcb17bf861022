// Package outside uses the public API as another module would.
package outside

import (
	"context"
	"errors"
	"time"

	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/sources/redis"
	"github.com/qscaled/qscaled/targets/nomad"
)

// Open builds nested settings as literals, which takes a name for each type.
func Open() (scaler.Source, scaler.Target, error) {
	tls := redis.TLS{CAFile: "ca.pem"}
	source, sourceErr := new(redis.Connector).Open(redis.Config{URL: "rediss://cache", Queue: "mail", TLS: tls})
	target, targetErr := new(nomad.Connector).Open(nomad.Config{
		Job: "mail", TLS: tls, BusyProbe: nomad.BusyProbe{Port: "status", Deadline: time.Minute},
	})
	return source, target, errors.Join(sourceErr, targetErr)
}

// Mistakes takes a validation error apart.
func Mistakes(policy scaler.Policy) []scaler.Problem {
	problems, _ := errors.AsType[scaler.Problems](policy.Validate())
	return problems
}

// fixed is a source of the user's own.
type fixed struct{ ready int64 }

var _ scaler.Source = fixed{}

func (f fixed) Read(context.Context) (scaler.Queue, error) { return scaler.Queue{Ready: f.ready}, nil }
func (fixed) Close() error                                 { return nil }
