package control

import (
	"context"
	"errors"

	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/docker"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

// Candidates returns the runtimes that a start would try, in order. named may be empty.
func Candidates(named string) []string { return candidates(named) }

// Examine checks what a runtime needs to run a version of Kafka. It opens a real site, but fetches no Kafka.
func Examine(ctx context.Context, name, version string, cached *cache.Cache) []runtime.Fact {
	release, err := runtime.Release(version)
	if err != nil {
		return []runtime.Fact{{Label: "Kafka", Problem: err}}
	}
	examine, site := local.Examine, runtime.Fact{Label: "folder", Text: "created, written to and removed"}
	if name == "docker" {
		examine, site = docker.Examine, runtime.Fact{Label: "sidecar", Text: "started, reached and removed"}
	}
	facts := examine(ctx, release, cached)
	// The first fact is the engine, or Java.
	if facts[0].Problem != nil {
		return facts
	}
	site.Problem = trySite(ctx, name, cached)
	return append(facts, site)
}

func trySite(ctx context.Context, name string, cached *cache.Cache) (err error) {
	opened, err := openRuntime(ctx, name, cached)
	if err != nil {
		return err
	}
	c := newCluster(Options{Timeline: timeline.NewRecorder(nil)}, opened, cached)
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.openSite(ctx); err != nil {
		return err
	}
	return errors.Join(c.site.OpenNetwork(), c.site.Agent().Write(agent.File{Path: "doctor"}))
}

// Sweep removes what dead owners left on every runtime that this machine has, and describes each item.
func Sweep(ctx context.Context) (removed []string, err error) {
	removed, err = docker.Sweep(ctx)
	return append(removed, local.Sweep()...), err
}
