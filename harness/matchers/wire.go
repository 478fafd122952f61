package matchers

import (
	"time"

	"github.com/onsi/gomega/types"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// Each of these matchers takes a history, and is shorthand for Uphold with the check of the same name.

// RefreshAndRetry matches if clients met a stale leader, learnt the new one and were served there in time.
func RefreshAndRetry(refresh check.Refresh) types.GomegaMatcher {
	return Uphold(check.RefreshAndRetry(refresh))
}

// BackOff matches if clients paused for at least this long before they repeated a failed request.
func BackOff(filter wire.Filter, pause time.Duration) types.GomegaMatcher {
	return Uphold(check.BacksOff(filter, pause))
}

// KeepMetadataRate matches if no client sent more than so many Metadata requests in any second.
func KeepMetadataRate(client string, perSecond int) types.GomegaMatcher {
	return Uphold(check.MetadataRate(client, perSecond))
}

// RefreshWithin matches if no client ran for longer than maxAge without asking for Metadata.
func RefreshWithin(client string, maxAge time.Duration) types.GomegaMatcher {
	return Uphold(check.RefreshesWithin(client, maxAge))
}

// Rebootstrap matches if a client that lost its brokers went back to a bootstrap address in time.
func Rebootstrap(client string, within time.Duration) types.GomegaMatcher {
	return Uphold(check.Rebootstraps(client, within))
}

// SeeError matches if a reply had the filter's error. Negated, it matches if there were replies and none had it.
func SeeError(filter wire.Filter) types.GomegaMatcher { return Uphold(check.SawError(filter)) }

// HaveRequests matches if the number of exchanges that match a filter is between least and most. most may be check.Unlimited.
func HaveRequests(filter wire.Filter, least, most int) types.GomegaMatcher {
	return Uphold(check.Requests(filter, least, most))
}
