package control

// Handle is embedded in harness.Cluster. It gives this module's packages access to the View without exporting it to users.
type Handle struct {
	cluster View
}

// NewHandle wraps a View.
func NewHandle(c View) Handle { return Handle{c} }

func (h Handle) view() View { return h.cluster }

// ViewOf returns the View of a harness.Cluster.
func ViewOf(cluster interface{ view() View }) View { return cluster.view() }

// Of returns the Cluster behind a harness.Cluster that this process started. It panics on a leased cluster,
// so code that may be given one must use ViewOf.
func Of(cluster interface{ view() View }) *Cluster { return cluster.view().(*Cluster) }
