package session

// Handle is embedded in a public type, as control.Handle is.
type Handle struct {
	trial *Session
}

// NewHandle wraps a trial.
func NewHandle(t *Session) Handle { return Handle{t} }

func (h Handle) held() *Session { return h.trial }

// Of returns the trial behind a value that embeds a Handle.
func Of(holder interface{ held() *Session }) *Session { return holder.held() }
