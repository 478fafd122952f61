package docker

import (
	"context"
	"fmt"
	"strings"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// pull reads the engine's progress messages, because that is where it reports a failure once the pull has begun.
func (r *Runtime) pull(ctx context.Context, image string) error {
	defer r.cache.Announce("pulling " + image)()
	progress, err := r.engine.ImagePull(ctx, image, client.ImagePullOptions{RegistryAuth: credentials(ctx, image)})
	if err != nil {
		return err
	}
	for message, err := range progress.JSONMessages(ctx) {
		if err != nil {
			return err
		}
		if message.Error != nil {
			return message.Error
		}
	}
	return nil
}

// checkRegistry asks the engine whether the registry would serve an image. Podman has no such request.
func (r *Runtime) checkRegistry(ctx context.Context, image string) error {
	if r.podman {
		return nil
	}
	ctx, cancel := await.Within(ctx, connectLimit)
	defer cancel()
	if _, err := r.engine.DistributionInspect(ctx, image, client.DistributionInspectOptions{EncodedRegistryAuth: credentials(ctx, image)}); err != nil {
		return imageError(image, err)
	}
	return nil
}

// credentials returns the user's login to an image's registry, or nothing, which is enough for a public image.
func credentials(ctx context.Context, image string) (encoded string) {
	tryTestcontainers(ctx, func(ctx context.Context) {
		if _, login, err := testcontainers.DockerImageAuth(ctx, image); err == nil {
			encoded, _ = authconfig.Encode(login)
		}
	})
	return encoded
}

func imageError(image string, cause error) error {
	next := "check the name and the engine's network"
	if text := strings.ToLower(strings.ReplaceAll(cause.Error(), " ", "")); strings.Contains(text, "toomanyrequests") {
		next = "the registry limits your pulls: use docker login or a mirror"
	}
	return errmsg.New(fmt.Errorf("get image %s: %w", image, cause)).Try(next + ", or set " + ImageVariable + " to an image that the engine has")
}
