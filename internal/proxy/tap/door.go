package tap

import "net/netip"

// Door is one of a broker's addresses. The bootstrap address differs from the advertised one, as
// behind a load balancer: the trace can then tell them apart, and one can move while the other stays.
type Door struct {
	Node, Generation int
	// App is empty for the addresses that any client may use.
	App string
}

// The generations. Those above Home are where addresses move to.
const (
	Bootstrap = 0
	// Home is what the broker itself advertises.
	Home = 1

	doorsPerGeneration = 256
	// generations keeps the entrances' ports below those of the nodes.
	generations = 30
)

// Number tells a door from every other.
func (d Door) Number() int { return d.Generation*doorsPerGeneration + d.Node }

func doorNumbered(number int) Door {
	return Door{Node: number % doorsPerGeneration, Generation: number / doorsPerGeneration}
}

// Advertised is the generation of the doors that replies name.
func (t *Tap) Advertised() int { return int(t.advertised.Load()) }

// NextGeneration is one whose doors are not advertised now.
func (t *Tap) NextGeneration() int { return (t.Advertised()-Home)%generations + Home + 1 }

// Move makes replies name the doors of a generation, which must be open, and retires all
// other advertised ones. It returns how many connections that ended.
func (t *Tap) Move(generation int) (ended int) {
	t.mu.Lock()
	t.moves++
	t.advertised.Store(int64(generation))
	t.mu.Unlock()
	for _, c := range t.journal.live() {
		if t.retired(c.door) {
			c.abort(addressMoved)
			ended++
		}
	}
	return ended
}

// MoveBack undoes one Move. After the last, every door works, so that no client is disturbed again.
func (t *Tap) MoveBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.moves--; t.moves == 0 {
		t.advertised.Store(Home)
	}
}

// TurnedAway counts the connections that were made to a retired door.
func (t *Tap) TurnedAway() int { return int(t.turnedAway.Load()) }

const addressMoved = "the address has moved"

func (t *Tap) retired(door Door) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.moves > 0 && door.Generation != Bootstrap && door.Generation != t.Advertised()
}

// advertisedPort is where the client of a connection is to find a broker now. An app's ports are opened
// when a reply first names them, so that brokers which join or move need nothing more.
func (c *connection) advertisedPort(node int) int {
	door := Door{node, c.tap.Advertised(), c.door.App}
	if c.fromContainer {
		return c.tap.options.EntrancePort(door.Number())
	}
	address := c.tap.Address(door)
	if address == "" && door.App != "" {
		var err error
		if address, err = c.tap.Open(door, 0); err != nil {
			c.abort(err.Error())
		}
	}
	parsed, _ := netip.ParseAddrPort(address)
	return int(parsed.Port())
}

// OpenApp returns bootstrap addresses for one program. Replies on them name only that program's own addresses,
// so all its traffic has its name as App, whatever client ids it uses.
func (t *Tap) OpenApp(name string, brokers []int) (addresses []string, err error) {
	for _, id := range brokers {
		address, err := t.Open(Door{id, Bootstrap, name}, 0)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}
