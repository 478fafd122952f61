package docker

import (
	"context"
	"errors"
	"fmt"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
)

// Examine checks what the runtime needs to run a release of Kafka.
func Examine(ctx context.Context, release string, cached *cache.Cache) []runtime.Fact {
	r, err := New(ctx, cached)
	if err != nil {
		return []runtime.Fact{{Label: "engine", Problem: err}}
	}
	defer r.Close()
	name := imageOf(release)
	image := runtime.Fact{Label: "image", Text: name}
	if _, err := r.engine.ImageInspect(ctx, name); err != nil {
		image.Text += " is not in the engine; the first run, or kraftchaos prepare, pulls it"
		image.Problem = r.checkRegistry(ctx, name)
	}
	return []runtime.Fact{{Label: "engine", Text: fmt.Sprintf("%s (%s), %s", r.endpoint, r.architecture, r.product)}, image}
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
		if failed := awaitRemoval(ctx, r.engine, cluster); failed != nil {
			err = errors.Join(err, fmt.Errorf("remove cluster %s: %w", cluster, failed))
		} else {
			removed = append(removed, "the containers, network and volume of cluster "+cluster)
		}
	}
	return removed, err
}
