//go:build unix

package socket

import (
	"context"
	"errors"
	"io"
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

func claim(t *testing.T, name string) *Server {
	t.Helper()
	server, err := Claim(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// abandon leaves a socket behind as a killed owner does.
func abandon(t *testing.T, name string) {
	server := claim(t, name)
	server.listener.(*net.UnixListener).SetUnlinkOnClose(false)
	server.Close()
}

func TestPurposes(t *testing.T) {
	isolate(t)
	server := claim(t, "a")
	for _, purpose := range []string{"one", "two"} {
		server.Handle(purpose, func(_ context.Context, conn net.Conn) { _, _ = io.WriteString(conn, "from "+purpose) })
	}
	for _, purpose := range []string{"one", "two"} {
		conn, err := Dial(t.Context(), "a", purpose)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(conn); string(got) != "from "+purpose {
			t.Errorf("%s answered %q", purpose, got)
		}
		conn.Close()
	}
	if _, err := Dial(t.Context(), "a", "three"); err == nil || !strings.Contains(err.Error(), `does not serve "three"`) {
		t.Errorf("an unknown purpose gave %v", err)
	}
}

func TestClose(t *testing.T) {
	isolate(t)
	server := claim(t, "a")
	server.Handle("idle", func(_ context.Context, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	conn, err := Dial(t.Context(), "a", "idle")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	server.Close()
	if _, err := Dial(t.Context(), "a", "idle"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a closed server gave %v", err)
	}
}

func TestOneWinner(t *testing.T) {
	isolate(t)
	abandon(t, "a")
	var won atomic.Int32
	var rivals sync.WaitGroup
	for range 8 {
		rivals.Go(func() {
			if server, err := Claim(t.Context(), "a"); err == nil {
				won.Add(1)
				t.Cleanup(server.Close)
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
	claim(t, "living")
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
		if _, err := Claim(t.Context(), name); err == nil || !strings.Contains(err.Error(), "not a valid name") {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
	claim(t, "a")
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is %v, %v", info, err)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := Dial(t.Context(), "a", "any"); err == nil || !strings.Contains(err.Error(), "open to other users") {
		t.Errorf("an open folder gave %v", err)
	}
}
