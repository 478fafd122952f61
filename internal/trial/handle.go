package trial

// Handle is embedded in a public type, as control.Handle is.
type Handle struct {
	trial *Trial
}

// NewHandle wraps a trial.
func NewHandle(t *Trial) Handle { return Handle{t} }

func (h Handle) held() *Trial { return h.trial }

// Of returns the trial behind a value that embeds a Handle.
func Of(holder interface{ held() *Trial }) *Trial { return holder.held() }
