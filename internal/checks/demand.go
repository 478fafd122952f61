package checks

import (
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// BuiltInPrefix starts the id of each built-in client, unless its options give it another.
const BuiltInPrefix = "kraftchaos-"

// IsBuiltIn reports whether a client id is one that kraftchaos chose.
func IsBuiltIn(client string) bool { return strings.HasPrefix(client, BuiltInPrefix) }

// AnyPartition stands for an unknown partition, or for all of them.
const AnyPartition = -1

// Demand is what one client needs from the cluster. Only an outage that blocks it excuses that client.
type Demand struct {
	Topics    []string
	Partition int
	// Client is empty if its id is unknown.
	Client             string
	Produces, Consumes bool
	// Coordinators are needed by groups and transactions.
	Coordinators bool
}

// BlockedBy reports whether an outage may have kept the client from being served.
func (d Demand) BlockedBy(outage history.Outage) bool {
	switch {
	case !d.mayBe(outage.Client, outage.API):
		return false
	case outage.Topic == "":
		return d.Coordinators
	}
	return slices.Contains(d.Topics, outage.Topic) && (outage.Partition == nil || d.Partition == AnyPartition || *outage.Partition == d.Partition)
}

// mayBe ignores the API for a known client, since a request that is held blocks all others on its connection.
func (d Demand) mayBe(client string, api wire.API) bool {
	switch {
	case client == "":
		return true
	case d.Client != "":
		return d.Client == client
	case api == wire.Produce:
		return d.Produces
	case api == wire.Fetch || api == wire.ShareFetch:
		return d.Consumes
	}
	return true
}
