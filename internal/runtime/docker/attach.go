package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// attached is a connection that writes to a container's standard input, and reads its standard output.
// It goes through the engine's API, so it works wherever the engine can be reached.
type attached struct {
	connection net.Conn
	stdout     *io.PipeReader
	stderr     strings.Builder
	ended      chan struct{}
}

func attach(ctx context.Context, engine *client.Client, id string) (*attached, error) {
	host, err := client.ParseHostURL(engine.DaemonHost())
	if err != nil {
		return nil, err
	}
	// ContainerAttach cannot turn the detach keys off, and Podman looks for them even in binary input.
	request := url.URL{
		Scheme: "http", Host: client.DummyHost, Path: path.Join("/", host.Path, "v"+engine.ClientVersion(), "containers", id, "attach"),
		RawQuery: "stream=1&stdin=1&stdout=1&stderr=1&detachKeys=",
	}
	if host.Scheme == "tcp" {
		request.Host = host.Host
	}
	connection, err := engine.DialHijack(ctx, request.String(), "tcp", nil)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	a := &attached{connection: connection, stdout: reader, ended: make(chan struct{})}
	go func() {
		defer close(a.ended)
		_, err := stdcopy.StdCopy(writer, &a.stderr, connection)
		_ = writer.CloseWithError(cmp.Or(err, errors.New("the container exited")))
	}()
	return a, nil
}

// explainAttach finds out why an attach failed. Podman prepares the container then, but gives
// the reason for a failure only to a start. The caller must remove the container.
func explainAttach(ctx context.Context, engine *client.Client, id string, failure error) error {
	if _, err := engine.ContainerStart(ctx, id, client.ContainerStartOptions{}); err != nil {
		return err
	}
	return errmsg.New(fmt.Errorf("attach to the container: %w", failure)).Try("if there is a proxy in front of the engine, let it pass docker attach")
}

func (a *attached) Read(p []byte) (int, error)  { return a.stdout.Read(p) }
func (a *attached) Write(p []byte) (int, error) { return a.connection.Write(p) }

func (a *attached) Close() error {
	err := errors.Join(a.stdout.Close(), a.connection.Close())
	<-a.ended
	return err
}

// errorOutput closes the connection, and returns the first lines of the container's standard error, where a crash has its cause.
func (a *attached) errorOutput() string {
	_ = a.Close()
	lines := strings.Split(strings.TrimSpace(a.stderr.String()), "\n")
	return strings.Join(lines[:min(len(lines), 5)], "\n")
}
