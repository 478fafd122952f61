package control

import (
	"context"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/docker"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

// Candidates returns the runtimes that a start would try, in order. named may be empty.
func Candidates(named string) []string { return candidates(named) }

// Examine checks what a runtime needs to run a version of Kafka. It starts and fetches nothing.
func Examine(ctx context.Context, name, version string, cached *cache.Cache) []runtime.Fact {
	release, err := runtime.Release(version)
	if err != nil {
		return []runtime.Fact{{Label: "Kafka", Problem: err}}
	}
	if name == "docker" {
		return docker.Examine(ctx, release, cached)
	}
	return local.Examine(ctx, release, cached)
}

// Sweep removes what dead owners left on every runtime that this machine has, and describes each item.
func Sweep(ctx context.Context) (removed []string, err error) {
	removed, err = docker.Sweep(ctx)
	return append(removed, local.Sweep()...), err
}
