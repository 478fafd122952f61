package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// ACL allows one user one operation on one resource.
type ACL struct {
	User string
	// Operation is a Kafka operation in lower case: "read", "write", "describe", "all" and so on.
	Operation string
	// Resource is "topic:NAME", "group:NAME", "transactional-id:NAME" or "cluster". A trailing * matches any suffix.
	Resource string
}

func (a ACL) String() string { return fmt.Sprintf("%s may %s %s", a.User, a.Operation, a.Resource) }

var (
	aclOperations = map[string]kmsg.ACLOperation{
		"all": kmsg.ACLOperationAll, "read": kmsg.ACLOperationRead, "write": kmsg.ACLOperationWrite, "create": kmsg.ACLOperationCreate,
		"delete": kmsg.ACLOperationDelete, "alter": kmsg.ACLOperationAlter, "describe": kmsg.ACLOperationDescribe,
		"describe-configs": kmsg.ACLOperationDescribeConfigs, "alter-configs": kmsg.ACLOperationAlterConfigs, "idempotent-write": kmsg.ACLOperationIdempotentWrite,
	}
	aclResources = map[string]kmsg.ACLResourceType{
		"topic": kmsg.ACLResourceTypeTopic, "group": kmsg.ACLResourceTypeGroup,
		"transactional-id": kmsg.ACLResourceTypeTransactionalId, "cluster": kmsg.ACLResourceTypeCluster,
	}
)

// Validate reports every problem of the ACL that does not depend on a cluster.
func (a ACL) Validate() error {
	_, err := a.creation()
	return err
}

func (a ACL) creation() (kmsg.CreateACLsRequestCreation, error) {
	kind, name, _ := strings.Cut(a.Resource, ":")
	creation := kmsg.CreateACLsRequestCreation{
		Principal: "User:" + a.User, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow, Operation: aclOperations[a.Operation],
		ResourceType: aclResources[kind], ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
	}
	if prefix, wild := strings.CutSuffix(name, "*"); wild && prefix != "" {
		creation.ResourceName, creation.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	var problems []error
	if creation.Operation == 0 {
		problems = append(problems, errmsg.Unknown("operation", a.Operation, slices.Sorted(maps.Keys(aclOperations))))
	}
	switch isCluster := creation.ResourceType == kmsg.ACLResourceTypeCluster; {
	case creation.ResourceType == 0:
		problems = append(problems, errmsg.Unknown("kind of resource", kind, slices.Sorted(maps.Keys(aclResources))))
	case isCluster != (name == ""):
		problems = append(problems, fmt.Errorf("%q is not a resource; write one such as topic:orders, or just cluster", a.Resource))
	case isCluster:
		creation.ResourceName = "kafka-cluster"
	}
	return creation, errors.Join(problems...)
}

func (c *Cluster) checkACL(acl ACL) (kmsg.CreateACLsRequestCreation, error) {
	creation, err := acl.creation()
	switch security := c.config.Security; {
	case !security.ACLs:
		err = errors.New("the cluster checks no ACLs; set Config.Security.ACLs")
	case !slices.Contains(security.Users, acl.User):
		err = errors.Join(err, errmsg.Unknown("restricted user", acl.User, security.Users))
	}
	if err != nil {
		return creation, fmt.Errorf("%w: ACL %q: %w", ErrInvalid, acl, err)
	}
	return creation, nil
}

// Allow adds ACLs, and returns once every serving broker enforces them. It is idempotent.
func (c *Cluster) Allow(ctx context.Context, acls ...ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		creation, err := c.checkACL(acl)
		if err != nil {
			return err
		}
		request.Creations = append(request.Creations, creation)
	}
	err := control.Administer(ctx, c.nodes, request, func(response *kmsg.CreateACLsResponse) (err error) {
		for _, result := range response.Results {
			err = cmp.Or(err, probe.ResponseError(result.ErrorCode, result.ErrorMessage))
		}
		return err
	})
	for _, acl := range acls {
		if err == nil {
			err = c.awaitACL(ctx, acl, true)
		}
	}
	if err != nil {
		return fmt.Errorf("add ACLs: %w", asInvalid(err))
	}
	return nil
}

// Revoke removes an ACL, and returns once no serving broker enforces it. It is idempotent.
// chaos.RevokeACL does the same as a fault, which can be healed.
func (c *Cluster) Revoke(ctx context.Context, acl ACL) error {
	creation, err := c.checkACL(acl)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrDeleteACLsRequest()
	request.Filters = []kmsg.DeleteACLsRequestFilter{filterOf(creation)}
	err = control.Administer(ctx, c.nodes, request, func(response *kmsg.DeleteACLsResponse) error {
		return probe.ResponseError(response.Results[0].ErrorCode, response.Results[0].ErrorMessage)
	})
	if err == nil {
		err = c.awaitACL(ctx, acl, false)
	}
	if err != nil {
		return fmt.Errorf("revoke %q: %w", acl, err)
	}
	return nil
}

func filterOf(acl kmsg.CreateACLsRequestCreation) kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: acl.ResourceType, ResourceName: &acl.ResourceName, ResourcePatternType: acl.ResourcePatternType,
		Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.PermissionType,
	}
}

// Allows reports whether the active controller has exactly this ACL.
func (c *Cluster) Allows(ctx context.Context, acl ACL) (allowed bool, err error) {
	creation, err := c.checkACL(acl)
	if err == nil {
		err = control.Administer(ctx, c.nodes, describeRequest(creation), func(response *kmsg.DescribeACLsResponse) error {
			allowed = len(response.Resources) > 0
			return probe.ResponseError(response.ErrorCode, response.ErrorMessage)
		})
	}
	return allowed, err
}

func describeRequest(acl kmsg.CreateACLsRequestCreation) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: acl.ResourceType, ResourceName: &acl.ResourceName, ResourcePatternType: acl.ResourcePatternType,
		Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.PermissionType,
	}
}

// awaitACL waits for the active controller too, which applies an ACL a moment after it has stored it.
func (c *Cluster) awaitACL(ctx context.Context, acl ACL, applied bool) error {
	creation, _ := acl.creation()
	return c.Await(ctx, fmt.Sprintf("every broker to see the change of %q", acl), func(state State) error {
		var nodes []probe.Address
		if state.HasQuorum() {
			nodes = append(nodes, probe.Controller(state.Quorum.Leader))
		}
		for _, broker := range state.Serving() {
			nodes = append(nodes, probe.Broker(broker.ID))
		}
		for _, node := range nodes {
			response, err := probe.Ask[*kmsg.DescribeACLsResponse](ctx, c.nodes.Prober(), node, describeRequest(creation))
			if err != nil {
				return err
			}
			if response.ErrorCode != 0 || (len(response.Resources) > 0) != applied {
				return fmt.Errorf("node %d has not seen it", node.Node)
			}
		}
		return nil
	})
}
