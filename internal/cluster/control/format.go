package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const propertiesFile = "server.properties"

// format formats a node's storage without starting a JVM: it writes each directory's
// identity, and copies the rest from a template that Kafka's own tool formatted once.
func (c *Cluster) format(ctx context.Context, spec kraft.Node, kafka *installed, disk int, initialVoter bool) error {
	topology := c.Topology()
	template, err := c.template(ctx, topology, spec, kafka, initialVoter)
	if err != nil {
		return err
	}
	var files []agent.File
	for _, dir := range append(topology.DataDirs(spec), kraft.MetadataDir) {
		// A data directory keeps its id. Under a new one its replicas count as offline until the broker has
		// reported them, and if the broker is unfenced first, a sole replica is never elected again.
		source, generation := kraft.DataDir(1), 0
		if dir == kraft.MetadataDir {
			source, generation = dir, disk
		}
		target := path.Join(nodeDir(spec.ID), dir)
		copied, err := readTree(filepath.Join(template, source), target)
		if err != nil {
			return err
		}
		meta := kraft.Meta(c.ID(), spec.ID, kraft.DirectoryID(spec.ID, generation, dir))
		files = append(append(files, copied...), agent.File{Path: path.Join(target, kraft.MetaFile), Data: meta})
	}
	if err := c.site.Agent().Write(files...); err != nil {
		return fmt.Errorf("format node %d: %w", spec.ID, err)
	}
	return nil
}

// ID is the cluster's id in Kafka.
func (c *Cluster) ID() kraft.UUID { return kraft.NamedUUID(c.name) }

func (c *Cluster) template(ctx context.Context, topology kraft.Topology, spec kraft.Node, kafka *installed, initialVoter bool) (string, error) {
	flags := slices.Concat(topology.QuorumFormatFlags(initialVoter), c.options.FormatFlags)
	roles := strings.Join(spec.Roles(), " and ")
	return c.cache.Ensure(ctx, cache.Entry{
		Name:  "template-" + kafka.Version + "-" + cache.Key(append([]string{kafka.Key, roles}, flags...)...),
		Doing: "formatting storage for a " + roles,
		Build: func(ctx context.Context, dir, _ string) error {
			topology.LogDirs = 1
			outcome, err := c.run(ctx, kafka, Job{
				Arguments: append([]string{"kafka.tools.StorageTool", "format", "--cluster-id", c.ID().String(), "--config", propertiesFile}, flags...),
				Files:     map[string][]byte{propertiesFile: kraft.Encode(topology.Wiring(spec, kraft.Placement{Subnet: c.Subnet()}))},
				collect:   func(from string) error { return c.saveTemplate(from, dir) },
			})
			if err == nil && outcome.ExitCode != 0 {
				return formatFailure(kafka, outcome)
			}
			return err
		},
	})
}

func formatFailure(kafka *installed, outcome Outcome) error {
	next := "check Features and ReleaseVersion, and that this Kafka's jars are complete"
	if strings.Contains(outcome.Output, "UnsupportedClassVersionError") {
		next = "use Java 17 or newer, which Kafka 4 needs"
	}
	return errmsg.New(fmt.Errorf("the storage tool of Kafka %s (%s) exited with code %d", kafka.Version, kafka.Origin, outcome.ExitCode)).
		With("it said", exitReason(outcome.Output)).Try(next)
}

// saveTemplate copies whatever the tool wrote, as that differs between versions.
func (c *Cluster) saveTemplate(from, to string) error {
	entries, err := c.site.Agent().List(path.Join(from, kraft.DiskDir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if path.Base(entry.Path) == kraft.MetaFile {
			continue
		}
		content, err := c.site.Agent().Read(entry.Path)
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimPrefix(entry.Path, from))
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// readTree returns the files below a folder, which may be missing, with their paths moved below target.
func readTree(dir, target string) (files []agent.File, err error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files = append(files, agent.File{Path: path.Join(target, name), Data: content})
		return err
	})
	return files, err
}
