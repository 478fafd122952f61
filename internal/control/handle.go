package control

// Handle is embedded in a public type, so that this module's packages can reach
// the Cluster behind that type while it gains no exported member.
type Handle struct {
	cluster *Cluster
}

// NewHandle wraps a cluster.
func NewHandle(c *Cluster) Handle { return Handle{c} }

func (h Handle) control() *Cluster { return h.cluster }

// Of returns the Cluster behind a value that embeds a Handle.
func Of(holder interface{ control() *Cluster }) *Cluster { return holder.control() }
