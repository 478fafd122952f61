package chaos

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// subject is what follows a kind in a spelling.
type subject int

const (
	noSubject subject = iota
	aTarget
	optionalTarget
	aPartition
	aTopic
)

// kind is one row of the table of faults.
type kind struct {
	name          string
	subject       subject
	needs, allows []string
	// plan refuses a fault that this cluster cannot take. It changes nothing; the action that it returns does.
	plan func(context.Context, *injection) (action, error)
}

type action func(context.Context) error

var (
	restartOptions = []string{optBy, optDeadline, optDisk, optKafka, optSet}
	linkOptions    = []string{optPeer, optDirection, optTraffic}
	matchOptions   = []string{optClient, optTopic, optPartition, optSkip, optTimes, optChance}
	frameOptions   = append([]string{optStage}, matchOptions...)
)

// kinds is a function because the plans refer back to it.
func kinds() []kind {
	return []kind{
		{"kill", aTarget, nil, []string{optFence}, planKill},
		{"stop", aTarget, nil, []string{optDeadline}, planStop},
		{"pause", aTarget, nil, nil, planPause},
		{"restart", aTarget, nil, restartOptions, planRestart},
		{"rolling-restart", optionalTarget, nil, []string{optBy, optDeadline, optDisk, optSet}, planRollingRestart},
		{"rolling-upgrade", optionalTarget, []string{optKafka}, []string{optBy, optDeadline, optSet}, planRollingRestart},

		{"isolate", aTarget, nil, []string{optDirection, optTraffic}, planLinks},
		{"cut-link", aTarget, []string{optPeer}, []string{optDirection, optTraffic}, planLinks},
		{"partition", optionalTarget, nil, []string{optGroups, optDirection, optTraffic}, planPartition},
		{"bridge", aTarget, nil, []string{optTraffic}, planBridge},
		{"blackhole", aTarget, nil, linkOptions, planLinks},
		{"refuse", aTarget, nil, linkOptions, planLinks},
		{"reset", aTarget, nil, []string{optPeer, optTraffic}, planLinks},
		{"latency", aTarget, []string{optDelay}, append([]string{optJitter}, linkOptions...), planLinks},
		{"bandwidth", aTarget, []string{optRate}, linkOptions, planLinks},
		{"slice", aTarget, []string{optBytes}, linkOptions, planLinks},
		{"flap", aTarget, []string{optPeriod}, linkOptions, planLinks},

		{"error", optionalTarget, []string{optAPI, optCode}, frameOptions, planProtocol},
		{"delay", optionalTarget, []string{optDelay}, append([]string{optAPI}, frameOptions...), planProtocol},
		{"drop", optionalTarget, nil, append([]string{optAPI}, frameOptions...), planProtocol},
		{"hold", optionalTarget, nil, append([]string{optAPI}, frameOptions...), planProtocol},
		{"throttle", optionalTarget, []string{optDelay}, append([]string{optAPI}, matchOptions...), planProtocol},
		{"stale-metadata", optionalTarget, nil, matchOptions, planProtocol},
		{"withhold-metadata", optionalTarget, nil, matchOptions, planProtocol},
		{"cut-client", optionalTarget, []string{optClient}, nil, planProtocol},
		{"move-addresses", noSubject, nil, nil, planMoveAddresses},

		{"lose-quorum", noSubject, nil, []string{optBy}, planLoseQuorum},
		{"add-voter", optionalTarget, nil, nil, planAddVoter},
		{"remove-voter", aTarget, nil, nil, planRemoveVoter},

		{"move-leader", aPartition, nil, []string{optTo}, planMoveLeader},
		{"reassign", aPartition, []string{optReplicas}, nil, planReassign},
		{"elect-preferred", aPartition, nil, nil, planElectPreferred},
		{"elect-unclean", aPartition, nil, nil, planElectUnclean},
		{"recreate-topic", aTopic, nil, nil, planRecreateTopic},
		{"add-broker", noSubject, nil, []string{optRack, optSet}, planAddBroker},
		{"remove-broker", aTarget, nil, nil, planRemoveBroker},

		{"revoke-acl", noSubject, []string{optUser, optOperation, optResource}, nil, planRevokeACL},

		{"fail-log-dir", aTarget, nil, []string{optPartition, optDir}, planFailLogDir},
		{"tear-log", aTarget, nil, []string{optPartition, optBytes}, planTearLog},
	}
}

func kindNamed(name string) (kind, error) {
	var names []string
	for _, k := range kinds() {
		if k.name == name {
			return k, nil
		}
		names = append(names, k.name)
	}
	return kind{}, errmsg.Unknown("fault", name, names)
}

func (k kind) takes(option string) bool {
	return slices.Contains(k.needs, option) || slices.Contains(k.allows, option) || slices.Contains(triggerOptions, option)
}

func (k kind) normalSubject(text string) (string, error) {
	switch {
	case text == "" && (k.subject == noSubject || k.subject == optionalTarget):
		return "", nil
	case k.subject == noSubject:
		return "", fmt.Errorf("%s takes no target; remove %q", k.name, text)
	case k.subject == aPartition:
		return normalPartition(text)
	case k.subject == aTopic && (text == "" || strings.ContainsAny(text, "/:=")):
		return "", fmt.Errorf("%s needs a topic's name, such as orders", k.name)
	case k.subject == aTopic:
		return text, nil
	case text == "":
		return "", fmt.Errorf("%s needs a target, such as node:1 or leader:orders/0", k.name)
	}
	return normalTarget(text)
}

func (k kind) checkSettings(settings map[string]string) error {
	if len(settings) > 0 && !k.takes(optSet) {
		return fmt.Errorf("%s takes no settings; restart does", k.name)
	}
	return errors.Join(kraft.CheckSettings(settings, math.MaxInt)...)
}

// checkCombinations refuses options that are each well formed, and make no sense together.
func (f Fault) checkCombinations() error {
	has := func(name string) bool { return f.options[name] != "" }
	if by := f.options[optBy]; by != "" {
		other := Stopping
		if f.kind == "lose-quorum" {
			other = Cutting
		}
		if _, err := oneOf("means", string(Killing), string(other))(by); err != nil {
			return fmt.Errorf("option %s: %w", optBy, err)
		}
	}
	betweenNodes := has(optPeer) || f.kind == "partition" || f.kind == "bridge"
	switch {
	case f.duration(optJitter, 0) > f.duration(optDelay, 0):
		return errors.New("the jitter is more than the delay, which would make the delay negative; lower it")
	case has(optDeadline) && Means(f.options[optBy]) == Killing:
		return errors.New("a kill has no deadline; remove deadline, or use by=stop")
	case betweenNodes && strings.Contains(f.options[optTraffic], string(Client)):
		return errors.New("no client traffic runs between nodes; use isolate with traffic=client for that")
	case f.kind == "partition" && has(optGroups) == (f.subject != ""):
		return errors.New("partition needs either a target, such as minority, or groups=1,2/3")
	case has(optGroups) && has(optDirection):
		return errors.New("groups have no direction; name a target instead, or remove direction")
	case has(optDir) && has(optPartition):
		return errors.New("dir and partition both name a directory; keep one")
	case f.kind == "tear-log" && f.partitionName() == "":
		return errors.New("tear-log needs a partition; target its leader or follower, or add partition=orders/0")
	}
	return errors.Join(f.checkProtocol(), f.checkTrigger(), f.checkACL())
}

// partitionName is the partition that a disk fault strikes, if it names one.
func (f Fault) partitionName() string {
	if name := f.options[optPartition]; name != "" {
		return name
	}
	if target, _ := parseTarget(f.subject); target.role == roleLeader || target.role == roleFollower {
		return target.argument
	}
	return ""
}
