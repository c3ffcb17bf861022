package compose

import (
	"cmp"
	"context"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
)

// An imageChoice is the image that copies of a container are made from.
type imageChoice struct {
	// name is the tag if that has not moved since, else the ID, or the tag again if that image is gone.
	name, tag string
	// gone says that the container's own image has been removed, as a rebuild does under the containerd image store.
	gone, tagGone bool
}

func chooseImage(ctx context.Context, docker *session, original container.InspectResponse) imageChoice {
	tag := cmp.Or(original.Config.Labels[labelTag], original.Config.Image)
	tagged, tagErr := docker.quick.ImageInspect(ctx, tag)
	if tagErr == nil && tagged.ID == original.Image {
		return imageChoice{name: tag, tag: tag}
	}
	if _, err := docker.quick.ImageInspect(ctx, original.Image); !errdefs.IsNotFound(err) {
		return imageChoice{name: original.Image, tag: tag}
	}
	return imageChoice{name: tag, tag: tag, gone: true, tagGone: errdefs.IsNotFound(tagErr)}
}
