// Package nomad scales one task group of a Nomad job.
package nomad

import (
	"fmt"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/setting"
)

// Config names a task group. Connection settings left empty come from the NOMAD_* variables.
type Config struct {
	Job string `koanf:"job"`
	// Group may be empty if the job has only one.
	Group string `koanf:"group"`

	Address   string `koanf:"address"`
	Namespace string `koanf:"namespace"`
	Region    string `koanf:"region"`
	Token     string `koanf:"token"`
	TokenFile string `koanf:"token_file"`
	TLS       TLS    `koanf:"tls"`

	BusyProbe BusyProbe `koanf:"busy_probe"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// BusyProbe is the type of Config.BusyProbe.
type BusyProbe = busyprobe.Config

// Validate reports every mistake, with no I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	problems.Require("job", c.Job, "the ID of the Nomad job that runs the workers")
	problems.Nest("", c.connection().Validate())
	problems.Nest("busy_probe", c.BusyProbe.Validate())
	return problems.Err()
}

// ID is equal for two configs that name the same task group in the same way.
func (c Config) ID() string {
	if c.Group == "" {
		return c.ParentID()
	}
	return fmt.Sprintf("%s group %q", c.ParentID(), c.Group)
}

// ParentID is the ID that the config would have with no group. A config with that ID takes the job's only group.
func (c Config) ParentID() string {
	return fmt.Sprintf("nomad %s job %q", c.connection().Scope(), c.Job)
}

func (c Config) connection() nomadconn.Settings {
	return nomadconn.Settings{
		Address: c.Address, Namespace: c.Namespace, Region: c.Region,
		Token: c.Token, TokenFile: c.TokenFile, TLS: c.TLS,
	}
}
