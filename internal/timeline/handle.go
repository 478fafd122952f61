package timeline

// Handle is embedded in a public type, as control.Handle is.
type Handle struct {
	recorder *Recorder
}

// NewHandle wraps a recorder.
func NewHandle(r *Recorder) Handle { return Handle{r} }

func (h Handle) timeline() *Recorder { return h.recorder }

// Of returns the recorder behind a value that embeds a Handle.
func Of(holder interface{ timeline() *Recorder }) *Recorder { return holder.timeline() }
