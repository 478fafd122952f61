package docker

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
	"io/fs"
	"os"
)

// carried holds the sidecars of a release binary, which therefore needs no Go. It is empty in any other build.
var carried embed.FS

func carriedName(architecture string) string { return "carried/sidecar-" + architecture + ".gz" }

func carries(architecture string) bool {
	_, err := fs.Stat(carried, carriedName(architecture))
	return err == nil
}

func unpackSidecar(architecture, output string) error {
	packed, err := carried.ReadFile(carriedName(architecture))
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
