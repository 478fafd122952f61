package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
)

const (
	// The registry part keeps an engine from taking the name for one on Docker Hub.
	sidecarRepository = "kraftchaos.localhost/sidecar"
	sidecarProgram    = "sidecar"
	// userID is the official image's. The sidecar and the JVMs share it, and so their files.
	userID = 1000
)

// sidecarImage returns the name of the sidecar's image, which stays in the engine as a cache.
func (r *Runtime) sidecarImage(ctx context.Context) (string, error) {
	key := sidecarKey(r.architecture)
	image := sidecarRepository + ":" + key
	if _, err := r.engine.ImageInspect(ctx, image); !errdefs.IsNotFound(err) {
		return image, err
	}
	dir, err := r.cache.Ensure(ctx, cache.Entry{
		Name:  "sidecar-" + key,
		Doing: "building the sidecar",
		Build: func(ctx context.Context, dir, scratch string) error {
			if hasPrebuilt(r.architecture) {
				return unpackSidecar(r.architecture, filepath.Join(dir, sidecarProgram))
			}
			return buildSidecar(ctx, r.architecture, startDir, filepath.Join(dir, sidecarProgram), scratch)
		},
	})
	if err != nil {
		return "", err
	}
	unlock, err := r.cache.Lock(ctx, "sidecar-image", "loading the sidecar's image")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := r.engine.ImageInspect(ctx, image); !errdefs.IsNotFound(err) {
		return image, err
	}
	if err := r.importSidecar(ctx, filepath.Join(dir, sidecarProgram), image); err != nil {
		return "", fmt.Errorf("load the sidecar's image: %w", err)
	}
	return image, nil
}

func (r *Runtime) importSidecar(ctx context.Context, program, image string) error {
	binary, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	// A new volume takes its owner from the folder that it is mounted on, provided that is not empty.
	volume := strings.TrimPrefix(agent.SidecarDir, "/")
	headersErr := errors.Join(
		files.WriteHeader(&tar.Header{Name: volume + "/", Typeflag: tar.TypeDir, Mode: 0o755, Uid: userID, Gid: userID}),
		files.WriteHeader(&tar.Header{Name: volume + "/.keep", Mode: 0o644, Uid: userID, Gid: userID}),
		files.WriteHeader(&tar.Header{Name: sidecarProgram, Mode: 0o755, Size: int64(len(binary))}),
	)
	_, err = files.Write(binary)
	if err := errors.Join(headersErr, err, files.Close()); err != nil {
		return err
	}
	progress, err := r.engine.ImageImport(ctx, client.ImageImportSource{Source: &layer, SourceName: "-"}, image,
		client.ImageImportOptions{Platform: specs.Platform{OS: "linux", Architecture: r.architecture}})
	if err != nil {
		return err
	}
	defer progress.Close()
	// The engine reports a failure within the stream, so look for the result.
	response, _ := io.ReadAll(progress)
	if _, err := r.engine.ImageInspect(ctx, image); err != nil {
		return fmt.Errorf("%w; the engine said %s", err, bytes.TrimSpace(response))
	}
	return nil
}
