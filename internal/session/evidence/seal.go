package evidence

import (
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

// Seal is a file's length and checksum when the bundle was closed. It detects truncation at the end of a line,
// and damage that still parses. Verdicts may be appended later, so it covers only the file's start.
type Seal struct {
	Bytes int64  `json:"bytes"`
	CRC32 uint32 `json:"crc32"`
}

// sealOf reads up to limit bytes. A file that does not exist is empty.
func sealOf(path string, limit int64) (Seal, error) {
	disk, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Seal{}, nil
	} else if err != nil {
		return Seal{}, err
	}
	defer disk.Close()
	sum := crc32.NewIEEE()
	length, err := io.Copy(sum, io.LimitReader(disk, limit))
	return Seal{length, sum.Sum32()}, err
}

// checkSeals records which files have been truncated or changed.
func (b *Bundle) checkSeals() error {
	for _, name := range slices.Sorted(maps.Keys(b.seals)) {
		if !filepath.IsLocal(name) {
			continue
		}
		written := b.seals[name]
		switch found, err := sealOf(filepath.Join(b.Dir, name), written.Bytes); {
		case err != nil:
			return err
		case found.Bytes < written.Bytes:
			b.cut(name, fmt.Sprintf("%s has %d of its %d bytes", name, found.Bytes, written.Bytes))
		case found != written:
			b.cut(name, name+" has changed since it was written")
			b.altered = b.altered || judgedFrom(name)
		}
	}
	return nil
}

// judgedFrom reports whether verdicts depend on a file.
func judgedFrom(name string) bool {
	return name == historyFile || name == wireFile || name == verdictsFile
}

// cut records that a file is incomplete or damaged. The first reason is kept, but one that affects verdicts wins.
func (b *Bundle) cut(name, reason string) {
	if b.CutOff == "" || judgedFrom(name) && !b.partial {
		b.CutOff = reason
	}
	b.partial = b.partial || judgedFrom(name)
}
