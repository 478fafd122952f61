package kraft

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
)

// Paths within a node's folder.
const (
	DiskDir         = "disk"
	MetadataDir     = DiskDir + "/metadata"
	QuorumStateFile = MetadataDir + "/__cluster_metadata-0/quorum-state"
	MetaFile        = "meta.properties"
)

// DataDir is a broker's n-th data directory, counted from 1.
func DataDir(n int) string { return fmt.Sprintf("%s/data-%d", DiskDir, n) }

// DataDirs returns a node's data directories. A dedicated controller has none.
func (t Topology) DataDirs(node Node) []string {
	var dirs []string
	for n := 1; node.Broker && n <= max(t.LogDirs, 1); n++ {
		dirs = append(dirs, DataDir(n))
	}
	return dirs
}

// UUID identifies a cluster or a directory.
type UUID [16]byte

// NamedUUID derives an id from a name.
func NamedUUID(name string) UUID {
	sum := sha256.Sum256([]byte(name))
	// Avoid a leading dash, which Kafka's tools would read as a flag.
	sum[0] &= 0x7f
	return UUID(sum[:16])
}

func (u UUID) String() string { return base64.RawURLEncoding.EncodeToString(u[:]) }

// DirectoryID identifies a directory on a node's n-th disk, counted from 0. It is
// the same in every cluster, because a dynamic quorum's template holds these ids.
func DirectoryID(node, disk int, dir string) UUID {
	return NamedUUID(fmt.Sprintf("%d/%d/%s", node, disk, dir))
}

// Meta returns the meta.properties of one directory.
func Meta(cluster UUID, node int, directory UUID) []byte {
	return Encode(map[string]string{
		"version":      "1",
		"cluster.id":   cluster.String(),
		"node.id":      strconv.Itoa(node),
		"directory.id": directory.String(),
	})
}

// QuorumFormatFlags returns the quorum flags for kafka-storage format.
// initialVoter is true for a controller that is a voter from the start.
func (t Topology) QuorumFormatFlags(initialVoter bool) []string {
	switch {
	case !t.Dynamic:
		return nil
	case !initialVoter:
		return []string{"--no-initial-controllers"}
	}
	return []string{"--initial-controllers", joinEach(t.Controllers(), func(node int) string {
		return voterAddress(node) + ":" + DirectoryID(node, 0, MetadataDir).String()
	})}
}
