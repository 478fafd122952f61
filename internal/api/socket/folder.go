package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// DirVariable is the environment variable that sets the folder of sockets.
const DirVariable = "KRAFTCHAOS_SOCKETS"

const (
	suffix = ".sock"
	// maxPath is what macOS allows, which is a little less than Linux.
	maxPath = 103
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$`)

// CheckName returns an error if a name is not valid.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a valid name: use up to 40 letters, digits, '.', '_' and '-', starting with a letter or a digit", name)
	}
	return nil
}

// folder returns the user's folder of sockets, and creates it if needed.
func folder() (string, error) {
	dir := os.Getenv(DirVariable)
	if dir == "" {
		dir = filepath.Join(os.TempDir(), fmt.Sprintf("kraftchaos.%d", os.Getuid()))
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = checkPrivate(dir)
	}
	if err != nil {
		return "", errmsg.New(fmt.Errorf("use the folder of control sockets: %w", err)).
			Try("set " + DirVariable + " to a folder that is yours alone (mode 700), or that does not exist yet")
	}
	return dir, nil
}

func pathOf(name string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	dir, err := folder()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name+suffix)
	if len(path) > maxPath {
		return "", errmsg.New(fmt.Errorf("%s is too long for a socket, which allows %d bytes", path, maxPath)).
			Try("use a shorter name, or set " + DirVariable + " to a shorter path")
	}
	return path, nil
}

// lock keeps other processes from replacing a socket between the check that it is dead and its removal.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	file := flock.New(filepath.Join(dir, "lock"))
	if _, err := file.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { _ = file.Unlock() }, nil
}

// List returns the names in use, sorted.
func List(ctx context.Context) ([]string, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	live, _, err := scan(ctx, dir)
	return live, err
}

// Sweep removes the sockets that dead processes left, and returns their names.
func Sweep(ctx context.Context) ([]string, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	_, dead, err := scan(ctx, dir)
	for _, name := range dead {
		err = errors.Join(err, remove(filepath.Join(dir, name+suffix)))
	}
	return dead, err
}

func scan(ctx context.Context, dir string) (live, dead []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), suffix)
		switch {
		case !ours || entry.Type()&fs.ModeSocket == 0:
		case inUse(ctx, filepath.Join(dir, entry.Name())):
			live = append(live, name)
		default:
			dead = append(dead, name)
		}
	}
	return live, dead, err
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
