// Package cache keeps folders that are slow to make, safe against concurrent first use and against damage.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// DirVariable names the variable that moves the cache.
const DirVariable = "KRAFTCHAOS_CACHE"

// Cache is a folder of entries.
type Cache struct {
	root     string
	progress io.Writer
}

// Open returns the user's cache. Slow work is reported to progress.
func Open(progress io.Writer) (*Cache, error) {
	root := os.Getenv(DirVariable)
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, unusable(err)
		}
		root = filepath.Join(base, "kraftchaos")
	}
	root, err := filepath.Abs(root)
	if err == nil {
		err = os.MkdirAll(root, 0o755)
	}
	if err != nil {
		return nil, unusable(err)
	}
	return &Cache{root: root, progress: progress}, nil
}

func unusable(err error) error {
	return errmsg.New(fmt.Errorf("use the cache: %w", err)).Try("set " + DirVariable + " to a writable folder with 500 MB free")
}

// Dir is the cache's folder.
func (c *Cache) Dir() string { return c.root }

// Has reports whether an entry exists and is undamaged.
func (c *Cache) Has(name string) bool { return verify(filepath.Join(c.root, name)) == nil }

// CheckWritable returns an error if no entry could be added.
func (c *Cache) CheckWritable() error {
	probe, err := os.MkdirTemp(c.root, "probe")
	if err != nil {
		return unusable(err)
	}
	return os.Remove(probe)
}

// Key hashes everything that an entry depends on into a part of its name.
func Key(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// Entry says how to make one folder of the cache.
type Entry struct {
	Name string
	// Doing is shown while Build runs, as in "fetching Kafka".
	Doing string
	// Build fills dir. It may leave anything in scratch.
	Build func(ctx context.Context, dir, scratch string) error
}

// Ensure returns the entry's folder, after building it if it is missing or damaged.
func (c *Cache) Ensure(ctx context.Context, entry Entry) (string, error) {
	dir := filepath.Join(c.root, entry.Name)
	if verify(dir) == nil {
		return dir, nil
	}
	unlock, err := c.Lock(ctx, entry.Name, entry.Doing)
	if err != nil {
		return "", err
	}
	defer unlock()
	damage := verify(dir)
	if damage == nil {
		return dir, nil
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		c.Say(fmt.Sprintf("the cached %s is damaged (%v); rebuilding it", entry.Name, damage))
	}
	defer c.Announce(entry.Doing)()
	return dir, build(ctx, entry, dir)
}

func build(ctx context.Context, entry Entry, dir string) error {
	// The name is fixed, so the next holder of the lock clears what a killed one left.
	partial := dir + ".partial"
	staged, scratch := filepath.Join(partial, "entry"), filepath.Join(partial, "scratch")
	defer os.RemoveAll(partial)
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(staged, 0o755), os.MkdirAll(scratch, 0o755)); err != nil {
		return unusable(err)
	}
	if err := entry.Build(ctx, staged, scratch); err != nil {
		// Maven and the compiler report a full disk only as text, and the usual advice for their failures would mislead.
		if strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()) {
			return unusable(fmt.Errorf("%s in %s: %w", entry.Doing, filepath.Dir(dir), syscall.ENOSPC))
		}
		return err
	}
	if err := writeManifest(staged); err != nil {
		return unusable(err)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Rename(staged, dir)); err != nil {
		return unusable(err)
	}
	return nil
}

// Lock takes a file lock that all users of the cache share. doing describes the work, for anyone who has to wait.
func (c *Cache) Lock(ctx context.Context, name, doing string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(c.root, name+".lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		defer c.Announce("waiting for another run that is " + doing)()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("wait for another run that is %s: %w", doing, context.Cause(ctx))
	}
	if err != nil {
		return nil, unusable(err)
	}
	return func() { _ = lock.Unlock() }, nil
}
