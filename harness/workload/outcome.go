package workload

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// ErrRejected, wrapped in a Publish function's error, says that the record was certainly not written.
var ErrRejected = errors.New("rejected")

// definite are the errors that no attempt to send the same record could have escaped.
// NOT_ENOUGH_REPLICAS, say, is not among them: an earlier attempt may have been written.
var definite = []error{
	ErrRejected,
	kerr.MessageTooLarge,
	kerr.RecordListTooLarge,
	kerr.InvalidRecord,
	kerr.InvalidRequiredAcks,
	kerr.InvalidTopicException,
}

func classify(err error) history.Outcome {
	switch {
	case err == nil:
		return history.Acknowledged
	case slices.ContainsFunc(definite, func(target error) bool { return errors.Is(err, target) }):
		return history.Rejected
	default:
		return history.Unknown
	}
}
