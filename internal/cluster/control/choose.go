package control

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/docker"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Runtimes are the runtimes' names, in order of preference.
var Runtimes = []string{"docker", "local"}

// candidates narrows the choice when the user said where Kafka comes from, so that no other Kafka runs by surprise.
func candidates(named string) []string {
	image, home := os.Getenv(docker.ImageVariable) != "", os.Getenv(local.HomeVariable) != ""
	switch {
	case named != "":
		return []string{named}
	case image && !home:
		return []string{"docker"}
	case home && !image:
		return []string{"local"}
	}
	return Runtimes
}

// chooseRuntime returns the first runtime that this machine has and that can get Kafka.
func chooseRuntime(ctx context.Context, options Options, cached *cache.Cache) (runtime.Runtime, runtime.Kafka, error) {
	names := candidates(options.Runtime)
	none := errmsg.New(runtime.ErrUnavailable)
	for _, name := range names {
		var kafka runtime.Kafka
		candidate, err := openRuntime(ctx, name, cached)
		if err == nil {
			if kafka, err = candidate.Install(ctx, options.Version); err == nil {
				return candidate, kafka, nil
			}
			candidate.Close()
		}
		if len(names) == 1 || !errors.Is(err, runtime.ErrUnavailable) {
			return nil, kafka, fmt.Errorf("%s runtime: %w", name, err)
		}
		if candidate != nil {
			cached.Say(fmt.Sprintf("skipping the %s runtime: %v", name, err))
		}
		none = none.With(name, err.Error())
	}
	return nil, runtime.Kafka{}, none
}

func openRuntime(ctx context.Context, name string, cached *cache.Cache) (runtime.Runtime, error) {
	if name == "docker" {
		return asRuntime(docker.New(ctx, cached))
	}
	return asRuntime(local.New(ctx, cached))
}

// asRuntime keeps a nil pointer from becoming an interface that is not nil.
func asRuntime[R runtime.Runtime](opened R, err error) (runtime.Runtime, error) {
	if err != nil {
		return nil, err
	}
	return opened, nil
}
