package control

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

// segments returns a partition's log segments on a broker, oldest first.
func (c *Cluster) segments(id int, topic string, partition int) ([]agent.Entry, error) {
	entries, err := c.site.Agent().List(nodeDir(id) + "/" + kraft.DiskDir)
	folder := fmt.Sprintf("%s-%d", topic, partition)
	entries = slices.DeleteFunc(entries, func(entry agent.Entry) bool {
		return path.Ext(entry.Path) != ".log" || path.Base(path.Dir(entry.Path)) != folder
	})
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("node %d holds no replica of %s/%d", id, topic, partition)
	}
	return entries, err
}

// DataDirOf returns the number of the data directory in which a broker keeps a partition.
func (c *Cluster) DataDirOf(id int, topic string, partition int) (int, error) {
	segments, err := c.segments(id, topic, partition)
	if err != nil {
		return 0, err
	}
	for n := range max(c.Topology().LogDirs, 1) {
		if strings.HasPrefix(segments[0].Path, dataDir(id, n+1)+"/") {
			return n + 1, nil
		}
	}
	return 0, fmt.Errorf("node %d keeps %s/%d in a directory that is offline", id, topic, partition)
}

// LogTail returns the last segment of a partition on a broker that is not empty.
func (c *Cluster) LogTail(id int, topic string, partition int) (agent.Entry, error) {
	segments, err := c.segments(id, topic, partition)
	if err != nil {
		return agent.Entry{}, err
	}
	for _, segment := range slices.Backward(segments) {
		if segment.Size > 0 {
			return segment, nil
		}
	}
	return agent.Entry{}, fmt.Errorf("node %d has no record of %s/%d yet", id, topic, partition)
}

// TearLog truncates a partition's log on a broker that is held down by at most
// the given number of bytes, and returns how many were removed.
func (c *Cluster) TearLog(id int, topic string, partition int, bytes int64) (int64, error) {
	if _, err := c.requireDown(id); err != nil {
		return 0, err
	}
	before, err := c.LogTail(id, topic, partition)
	if err != nil {
		return 0, err
	}
	if err := c.site.Agent().Truncate(before.Path, max(before.Size-bytes, 0)); err != nil {
		return 0, err
	}
	after, err := c.site.Agent().List(before.Path)
	if err != nil {
		return 0, err
	}
	return before.Size - after[0].Size, nil
}

func dataDir(id, n int) string { return nodeDir(id) + "/" + kraft.DataDir(n) }

const offlineSuffix = ".unplugged"

// UnplugDir replaces a data directory with a plain file, so that whatever
// the broker opens there fails. Permissions would not stop a broker that is root.
func (c *Cluster) UnplugDir(id, n int) error {
	dir := dataDir(id, n)
	if err := c.site.Agent().Rename(dir, dir+offlineSuffix); err != nil {
		return fmt.Errorf("take directory %d of node %d offline: %w", n, id, err)
	}
	return c.site.Agent().Write(agent.File{Path: dir})
}

// Unplugged reports whether a data directory is offline.
func (c *Cluster) Unplugged(id, n int) bool {
	entries, _ := c.site.Agent().List(dataDir(id, n) + offlineSuffix)
	return len(entries) > 0
}

// ReplugDir undoes UnplugDir on a broker that is held down, unless its disk was wiped meanwhile.
func (c *Cluster) ReplugDir(id, n int) error {
	if _, err := c.requireDown(id); err != nil || !c.Unplugged(id, n) {
		return err
	}
	dir := dataDir(id, n)
	if err := c.site.Agent().Remove(dir); err != nil {
		return err
	}
	return c.site.Agent().Rename(dir+offlineSuffix, dir)
}
