package compose

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
)

// secretsDir is where Compose puts secrets. One from a file is a mount, which a
// copy inherits. One from the environment is written into each container.
const secretsDir = "/run/secrets"

// readSecrets archives the files in secretsDir that are not mounts, or returns nil if there are none.
func readSecrets(ctx context.Context, docker *session, original container.InspectResponse) ([]byte, error) {
	mounted := func(file string) bool {
		return slices.ContainsFunc(original.Mounts, func(m container.MountPoint) bool {
			return strings.HasPrefix(file+"/", path.Clean(m.Destination)+"/")
		})
	}
	if original.HostConfig.ReadonlyRootfs || mounted(secretsDir) {
		return nil, nil
	}
	body, _, err := docker.quick.CopyFromContainer(ctx, original.ID, secretsDir)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()

	var archive bytes.Buffer
	from, to := tar.NewReader(body), tar.NewWriter(&archive)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		file := path.Join(path.Dir(secretsDir), header.Name)
		if header.Typeflag != tar.TypeReg || mounted(file) {
			continue
		}
		header.Name, header.Format = file[1:], tar.FormatUnknown
		if err := to.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.Copy(to, from); err != nil {
			return nil, err
		}
	}
	if archive.Len() == 0 {
		return nil, nil
	}
	err = to.Close()
	return archive.Bytes(), err
}

func (b *blueprint) copySecrets(ctx context.Context, id string) error {
	if b.secrets == nil {
		return nil
	}
	if err := b.docker.slow.CopyToContainer(ctx, id, "/", bytes.NewReader(b.secrets), container.CopyToContainerOptions{}); err != nil {
		return fmt.Errorf("copy %s: %w", secretsDir, err)
	}
	return nil
}
