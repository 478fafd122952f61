package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/cluster/classes"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Files in a spare's folder. Spare.java describes them.
const (
	throwawayFile = "throwaway.properties"
	signalFile    = "start"
)

// warmUpLimit is far more than a warm-up takes, even on a starved machine.
const warmUpLimit = time.Minute

// spare is a JVM that warms up on a throwaway server, and then waits to become a node.
type spare struct {
	dir      string
	launched time.Time
	process  runtime.Process
	output   spareOutput
	// stopped is set if a fault ends the node that it was to become, which is no failure of its warm-up.
	stopped atomic.Bool
}

func (c *Cluster) launchSpare(kafka *installed) (*spare, error) {
	s := &spare{dir: fmt.Sprintf("spare-%d", c.nextID()), launched: time.Now(), output: spareOutput{warm: make(chan struct{})}}
	files := []agent.File{
		kafka.logging(s.dir, "INFO"),
		{Path: s.dir + "/Spare.class", Data: []byte(classes.Spare)},
		{Path: s.dir + "/" + throwawayFile, Data: kraft.Encode(c.Subnet().ThrowawayProperties())},
	}
	for _, dir := range []string{kraft.MetadataDir, kraft.DataDir(1)} {
		meta := kraft.Meta(kraft.NamedUUID(s.dir), kraft.Throwaway, kraft.DirectoryID(kraft.Throwaway, 0, dir))
		files = append(files, agent.File{Path: path.Join(s.dir, dir, kraft.MetaFile), Data: meta})
	}
	var err error
	s.process, err = c.launchJVM(c.alive, runtime.Launch{
		Kafka: kafka.with("."), Dir: s.dir, Output: &s.output,
		Arguments: kafka.flags(c.marker(s.dir), "Spare", throwawayFile, propertiesFile, signalFile),
	}, files...)
	if err != nil {
		return nil, err
	}
	go func() {
		<-s.process.Done()
		_ = c.site.Agent().Remove(s.dir) // Otherwise it goes with the site.
	}()
	return s, nil
}

// awaitWarm returns an error if the spare ends or hangs before it is warm.
func (s *spare) awaitWarm(ctx context.Context) error {
	select {
	case <-s.output.warm:
	case <-s.process.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(warmUpLimit):
		return errors.Join(fmt.Errorf("it was not warm after %s", warmUpLimit), kill(s.process, s.process.Done()))
	}
	if s.output.isWarm() {
		return nil
	}
	return fmt.Errorf("it exited with code %d: %s", s.process.Exit().Code, errmsg.Tail(exitReason(s.output.ofWarmUp()), 1))
}

func (s *spare) ended() bool {
	select {
	case <-s.process.Done():
		return true
	default:
		return false
	}
}

// adopt makes a spare a node. One that is still warming up starts the node when it is done.
func (c *Cluster) adopt(ctx context.Context, s *spare, n *node, properties []byte, files []agent.File) error {
	s.output.sendTo(&n.log)
	// Java reads its hosts file at each lookup.
	hosts, err := c.site.Agent().Read(s.dir + "/" + runtime.HostsFile)
	if err == nil {
		err = c.site.Agent().Write(append(files,
			agent.File{Path: s.dir + "/" + runtime.HostsFile, Data: append(hosts, c.Subnet().Hosts(n.id)...)},
			agent.File{Path: s.dir + "/" + propertiesFile, Data: properties},
			agent.File{Path: s.dir + "/" + signalFile},
		)...)
	}
	if err != nil && (s.output.isWarm() || !s.ended()) {
		return errors.Join(err, kill(s.process, s.process.Done()))
	}
	_ = s.process.Rename(ctx, nodeDir(n.id)) // The name is only for people who list containers.
	return nil
}

// inspectSpare leaves out the processor time of the warm-up.
func (c *Cluster) inspectSpare(s *spare) (agent.Process, error) {
	warm := s.output.isWarm()
	process, err := c.site.Agent().Inspect(c.marker(s.dir))
	if warm {
		process.CPU = max(0, process.CPU-s.output.warmUpCPU)
	} else {
		process.CPU = 0
	}
	return process, err
}

var warmLine = regexp.MustCompile(`kraftchaos: warm after (\d+) ms\n`)

// spareOutput keeps what the warm-up prints out of the node's log.
type spareOutput struct {
	// warm is closed at the line that ends the warm-up. The next two are set by then.
	warm      chan struct{}
	warmUpCPU time.Duration
	warmAt    time.Time

	mu     sync.Mutex
	warmUp []byte
	node   io.Writer
}

func (o *spareOutput) Write(p []byte) (int, error) {
	const longestLine = 64
	o.mu.Lock()
	defer o.mu.Unlock()
	rest := p
	if !o.isWarm() {
		o.warmUp = append(o.warmUp, p...)
		tail := o.warmUp[max(0, len(o.warmUp)-len(p)-longestLine):]
		found := warmLine.FindSubmatchIndex(tail)
		if found == nil {
			return len(p), nil
		}
		milliseconds, _ := strconv.Atoi(string(tail[found[2]:found[3]]))
		rest, o.warmUp, o.warmUpCPU = tail[found[1]:], nil, time.Duration(milliseconds)*time.Millisecond
		o.warmAt = time.Now()
		close(o.warm)
	}
	if o.node != nil {
		_, _ = o.node.Write(rest)
	}
	return len(p), nil
}

func (o *spareOutput) isWarm() bool {
	select {
	case <-o.warm:
		return true
	default:
		return false
	}
}

func (o *spareOutput) sendTo(node io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.node = node
}

func (o *spareOutput) ofWarmUp() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.warmUp)
}
