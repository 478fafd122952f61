package chaos

import (
	"context"
	"errors"

	"github.com/kraftchaos/kraftchaos/harness"
)

// RevokeACL removes an ACL that was allowed. Healing allows it again, and needs the quorum.
func RevokeACL(acl harness.ACL) Fault {
	return Fault{kind: "revoke-acl"}.with(optUser, acl.User).with(optOperation, acl.Operation).with(optResource, acl.Resource)
}

func (f Fault) acl() harness.ACL {
	return harness.ACL{User: f.options[optUser], Operation: f.options[optOperation], Resource: f.options[optResource]}
}

func (f Fault) checkACL() error {
	if f.kind != "revoke-acl" {
		return nil
	}
	return f.acl().Validate()
}

func planRevokeACL(ctx context.Context, in *injection) (action, error) {
	acl := in.fault.acl()
	if err := in.needQuorum(); err != nil {
		return nil, err
	}
	switch allowed, err := in.cluster.Allows(ctx, acl); {
	case err != nil:
		return nil, err
	case !allowed:
		return nil, errors.New("there is no such ACL; allow it first, spelt in the same way")
	}
	return func(ctx context.Context) error {
		in.lasts = true
		in.repairs = append(in.repairs, func(ctx context.Context) error { return in.cluster.Allow(ctx, acl) })
		return in.cluster.Revoke(ctx, acl)
	}, nil
}
