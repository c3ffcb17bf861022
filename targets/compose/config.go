// Package compose scales a Docker Compose service through the Engine API.
//
// The Engine stores no replica count, so the count is that of the service's
// containers, and a new replica is a copy of one that Compose made.
package compose

import (
	"math"
	"regexp"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
)

var (
	projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	serviceName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
)

// Config names one service of one Compose project.
type Config struct {
	Project string `koanf:"project,lower"`
	Service string `koanf:"service"`
	// Host is the Engine's address. Empty means the Engine that the docker command would use.
	Host string `koanf:"host"`
	TLS  TLS    `koanf:"tls"`
	// CPUs is how many cores count as 100% for a worker with no CPU limit. Zero means one.
	CPUs      float64   `koanf:"cpus"`
	BusyProbe BusyProbe `koanf:"busy_probe"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// BusyProbe is the type of Config.BusyProbe.
type BusyProbe = busyprobe.Config

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	var problems setting.Problems
	problems.Require("project", c.Project, "the name that `docker compose ls` shows")
	if len(problems) == 0 && !projectName.MatchString(c.Project) {
		problems.Add("project", "%q is not a Compose project name: use the one that `docker compose ls` shows", c.Project)
	}
	if !serviceName.MatchString(c.Service) {
		problems.Add("service", "is required: the workers' name under `services:` in the Compose file")
	}
	if c.Host != "" {
		host, err := parseHost(c.Host)
		problems.Nest("host", err)
		if err == nil && c.TLS.IsSet() && (host.Scheme == "unix" || host.Scheme == "http") {
			problems.Add("tls", "does not apply to a %s:// host: remove it, or use tcp://", host.Scheme)
		}
	}
	problems.Nest("tls", c.TLS.Validate())
	if c.CPUs < 0 || math.IsNaN(c.CPUs) || math.IsInf(c.CPUs, 0) {
		problems.Add("cpus", "must be a number of cores above 0, such as 0.5")
	}
	problems.Nest("busy_probe", busyprobe.ValidateForContainers(c.BusyProbe))
	return problems.Err()
}

// ID is equal for two configurations that name the same workers.
func (c Config) ID() string {
	engine := "an unknown Engine"
	if at, err := locate(c.Host, c.TLS); err == nil {
		engine = at.String()
	}
	return "compose " + c.Project + "/" + c.Service + " on " + engine
}
