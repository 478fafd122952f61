package chaos

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

func TestProtocolFaultsAndTriggersHaveTheirOneSpelling(t *testing.T) {
	orders := harness.Topic{Name: "orders"}
	for want, fault := range map[string]Fault{
		"error node:2 api=Produce code=NOT_LEADER_OR_FOLLOWER partition=orders/0 stage=reply times=1": Error(wire.Produce, 6).On(Node(2)).Partition(orders, 0).At(Reply).Times(1),
		"delay api=Fetch topic=orders delay=1s skip=3 chance=0.25":                                    Delay(wire.Fetch, time.Second).Topic(orders).Skip(3).Chance(0.25),
		`drop "client=my app*"`:            Drop("").Client("my app*"),
		"hold api=EndTxn":                  Hold("endtxn"),
		"throttle delay=200ms":             Throttle("", 200*time.Millisecond),
		"stale-metadata leader:orders/0":   StaleMetadata().On(LeaderOf(orders, 0)),
		"withhold-metadata client=billing": WithholdMetadata().Client("billing"),
		"cut-client client=billing":        CutClient("billing"),
		"move-addresses":                   MoveAddresses(),
		"kill leader:orders/0 when=reply when.api=Produce when.partition=orders/0 when.code=REQUEST_TIMED_OUT when.skip=9": Kill(LeaderOf(orders, 0)).
			When(Request, wire.Filter{Client: "replaced"}, 0).When(Reply, wire.Filter{API: wire.Produce, Topic: "orders", Partitions: []int{0}, Error: 7}, 9),
	} {
		if parsed, err := Parse(want); err != nil || parsed.String() != want || fault.String() != want {
			t.Errorf("%s is built as %s, and parses as %s: %v", want, fault, parsed, err)
		}
	}
}

func TestAProtocolFaultThatItsAPICannotCarryIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"error api=CreateTopics code=7":               "CreateTopics cannot be answered with an error; use drop",
		"error api=Heartbeat code=16 topic=orders":    "for the whole reply, not for a topic",
		"error api=Produxe code=6":                    `did you mean "Produce"`,
		"error api=Produce code=0":                    "unknown error code",
		"error api=Produce":                           "needs an option such as code=",
		"drop api=JoinGroup topic=orders":             "JoinGroup names no topic",
		"drop topic=orders partition=orders/0":        "remove the option topic",
		"drop chance=1.5":                             "not a share",
		"drop chance=NaN":                             "not a share",
		"throttle api=SaslHandshake delay=1s":         "has no throttle time; use delay",
		"kill node:1 when.api=Produce":                "add when=request or when=reply",
		"kill node:1 when=request when.code=6":        "a request has no error code yet",
		"kill node:1 when=reply when.apy=Produce":     `did you mean "when.api"`,
		"kill node:1 when=reply when.partition=three": "not a topic and a partition",
	} {
		if _, err := Parse(text); !errors.Is(err, harness.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
