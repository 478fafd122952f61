package program

import (
	"fmt"
	"os"

	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
)

// Folder holds the files that are made for a program. Only its owner can enter it, and it does not outlive this process.
type Folder struct {
	Path    string
	janitor *janitor.Janitor
}

// NewFolder makes one, under a name that is swept if the janitor dies too.
func NewFolder() (*Folder, error) {
	dir, err := os.MkdirTemp("", "kraftchaos-"+janitor.Owner()+"-program")
	if err != nil {
		return nil, fmt.Errorf("make a folder for the program's settings: %w; set TMPDIR to a writable folder", err)
	}
	return &Folder{dir, janitor.ForFolder(dir)}, nil
}

// Remove leaves to the janitor what it cannot remove.
func (f *Folder) Remove() {
	if os.RemoveAll(f.Path) == nil {
		f.janitor.Stop()
	}
}
