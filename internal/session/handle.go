package session

// Handle is embedded in kafkatest.Cluster. It gives the conformance kit the Session without exporting it to users.
type Handle struct {
	session *Session
}

// NewHandle wraps a session.
func NewHandle(t *Session) Handle { return Handle{t} }

func (h Handle) held() *Session { return h.session }

// Of returns the session behind a value that embeds a Handle.
func Of(holder interface{ held() *Session }) *Session { return holder.held() }
