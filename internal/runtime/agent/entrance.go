package agent

import (
	"net"
	"strconv"
	"sync"

	"github.com/hashicorp/yamux"
)

// Entrance is a port of the sidecar that forwards containers to one of the tap's endpoints.
type Entrance struct {
	Door int
	Open bool
}

// entrances relays the connections of containers to the sidecar's owner.
type entrances struct {
	session *yamux.Session

	mu        sync.Mutex
	listeners map[int]net.Listener
}

func (e *entrances) set(entrance Entrance) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	listener, open := e.listeners[entrance.Door]
	switch {
	case open == entrance.Open:
		return nil
	case open:
		delete(e.listeners, entrance.Door)
		return listener.Close()
	}
	listener, err := listen(EntrancePort(entrance.Door), func(client net.Conn) {
		defer client.Close()
		if toOwner, err := openStream(e.session, strconv.Itoa(entrance.Door)); err == nil {
			join(client, toOwner)
		}
	})
	if err == nil {
		e.listeners[entrance.Door] = listener
	}
	return err
}
