//go:build unix

package socket

import (
	"fmt"
	"os"
	"syscall"
)

const errRefused = syscall.ECONNREFUSED

// checkPrivate matters because anyone can make a folder of the expected name in /tmp.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	switch {
	case !info.IsDir():
		return fmt.Errorf("%s is a link or a file, not a folder", dir)
	case !known || int(stat.Uid) != os.Getuid():
		return fmt.Errorf("%s belongs to another user", dir)
	case info.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("%s is open to other users (mode %o)", dir, info.Mode().Perm())
	}
	return nil
}
