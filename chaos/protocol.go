package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// Stage is the point at which a protocol fault or a trigger strikes an exchange.
type Stage string

// The stages.
const (
	// Request is before the broker sees it.
	Request = Stage(tap.Request)
	// Reply is after the broker's work, and before the client sees the answer.
	Reply = Stage(tap.Reply)
)

// Error answers requests with an error code in the broker's place. At(Reply) lets the broker do its work first.
//
// This and the other protocol faults strike every client and broker until they are healed.
// See On, Client, Topic, Partition, Skip, Times and Chance, and Active.Hits.
func Error(api wire.API, code wire.Code) Fault {
	return Fault{kind: "error"}.with(optAPI, string(api)).with(optCode, code.String())
}

// Delay keeps requests, or with At(Reply) their replies, for a time. Those behind them on the connection wait too. An empty api is any.
func Delay(api wire.API, delay time.Duration) Fault {
	return ofAPI("delay", api).with(optDelay, delay.String())
}

// Drop loses requests, or with At(Reply) their replies. TCP leaves no gaps, so the connection is reset. An empty api is any.
func Drop(api wire.API) Fault { return ofAPI("drop", api) }

// Hold keeps requests, or with At(Reply) their replies, until the heal. Those behind them wait too. An empty api is any.
func Hold(api wire.API) Fault { return ofAPI("hold", api) }

// Throttle acts as an exceeded quota: replies have this throttle time, and the connection's next request waits for it. An empty api is any.
func Throttle(api wire.API, delay time.Duration) Fault {
	return ofAPI("throttle", api).with(optDelay, delay.String())
}

// StaleMetadata makes Metadata replies keep the leaders and brokers of the moment at which it is injected.
func StaleMetadata() Fault { return Fault{kind: "stale-metadata"} }

// WithholdMetadata leaves Metadata requests unanswered until the heal.
func WithholdMetadata() Fault { return Fault{kind: "withhold-metadata"} }

// CutClient holds all traffic of one client id, as a partition would, and leaves the others alone. A * at its end stands for any text.
func CutClient(id string) Fault { return Fault{kind: "cut-client"}.Client(id) }

// MoveAddresses gives every broker a new advertised address and resets connections to the old ones, as when
// all brokers are replaced. Only the bootstrap addresses stay. After the heal the old and the new ones work.
func MoveAddresses() Fault { return Fault{kind: "move-addresses"} }

func ofAPI(kind string, api wire.API) Fault {
	if api == "" {
		return Fault{kind: kind}
	}
	return Fault{kind: kind}.with(optAPI, string(api))
}

// Client limits a protocol fault to a client id. A * at its end stands for any text.
func (f Fault) Client(id string) Fault { return f.with(optClient, id) }

// Topic limits a protocol fault to the exchanges that name a topic.
func (f Fault) Topic(topic harness.Topic) Fault { return f.with(optTopic, topic.Name) }

// At chooses whether a protocol fault strikes the request, which is the default, or the reply.
func (f Fault) At(stage Stage) Fault { return f.with(optStage, string(stage)) }

// Skip lets the first n exchanges that a protocol fault matches pass.
func (f Fault) Skip(n int) Fault { return f.with(optSkip, strconv.Itoa(n)) }

// Times ends a protocol fault after n hits.
func (f Fault) Times(n int) Fault { return f.with(optTimes, strconv.Itoa(n)) }

// Chance makes a protocol fault hit only this share of its matches, chosen by the cluster's seed.
func (f Fault) Chance(share float64) Fault {
	return f.with(optChance, strconv.FormatFloat(share, 'g', -1, 64))
}

func normalAPI(text string) (string, error) {
	api, err := wire.ParseAPI(text)
	return string(api), err
}

func normalCode(text string) (string, error) {
	code, err := wire.ParseCode(text)
	return code.String(), err
}

func normalChance(text string) (string, error) {
	if share, err := strconv.ParseFloat(text, 64); err == nil && share > 0 && share <= 1 {
		return strconv.FormatFloat(share, 'g', -1, 64), nil
	}
	return "", fmt.Errorf("%q is not a share above 0 and up to 1, such as 0.1", text)
}

// protocolRules are what the kinds mean, before their options. Stage and API stay as they are given here.
var protocolRules = map[string]tap.Rule{
	"error":             {Action: tap.Fail},
	"delay":             {Action: tap.Delay},
	"drop":              {Action: tap.Drop},
	"hold":              {Action: tap.Hold},
	"throttle":          {Action: tap.Throttle, Stage: tap.Reply},
	"stale-metadata":    {Action: tap.Stale, Stage: tap.Reply, Filter: wire.Filter{API: wire.Metadata}},
	"withhold-metadata": {Action: tap.Hold, Filter: wire.Filter{API: wire.Metadata}},
	"cut-client":        {Action: tap.Hold, Stage: tap.Both},
}

// protocolRule returns the rule of a normal protocol fault.
func (f Fault) protocolRule() (tap.Rule, error) {
	rule := protocolRules[f.kind]
	filter, err := syntax.Filter(f.options, "")
	rule.Code, filter.Error, filter.API = filter.Error, 0, cmp.Or(rule.Filter.API, filter.API)
	rule.Filter, rule.Stage = filter, cmp.Or(rule.Stage, tap.Stage(f.options[optStage]), tap.Request)
	rule.Skip, rule.Times, rule.Duration = f.count(optSkip, 0), f.count(optTimes, 0), f.duration(optDelay, 0)
	rule.Chance, _ = strconv.ParseFloat(f.options[optChance], 64)
	// A Metadata request may name no topic, and never names a partition; its reply does.
	if filter.API == wire.Metadata && len(filter.Partitions) > 0 {
		rule.Stage = tap.Reply
	}
	if err != nil {
		return rule, err
	}
	return rule, rule.Validate()
}

func (f Fault) checkProtocol() (err error) {
	if _, isProtocol := protocolRules[f.kind]; isProtocol {
		_, err = f.protocolRule()
	}
	return err
}

func planProtocol(ctx context.Context, in *injection) (action, error) {
	rule, _ := in.fault.protocolRule()
	rule.Name, rule.Brokers = in.fault.String(), in.nodes
	if err := errors.Join(in.needBrokers(in.nodes...), in.needPartitions(rule.Filter)); err != nil {
		return nil, err
	}
	if rule.Action == tap.Stale {
		if in.before.Source == 0 {
			return nil, errors.New("no broker answers, so there is no metadata to keep; heal one first")
		}
		var err error
		if rule.Snapshot, err = in.control.Prober().Metadata(ctx, in.before.Source); err != nil {
			return nil, err
		}
	}
	return func(context.Context) error {
		armed := in.control.Tap().Apply(rule)
		in.hits = armed.Hits
		in.repairs = append(in.repairs, func(context.Context) error {
			armed.Lift()
			return nil
		})
		return nil
	}, nil
}

// needPartitions refuses a filter for a partition that its topic lacks. A topic that is missing may be what a test is about.
func (in *injection) needPartitions(filter wire.Filter) error {
	if known := len(in.before.Topic(filter.Topic)); known > 0 && len(filter.Partitions) > 0 && slices.Max(filter.Partitions) >= known {
		return fmt.Errorf("topic %s has the partitions 0 to %d", filter.Topic, known-1)
	}
	return nil
}

func planMoveAddresses(_ context.Context, in *injection) (action, error) {
	return func(context.Context) error {
		ended, err := in.control.MoveAddresses()
		if err != nil {
			return err
		}
		// A client that was idle meets the move only when it next dials an old address.
		before := in.control.Tap().TurnedAway()
		in.hits = func() int { return ended + in.control.Tap().TurnedAway() - before }
		in.repairs = append(in.repairs, func(context.Context) error {
			in.control.Tap().MoveBack()
			return nil
		})
		return nil
	}, nil
}
