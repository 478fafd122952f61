package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// manifestName is the file that lists the checksum of each other file in an entry.
const manifestName = "manifest.json"

func writeManifest(dir string) error {
	sums, err := checksums(dir)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(sums)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), encoded, 0o644)
}

// verify reads every byte, because a JVM crashes on a damaged archive rather than report it.
func verify(dir string) error {
	encoded, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return err
	}
	var want map[string]uint32
	if err := json.Unmarshal(encoded, &want); err != nil {
		return errors.New("its manifest is unreadable")
	}
	have, err := checksums(dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if sum, present := have[name]; !present || sum != want[name] {
			return fmt.Errorf("%s is missing or changed", name)
		}
	}
	if len(have) != len(want) {
		return errors.New("it holds an unexpected file")
	}
	return nil
}

func checksums(dir string) (map[string]uint32, error) {
	sums := map[string]uint32{}
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == manifestName {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		_, err = io.Copy(sum, file)
		sums[name] = sum.Sum32()
		return err
	})
	return sums, err
}
