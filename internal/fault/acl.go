package fault

import (
	"context"
	"errors"
)

func prepareRevokeACL(f *Fault) error { return f.acl.Validate() }

func planRevokeACL(ctx context.Context, in *injection) (action, error) {
	acl := in.fault.acl
	if err := in.needQuorum(); err != nil {
		return nil, err
	}
	switch allowed, err := in.cluster.Allows(ctx, acl); {
	case err != nil:
		return nil, err
	case !allowed:
		return nil, errors.New("there is no such ACL; allow it first, with exactly the same user, operation and resource")
	}
	return func(ctx context.Context) error {
		in.repair = func(ctx context.Context) error { return in.cluster.Allow(ctx, acl) }
		return in.cluster.Revoke(ctx, acl)
	}, nil
}
