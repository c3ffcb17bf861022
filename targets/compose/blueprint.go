package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
)

const shortIDLength = 12

var anonymousVolume = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A blueprint makes replicas like one that exists. It never changes, so tasks share it.
type blueprint struct {
	docker           *session
	project, service string
	original         container.InspectResponse
	defined          time.Time
	image            imageChoice
	// secrets is a tar archive of what Compose copied into the original, or nil.
	secrets []byte
}

func (t *target) newBlueprint(ctx context.Context, svc service) (*blueprint, error) {
	original, err := inspect(ctx, svc.docker, svc.template)
	if err != nil {
		return nil, err
	}
	plan := &blueprint{
		docker: svc.docker, project: t.cfg.Project, service: t.cfg.Service,
		original: original, defined: svc.template.defined, image: chooseImage(ctx, svc.docker, original),
	}
	if plan.secrets, err = readSecrets(ctx, svc.docker, original); err != nil {
		return nil, fmt.Errorf("read %s in %s: %w", secretsDir, svc.template.name, err)
	}
	return plan, nil
}

func inspect(ctx context.Context, docker *session, r replica) (container.InspectResponse, error) {
	details, err := docker.quick.ContainerInspect(ctx, r.id)
	if err == nil && (details.ContainerJSONBase == nil || details.HostConfig == nil || details.Config == nil || details.NetworkSettings == nil) {
		err = errors.New("the reply is incomplete")
	}
	if err != nil {
		return details, fmt.Errorf("inspect %s: %w", r.name, err)
	}
	return details, nil
}

func (b *blueprint) originalName() string { return strings.TrimPrefix(b.original.Name, "/") }

// name follows the original: Compose 1 and --compatibility join the parts with underscores.
func (b *blueprint) name(number int) string {
	separator := "-"
	if strings.HasPrefix(b.originalName(), b.project+"_"+b.service+"_") {
		separator = "_"
	}
	return b.project + separator + b.service + separator + strconv.Itoa(number)
}

// refusal says why the service cannot have a second container, or is nil.
func (b *blueprint) refusal() error {
	var reasons []string
	if number, _ := strconv.Atoi(b.original.Config.Labels[labelNumber]); b.originalName() != b.name(number) {
		reasons = append(reasons, fmt.Sprintf("remove container_name (%s)", b.originalName()))
	}
	for port, bindings := range b.original.HostConfig.PortBindings {
		for _, binding := range bindings {
			if fixed, _ := strconv.Atoi(binding.HostPort); fixed != 0 {
				reasons = append(reasons, fmt.Sprintf("publish port %s without the fixed host port %d", port.Port(), fixed))
			}
		}
	}
	for name, attached := range b.original.NetworkSettings.Networks {
		if attached != nil && attached.IPAMConfig != nil && attached.IPAMConfig.IPv4Address+attached.IPAMConfig.IPv6Address != "" {
			reasons = append(reasons, "remove the static IP address on network "+name)
		}
	}
	if b.original.Config.MacAddress != "" { //nolint:staticcheck // Only this field tells a chosen address from a generated one.
		reasons = append(reasons, "remove mac_address")
	}
	if len(reasons) == 0 {
		return nil
	}
	slices.Sort(reasons)
	return fmt.Errorf("service %s cannot have more than one container: in the Compose file, %s, then run `docker compose up -d`",
		b.service, strings.Join(slices.Compact(reasons), " and "))
}

func (b *blueprint) create(ctx context.Context, number int) (id string, err error) {
	name := b.name(number)
	// Before API 1.44 a container is created on one network and joins the others afterwards.
	var networking network.NetworkingConfig
	if first := b.firstNetwork(); first != "" {
		networking.EndpointsConfig = map[string]*network.EndpointSettings{first: b.endpointOn(first, name)}
	}
	created, err := b.docker.slow.ContainerCreate(ctx, b.config(number), b.hostConfig(), &networking, nil, name)
	return created.ID, err
}

func (b *blueprint) config(number int) *container.Config {
	config, host := *b.original.Config, b.original.HostConfig
	config.Image = b.image.name
	config.Labels = map[string]string{}
	maps.Copy(config.Labels, b.original.Config.Labels)
	config.Labels[labelNumber], config.Labels[labelClone] = strconv.Itoa(number), strconv.FormatInt(b.defined.Unix(), 10)
	config.Labels[labelTag] = b.image.tag
	delete(config.Labels, labelReplace)

	// The Engine reports values that it filled in itself, and refuses some of them as input.
	if b.isShortID(config.Hostname) || host.NetworkMode.IsContainer() || host.UTSMode.IsHost() {
		inherited := "HOSTNAME=" + config.Hostname // Podman's
		config.Env = slices.DeleteFunc(slices.Clone(config.Env), func(entry string) bool { return entry == inherited })
		config.Hostname = ""
	}
	if host.NetworkMode.IsContainer() {
		config.ExposedPorts = nil
	}
	return &config
}

func (b *blueprint) hostConfig() *container.HostConfig {
	host := *b.original.HostConfig
	// After a recreate, Compose names the anonymous volumes that it carried over. Copies must not share them.
	host.Mounts = slices.Clone(host.Mounts)
	for i, m := range host.Mounts {
		if m.Type == mount.TypeVolume && anonymousVolume.MatchString(m.Source) {
			host.Mounts[i].Source = ""
		}
	}
	// Podman reports the same limit in both forms, and accepts only one.
	if host.NanoCPUs > 0 {
		host.CPUQuota, host.CPUPeriod = 0, 0
	}
	return &host
}

func (b *blueprint) isShortID(name string) bool {
	return len(name) == shortIDLength && strings.HasPrefix(b.original.ID, name)
}

// firstNetwork is the user-defined network that the original was created on, if any.
func (b *blueprint) firstNetwork() string {
	mode := b.original.HostConfig.NetworkMode
	for name, attached := range b.original.NetworkSettings.Networks {
		if attached != nil && network.NetworkBridge != name && mode.IsUserDefined() && (name == string(mode) || attached.NetworkID == string(mode)) {
			return name
		}
	}
	return ""
}

func (b *blueprint) furtherNetworks() []string {
	first := b.firstNetwork()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.original.NetworkSettings.Networks)), func(name string) bool {
		return name == first || !container.NetworkMode(name).IsUserDefined() || b.original.NetworkSettings.Networks[name] == nil
	})
}

// join connects r to a network, unless an earlier attempt did.
func (b *blueprint) join(ctx context.Context, r replica, name string) error {
	err := b.docker.slow.NetworkConnect(ctx, name, r.id, b.endpointOn(name, r.name))
	if err == nil {
		return nil
	}
	if details, failed := inspect(ctx, b.docker, r); failed == nil && details.NetworkSettings.Networks[name] != nil {
		return nil
	}
	return fmt.Errorf("join network %s: %w", name, err)
}

// endpointOn copies the settings that the Compose file gave, and none of the original's addresses or own names.
func (b *blueprint) endpointOn(networkName, containerName string) *network.EndpointSettings {
	original := b.original.NetworkSettings.Networks[networkName]
	aliases := []string{containerName}
	for _, alias := range original.Aliases {
		if alias != b.originalName() && !b.isShortID(alias) {
			aliases = append(aliases, alias)
		}
	}
	return &network.EndpointSettings{Aliases: aliases, Links: original.Links, DriverOpts: original.DriverOpts, GwPriority: original.GwPriority}
}
