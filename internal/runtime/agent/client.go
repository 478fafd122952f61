package agent

import (
	"fmt"
	"io"
	"net/rpc"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
)

// Process is what the kernel knows about a JVM.
type Process struct {
	ID int
	// Threads holds the name of each thread, as far as the kernel keeps it.
	Threads []string
	// Stopped is true if every thread is stopped by a signal.
	Stopped bool
	CPU     time.Duration
	// Memory is the proportional set size in bytes, so that shared pages count once.
	Memory int64
	// Dialled holds the remote address of each connection that the process opened.
	Dialled []string
}

// Client calls a Service. Each method is described there.
type Client struct {
	calls *rpc.Client
}

// NewClient returns a client of the agent at the other end of a connection.
func NewClient(connection io.ReadWriteCloser) *Client {
	return &Client{rpc.NewClient(connection)}
}

// Close ends the agent.
func (c *Client) Close() { _ = c.calls.Close() }

// callLimit ends a call to an agent that hangs. Calls take no context, because
// they are quick, and an abandoned call would still take effect unnoticed.
const callLimit = time.Minute

func call[Result, Argument any](c *Client, method string, argument Argument) (Result, error) {
	var result, none Result
	done := make(chan error, 1)
	// Even sending the request blocks if the sidecar has stopped reading.
	go func() { done <- c.calls.Call("Service."+method, argument, &result) }()
	select {
	case err := <-done:
		return result, err
	case <-time.After(callLimit):
		return none, fmt.Errorf("the sidecar did not answer within %s", callLimit)
	}
}

func command[Argument any](c *Client, method string, argument Argument) error {
	_, err := call[Empty](c, method, argument)
	return err
}

// Connect calls [Service.Connect].
func (c *Client) Connect(routes []links.Route) error { return command(c, "Connect", routes) }

// Apply calls [Service.Apply].
func (c *Client) Apply(rule links.Rule) (links.RuleID, error) {
	return call[links.RuleID](c, "Apply", rule)
}

// Status calls [Service.Status].
func (c *Client) Status(id links.RuleID) (links.Status, error) {
	return call[links.Status](c, "Status", id)
}

// Lift calls [Service.Lift].
func (c *Client) Lift(id links.RuleID) (links.Status, error) {
	return call[links.Status](c, "Lift", id)
}

// SetEntrance calls [Service.SetEntrance].
func (c *Client) SetEntrance(entrance Entrance) error { return command(c, "SetEntrance", entrance) }

// RelayDNS calls [Service.RelayDNS].
func (c *Client) RelayDNS() error { return command(c, "RelayDNS", Empty(false)) }

// TakeDropped calls [Service.TakeDropped].
func (c *Client) TakeDropped(door int) (int, error) { return call[int](c, "TakeDropped", door) }

// Write calls [Service.Write].
func (c *Client) Write(files ...File) error { return command(c, "Write", files) }

// Read calls [Service.Read].
func (c *Client) Read(name string) ([]byte, error) { return call[[]byte](c, "Read", name) }

// List calls [Service.List].
func (c *Client) List(dir string) ([]Entry, error) { return call[[]Entry](c, "List", dir) }

// Remove calls [Service.Remove].
func (c *Client) Remove(name string) error { return command(c, "Remove", name) }

// Rename calls [Service.Rename].
func (c *Client) Rename(from, to string) error { return command(c, "Rename", Move{from, to}) }

// Truncate calls [Service.Truncate].
func (c *Client) Truncate(name string, size int64) error {
	return command(c, "Truncate", Entry{name, size})
}

// Inspect calls [Service.Inspect].
func (c *Client) Inspect(marker string) (Process, error) { return call[Process](c, "Inspect", marker) }
