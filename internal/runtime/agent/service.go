// Package agent runs next to the nodes: it owns their links and their files, and reads
// their processes. It runs in the sidecar under Docker, and in this process otherwise.
package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/rpc"
	"os"
	"path"

	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
)

// File is a file's path, with slashes and relative to the cluster's folder, and its content.
type File struct {
	Path string
	Data []byte
}

// Entry is a file's path and size.
type Entry struct {
	Path string
	Size int64
}

// Move is a rename.
type Move struct {
	From, To string
}

// Empty is the argument or the result of a call that has none.
type Empty bool

// Service is the agent's side of each call. Its methods have the shape that net/rpc asks for.
type Service struct {
	root *os.Root
	mesh *links.Mesh
	// entrances is nil where there is no container network.
	entrances *entrances
}

// NewService returns an agent that keeps its files in dir.
func NewService(dir string) (*Service, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Service{root: root, mesh: links.NewMesh()}, nil
}

// Serve answers calls until the connection closes, and then closes the links.
func Serve(s *Service, connection io.ReadWriteCloser) error {
	defer s.root.Close()
	defer s.mesh.Close()
	server := rpc.NewServer()
	if err := server.Register(s); err != nil {
		return err
	}
	server.ServeConn(connection)
	return nil
}

// Connect opens links.
func (s *Service) Connect(routes []links.Route, _ *Empty) error { return s.mesh.Connect(routes) }

// Apply puts a rule in force.
func (s *Service) Apply(rule links.Rule, id *links.RuleID) (err error) {
	*id, err = s.mesh.Apply(rule)
	return err
}

// Status reports on a rule.
func (s *Service) Status(id links.RuleID, status *links.Status) (err error) {
	*status, err = s.mesh.Status(id)
	return err
}

// Lift removes a rule.
func (s *Service) Lift(id links.RuleID, status *links.Status) (err error) {
	*status, err = s.mesh.Remove(id)
	return err
}

// SetEntrance opens or closes a port for containers. It is idempotent.
func (s *Service) SetEntrance(entrance Entrance, _ *Empty) error {
	if s.entrances == nil {
		return errors.New("this cluster has no container network")
	}
	return s.entrances.set(entrance)
}

// Write creates or replaces files, and their folders.
func (s *Service) Write(files []File, _ *Empty) error {
	for _, file := range files {
		if err := s.root.MkdirAll(path.Dir(file.Path), 0o755); err != nil {
			return err
		}
		if err := s.root.WriteFile(file.Path, file.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Read returns a file's content.
func (s *Service) Read(name string, data *[]byte) (err error) {
	*data, err = s.root.ReadFile(name)
	return err
}

// List returns every file below a folder, in lexical order.
func (s *Service) List(dir string, entries *[]Entry) error {
	return fs.WalkDir(s.root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			if info, err = entry.Info(); err == nil {
				*entries = append(*entries, Entry{name, info.Size()})
			}
		}
		// A running node deletes files while they are listed.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Remove deletes a file or a folder, if it exists.
func (s *Service) Remove(name string, _ *Empty) error { return s.root.RemoveAll(name) }

// Rename moves a file or a folder.
func (s *Service) Rename(move Move, _ *Empty) error { return s.root.Rename(move.From, move.To) }

// Truncate shortens a file to the entry's size.
func (s *Service) Truncate(entry Entry, _ *Empty) error {
	file, err := s.root.OpenFile(entry.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(entry.Size), file.Close())
}

// Inspect reads the process whose command line has the given argument.
func (s *Service) Inspect(marker string, process *Process) (err error) {
	if *process, err = inspect(marker); err != nil {
		return fmt.Errorf("read the process: %w", err)
	}
	return nil
}
