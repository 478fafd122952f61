//go:build unix

package socket

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func isolate(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "s")
	t.Setenv(DirVariable, dir)
	return dir
}

func listen(t *testing.T, name string) net.Listener {
	t.Helper()
	listener, err := Listen(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// abandon leaves a socket behind, as a killed process does.
func abandon(t *testing.T, name string) {
	listener := listen(t, name).(*net.UnixListener)
	listener.SetUnlinkOnClose(false)
	_ = listener.Close()
}

func TestClose(t *testing.T) {
	isolate(t)
	listener := listen(t, "a")
	conn, err := Dial(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = listener.Close()
	if _, err := Dial(t.Context(), "a"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a closed listener gave %v", err)
	}
}

func TestOneWinner(t *testing.T) {
	isolate(t)
	abandon(t, "a")
	var won atomic.Int32
	var rivals sync.WaitGroup
	for range 8 {
		rivals.Go(func() {
			if listener, err := Listen(t.Context(), "a"); err == nil {
				won.Add(1)
				t.Cleanup(func() { _ = listener.Close() })
			} else if !errors.Is(err, ErrInUse) {
				t.Error(err)
			}
		})
	}
	if rivals.Wait(); won.Load() != 1 {
		t.Errorf("%d rivals got a dead owner's name", won.Load())
	}
}

func TestSweep(t *testing.T) {
	isolate(t)
	listen(t, "living")
	abandon(t, "dead")
	for _, want := range [][]string{{"dead"}, nil} {
		if held, err := List(t.Context()); err != nil || !slices.Equal(held, []string{"living"}) {
			t.Errorf("listed %v, %v", held, err)
		}
		if swept, err := Sweep(t.Context()); err != nil || !slices.Equal(swept, want) {
			t.Errorf("swept %v, %v; want %v", swept, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := isolate(t)
	for _, name := range []string{"", "../a", "a b", "-a", strings.Repeat("a", 41)} {
		if _, err := Listen(t.Context(), name); err == nil || !strings.Contains(err.Error(), "not a valid name") {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
	listen(t, "a")
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is %v, %v", info, err)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := Dial(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "open to other users") {
		t.Errorf("an open folder gave %v", err)
	}
}
