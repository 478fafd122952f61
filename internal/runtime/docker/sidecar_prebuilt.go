package docker

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
	"io/fs"
	"os"
)

// prebuilt holds the sidecars of a release binary, which therefore needs no Go. It is empty in any other build.
var prebuilt embed.FS

func prebuiltName(architecture string) string { return "carried/sidecar-" + architecture + ".gz" }

func hasPrebuilt(architecture string) bool {
	_, err := fs.Stat(prebuilt, prebuiltName(architecture))
	return err == nil
}

func unpackSidecar(architecture, output string) error {
	packed, err := prebuilt.ReadFile(prebuiltName(architecture))
	if err != nil {
		return err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	program, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	return os.WriteFile(output, program, 0o755)
}
