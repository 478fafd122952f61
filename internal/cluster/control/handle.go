package control

// Handle is embedded in a public type, so that this module's packages can reach
// the cluster behind that type while it gains no exported member.
type Handle struct {
	cluster View
}

// NewHandle wraps a cluster.
func NewHandle(c View) Handle { return Handle{c} }

func (h Handle) view() View { return h.cluster }

// ViewOf returns what any process can do with the cluster behind a value that embeds a Handle.
func ViewOf(holder interface{ view() View }) View { return holder.view() }

// Of is ViewOf with the primitives of faults. It is nil unless this process runs the cluster.
func Of(holder interface{ view() View }) *Cluster {
	own, _ := holder.view().(*Cluster)
	return own
}
