//go:build linux

package acceptance

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
)

// footprint finds what one process has made, given a temporary folder that only it uses.
type footprint struct {
	t     *testing.T
	owner int
	temp  string
	// label is the owner as its containers name it.
	label string
	// engine is nil on the local runtime.
	engine *client.Client
	// volumes remembers each volume seen on its containers, because anonymous volumes have no label.
	volumes []string
}

func footprintOf(t *testing.T, owner int, temp string) *footprint {
	f := &footprint{t: t, owner: owner, temp: temp, label: ownerLabel(owner)}
	if runtimeUnderTest(t) == harness.Docker {
		f.engine = openEngine(t)
	}
	return f
}

// processes returns the command line of each JVM and janitor on this machine, by process id.
func (f *footprint) processes() map[int]string {
	all, err := procfs.AllProcs()
	expectations(f.t).Expect(err).NotTo(HaveOccurred())
	found := map[int]string{}
	for _, process := range all {
		arguments, _ := process.CmdLine()
		environment, _ := process.Environ()
		marked := slices.ContainsFunc(slices.Concat(arguments, environment), func(text string) bool { return strings.Contains(text, f.temp) })
		if marked && process.PID != f.owner {
			found[process.PID] = strings.Join(arguments, " ")
		}
	}
	return found
}

func ownerLabel(pid int) string {
	machine, _, _ := strings.Cut(janitor.Owner(), ".")
	return machine + "." + strconv.Itoa(pid)
}

func (f *footprint) owned() client.Filters {
	return client.Filters{}.Add("label", "kraftchaos.owner="+f.label)
}

func (f *footprint) containers() []container.Summary {
	if f.engine == nil {
		return nil
	}
	listed, err := f.engine.ContainerList(f.t.Context(), client.ContainerListOptions{All: true, Filters: f.owned()})
	expectations(f.t).Expect(err).NotTo(HaveOccurred())
	for _, c := range listed.Items {
		for _, mounted := range c.Mounts {
			if mounted.Type == mount.TypeVolume && !slices.Contains(f.volumes, mounted.Name) {
				f.volumes = append(f.volumes, mounted.Name)
			}
		}
	}
	return listed.Items
}

// running names the processes and the running containers.
func (f *footprint) running() (names []string) {
	for id, command := range f.processes() {
		names = append(names, "process "+strconv.Itoa(id)+" "+command)
	}
	for _, c := range f.containers() {
		if c.State == container.StateRunning {
			names = append(names, "running container "+c.Command)
		}
	}
	return names
}

// all names everything: processes, files, containers, networks and volumes.
func (f *footprint) all() []string {
	g, names := expectations(f.t), f.running()
	files, err := os.ReadDir(f.temp)
	g.Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		names = append(names, "file "+file.Name())
	}
	if f.engine == nil {
		return names
	}
	for _, c := range f.containers() {
		names = append(names, "container "+c.Names[0])
	}
	networks, err := f.engine.NetworkList(f.t.Context(), client.NetworkListOptions{Filters: f.owned()})
	g.Expect(err).NotTo(HaveOccurred())
	for _, network := range networks.Items {
		names = append(names, "network "+network.Name)
	}
	labelled, err := f.engine.VolumeList(f.t.Context(), client.VolumeListOptions{Filters: f.owned()})
	g.Expect(err).NotTo(HaveOccurred())
	for _, volume := range labelled.Items {
		names = append(names, "volume "+volume.Name)
	}
	for _, name := range f.volumes {
		if _, err := f.engine.VolumeInspect(f.t.Context(), name, client.VolumeInspectOptions{}); err == nil {
			names = append(names, "volume "+name)
		}
	}
	return names
}
