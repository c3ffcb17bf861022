package ecs

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
)

// Config names one service. Credentials come from the environment, as for the AWS CLI.
type Config struct {
	// Cluster is a name or an ARN. It defaults to the one in Service's ARN, then to "default".
	Cluster string `koanf:"cluster"`
	// Service is a name or an ARN. See IsSidecar for leaving it unset.
	Service string `koanf:"service"`
	// Region defaults to the one in an ARN, then to the environment's.
	Region string `koanf:"region,lower"`
	// Endpoint replaces AWS's address for every call.
	Endpoint string `koanf:"endpoint"`
	// CloudWatch, true unless set, reads the service's CPU, which AWS charges for.
	CloudWatch *bool `koanf:"cloudwatch"`
	// TaskHealth counts a task as ready only once its health checks pass.
	TaskHealth bool `koanf:"task_health"`
	TLS        TLS  `koanf:"tls"`
	// BusyProbe, if set, protects busy tasks during a scale-down. Its port is a number.
	BusyProbe BusyProbe `koanf:"busy_probe"`
}

// BusyProbe is the type of Config.BusyProbe.
type BusyProbe = busyprobe.Config

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// IsSidecar reports whether the target is the service that this process runs in, as it is
// when Cluster and Service are both unset. Every task of that service then runs a copy.
func (c Config) IsSidecar() bool {
	return strings.TrimSpace(c.Cluster) == "" && strings.TrimSpace(c.Service) == ""
}

// Validate reports every mistake, without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	_, settings := c.resolve(&problems)
	settings.Check(&problems)
	problems.Nest("busy_probe", busyprobe.ValidateForContainers(c.BusyProbe))
	return problems.Err()
}

// ID is equal for two configs that name the same service.
func (c Config) ID() string {
	if c.IsSidecar() {
		return "ecs service of this task"
	}
	service, settings := c.resolve(new(setting.Problems))
	id := "ecs service " + service.String()
	if region := cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")); region != "" {
		id += " in " + region
	}
	if endpoint, err := connect.ParseURL(settings.Endpoint, "https", "http"); err == nil {
		id += " at " + strings.ToLower(endpoint.Host)
	}
	return id
}

// A reference is a cluster or a service.
type reference struct {
	// given goes to ECS as it was written, so that ECS refuses an ARN from another account.
	given string
	name  string
	// region and cluster are whatever an ARN says of them.
	region, cluster string
}

// An address is where a service is found.
type address struct{ cluster, service reference }

func (a address) String() string { return a.cluster.name + "/" + a.service.name }

func (c Config) resolve(problems *setting.Problems) (address, awsconn.Settings) {
	settings := awsconn.Settings{Region: c.Region, Endpoint: awsconn.CleanEndpoint(c.Endpoint), TLS: c.TLS}
	if c.IsSidecar() {
		return address{}, settings
	}
	problems.Require("service", c.Service, "the ECS service to scale; as a sidecar, leave cluster unset too")
	service, err := parseReference("service", c.Service)
	problems.Nest("service", err)
	cluster, err := parseReference("cluster", cmp.Or(strings.TrimSpace(c.Cluster), service.cluster, "default"))
	problems.Nest("cluster", err)
	if service.cluster != "" && err == nil && service.cluster != cluster.name {
		problems.Add("cluster", "is %s, but the service's ARN is in cluster %s: remove cluster", cluster.name, service.cluster)
	}
	for _, region := range []string{cluster.region, service.region} {
		if settings.Region = cmp.Or(settings.Region, region); region != "" && region != settings.Region {
			problems.Add("region", "%s and %s are both named, by region or an ARN: keep one", settings.Region, region)
			break
		}
	}
	return address{cluster, service}, settings
}

var validName = regexp.MustCompile(`^[\w-]{1,255}$`)

// parseReference reads the name or ARN of a "cluster" or a "service".
func parseReference(kind, text string) (reference, error) {
	text = strings.TrimSpace(text)
	if text == "" || validName.MatchString(text) {
		return reference{given: text, name: text}, nil
	}
	if parsed, err := arn.Parse(text); err == nil && parsed.Service == "ecs" {
		path := strings.Split(parsed.Resource, "/")
		found := reference{given: text, name: path[len(path)-1], region: parsed.Region}
		switch {
		case path[0] != kind || !validName.MatchString(found.name):
		case len(path) == 2:
			return found, nil
		case len(path) == 3 && kind == "service":
			found.cluster = path[1]
			return found, nil
		}
	}
	return reference{}, fmt.Errorf("%q is neither the name (letters, digits, - and _) nor the ARN of an ECS %s", text, kind)
}
