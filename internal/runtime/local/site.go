package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// A site's folder is named folderPrefix, its owner, a dash and its own name.
const folderPrefix = "kraftchaos-"

type site struct {
	dir     string
	subnet  kraft.Subnet
	claim   []net.Listener
	janitor *janitor.Janitor
	agent   *agent.Client

	// Cancelling alive kills every JVM. running counts the JVMs and the agent.
	alive   context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// Open implements runtime.Runtime. No container can reach a local site.
func (*Runtime) Open(ctx context.Context, name string, _ func(int, net.Conn)) (runtime.Site, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	sweep(temp)
	s := &site{dir: filepath.Join(temp, folderPrefix+janitor.Owner()+"-"+name)}
	s.alive, s.end = context.WithCancel(context.Background())
	s.janitor = janitor.ForFolder(s.dir)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// sweep removes the folders of dead owners. It skips folders that it cannot remove, such as another user's.
func sweep(temp string) (removed []string) {
	entries, _ := os.ReadDir(temp)
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), folderPrefix)
		dir := filepath.Join(temp, entry.Name())
		if owner, _, _ := strings.Cut(rest, "-"); ours && janitor.Gone(owner) && os.RemoveAll(dir) == nil {
			removed = append(removed, dir)
		}
	}
	return removed
}

func (s *site) open(ctx context.Context) error {
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return errmsg.New(fmt.Errorf("make the cluster's folder: %w", err)).Try("set TMPDIR to a writable folder")
	}
	if err := s.claimSubnet(ctx); err != nil {
		return err
	}
	service, err := agent.NewService(s.dir)
	if err != nil {
		return err
	}
	near, far := net.Pipe()
	s.agent = agent.NewClient(near)
	s.running.Go(func() { _ = agent.Serve(service, far) })
	return nil
}

// claimSubnet reserves a loopback range by listening in it. Unlike a lock file,
// that works across users and caches, and ends with the process.
func (s *site) claimSubnet(ctx context.Context) (err error) {
	for _, n := range rand.Perm(254) {
		s.subnet = kraft.Subnet(n + 1)
		if err = s.listenOnClaim(ctx); err == nil {
			return nil
		}
		s.releaseClaim()
	}
	return errmsg.New(fmt.Errorf("reserve a loopback range: %w", err)).
		Try(fmt.Sprintf("stop what listens on ports %d to %d of every address, or use Docker", kraft.ControllerListener, kraft.ObserverListener))
}

func (s *site) listenOnClaim(ctx context.Context) error {
	for _, port := range kraft.Listeners {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", s.subnet.Claim(port))
		if err != nil {
			return err
		}
		s.claim = append(s.claim, listener)
	}
	return nil
}

func (s *site) releaseClaim() {
	for _, listener := range s.claim {
		_ = listener.Close()
	}
	s.claim = nil
}

func (s *site) Agent() *agent.Client            { return s.agent }
func (s *site) Dir() string                     { return s.dir }
func (s *site) Subnet() kraft.Subnet            { return s.subnet }
func (*site) Network() (name, host string)      { return "", "" }
func (*site) OpenNetwork() error                { return nil }
func (*site) Share(file string) (string, error) { return file, nil }
func (*site) Lost() <-chan struct{}             { return nil }

func (*site) OpenAddresses() (none [2]netip.Addr, _ error) {
	return none, errors.New("containers cannot reach a cluster on the local runtime")
}

func (*site) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp4", address)
}

func (s *site) Launch(_ context.Context, launch runtime.Launch) (runtime.Process, error) {
	host, _ := os.Hostname()
	if err := s.agent.Write(launch.Files(host)...); err != nil {
		return nil, err
	}
	dir := filepath.Join(s.dir, launch.Dir)
	command := exec.CommandContext(s.alive, launch.Kafka.Java, launch.JavaArguments(dir)...)
	command.Dir, command.Env = dir, environment()
	command.Stdout, command.Stderr = launch.Output, launch.Output
	return start(command, &s.running)
}

func (s *site) Close() error {
	s.end()
	if s.agent != nil {
		s.agent.Close()
	}
	s.running.Wait()
	s.releaseClaim()
	defer s.janitor.Stop()
	return os.RemoveAll(s.dir)
}
