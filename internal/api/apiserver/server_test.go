package apiserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
)

const echo api.Route[api.Note, api.Note] = "POST /v1/echo"

// serveEcho starts a server without a cluster, under name+"-echo".
func serveEcho(t *testing.T, handler func(context.Context, api.Note) (api.Note, error)) (*apiserver.Server, *apiclient.Client) {
	server := must(apiserver.Listen(t.Context(), name+"-echo"))(t)
	t.Cleanup(server.Close)
	apiserver.Handle(server, echo, handler)
	client := must(apiclient.Connect(t.Context(), name+"-echo"))(t)
	t.Cleanup(client.Close)
	return server, client
}

func TestErrorsKeepTheirKind(t *testing.T) {
	sentinels := []error{harness.ErrInvalid, chaos.ErrNoTraffic, harness.ErrStopped, harness.ErrNoRuntime, api.ErrAlreadyHeld,
		context.DeadlineExceeded, context.Canceled, kerr.NotController}
	kinds := map[error]api.Kind{
		fmt.Errorf("%w: %w", harness.ErrInvalid, api.ErrAlreadyHeld):       api.Invalid,
		fmt.Errorf("%w: %w", chaos.ErrNoTraffic, context.DeadlineExceeded): api.Inconclusive,
		errors.Join(harness.ErrStopped, context.Canceled):                  api.Environment,
		errors.Join(harness.ErrNoRuntime, kerr.NotController):              api.Environment,
		errors.New(harness.ErrInvalid.Error()):                             api.Environment,
	}
	next := make(chan error, 1)
	_, client := serveEcho(t, func(_ context.Context, note api.Note) (api.Note, error) { return note, <-next })
	for original, kind := range kinds {
		next <- original
		partial, err := apiclient.Call(t.Context(), client, echo, api.Note{Text: "half done"})
		if got, ok := errors.AsType[*api.Error](err); !ok || got.Kind != kind || got.Error() != original.Error() || partial.Text != "half done" {
			t.Errorf("%q came back as %#v, with %v", original, err, partial)
		}
		if i := slices.IndexFunc(sentinels, func(s error) bool { return errors.Is(err, s) != errors.Is(original, s) }); i >= 0 {
			t.Errorf("%q gained or lost %q", original, sentinels[i])
		}
	}
}

func TestCloseFreesTheNameAndLetsHandlersRespond(t *testing.T) {
	entered := make(chan struct{})
	server, client := serveEcho(t, func(ctx context.Context, note api.Note) (api.Note, error) {
		close(entered)
		<-ctx.Done()
		if _, err := apiclient.Connect(t.Context(), name+"-echo"); !errors.Is(err, socket.ErrNotFound) {
			return note, fmt.Errorf("the name is not free: %w", err)
		}
		return note, nil
	})
	go func() {
		<-entered
		server.Close()
	}()
	if got, err := apiclient.Call(t.Context(), client, echo, api.Note{Text: "bye"}); err != nil || got.Text != "bye" {
		t.Errorf("got %v, %v", got, err)
	}
}

// This uses a plain HTTP client, as another language would.
func TestBadRequests(t *testing.T) {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, name) }}
	defer transport.CloseIdleConnections()
	send := func(route, body string) *http.Response {
		method, path, _ := strings.Cut(route, " ")
		return must(transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body)))(t)))(t)
	}
	stream := send("POST /v1/leases", `{"name": "by hand"}`)
	defer stream.Body.Close()
	var event api.LeaseEvent
	for events := json.NewDecoder(stream.Body); event.Grant == nil; {
		if err := events.Decode(&event); err != nil || event.Error != nil {
			t.Fatal(err, event.Error)
		}
	}
	lease := fmt.Sprint("/v1/leases/", event.Grant.Lease)
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{"GET /v2/status", "", 404, "does not serve"},
		{"POST /v1/leases", `{"name":`, 400, `"kind":"invalid"`},
		{"POST /v1/leases", `{"jion": true}`, 400, "jion"},
		{"POST /v1/leases", strings.Repeat(" ", api.MaxBody+1), 413, "limit of 1 MiB"},
		{"GET /v1/leases/0/state", "", 404, "the lease has ended"},
		{"GET /v1/leases/mine/state", "", 400, "lease must be an integer"},
		{"DELETE " + lease + "/faults/1", "", 404, "no fault 1"},
		{"GET " + lease + "/jobs/-1", "", 404, "no job -1"},
		{"GET " + lease + "/timeline?events=9999", "", 400, "events must be from 0"},
		{"POST " + lease + "/faults", `{"spelling": "kil node:1"}`, 400, "did you mean"},
	} {
		response := send(c.route, c.body)
		if body := must(io.ReadAll(response.Body))(t); response.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s gave %s: %s", c.route, response.Status, body)
		}
		response.Body.Close()
	}
}
