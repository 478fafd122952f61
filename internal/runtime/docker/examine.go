package docker

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Examine checks what the runtime needs to run a release of Kafka.
func Examine(ctx context.Context, release string, cached *cache.Cache) []runtime.Fact {
	r, err := New(ctx, cached)
	if err != nil {
		return []runtime.Fact{{Label: "engine", Problem: err}}
	}
	defer r.Close()
	has := func(image string) bool {
		_, err := r.engine.ImageInspect(ctx, image)
		return err == nil
	}
	name := imageOf(release)
	image := runtime.Fact{Label: "image", Text: name}
	if !has(name) {
		image.Text += " is not in the engine; the first run, or kraftchaos prepare, tries to pull it"
	}
	sidecar, key := runtime.Fact{Label: "sidecar"}, sidecarKey(r.architecture)
	switch goProgram, err := exec.LookPath("go"); {
	case has(sidecarRepository + ":" + key):
		sidecar.Text = "in the engine"
	case hasPrebuilt(r.architecture):
		sidecar.Text = "embedded in this program"
	case cached.Has("sidecar-" + key):
		sidecar.Text = "in the cache"
	case err == nil:
		sidecar.Text = "the first run builds it with " + goProgram
	default:
		sidecar.Problem = errmsg.New(errors.New("found no Go to build it with")).Try("install Go, or a release binary of kraftchaos, which includes it")
	}
	return []runtime.Fact{{Label: "engine", Text: fmt.Sprintf("%s (%s)", r.engine.DaemonHost(), r.architecture)}, image, sidecar}
}

// Sweep removes the clusters of dead owners, and describes each. Without an engine it does nothing.
func Sweep(ctx context.Context) (removed []string, err error) {
	r, err := New(ctx, nil)
	if errors.Is(err, runtime.ErrUnavailable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	dead, err := deadClusters(ctx, r.engine)
	for _, cluster := range dead {
		if failed := removeCluster(ctx, r.engine, cluster); failed != nil {
			err = errors.Join(err, fmt.Errorf("remove cluster %s: %w", cluster, failed))
		} else {
			removed = append(removed, "the containers, network and volume of cluster "+cluster)
		}
	}
	return removed, err
}
