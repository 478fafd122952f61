package fault

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

func TestEveryKindHasAllItsTraits(t *testing.T) {
	g, names := NewWithT(t), map[string]bool{}
	var manual []byte
	for _, page := range []string{"faults.md", "wire.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		g.Expect(err).NotTo(HaveOccurred())
		manual = append(manual, text...)
	}
	for _, k := range kinds {
		g.Expect(names).NotTo(HaveKey(k.name))
		names[k.name] = true
		g.Expect([]int{int(k.subject), int(k.lifetime), int(k.residue), int(k.reach), int(k.records), int(k.counting), int(k.search.Use)}).NotTo(ContainElement(0), k.name)
		g.Expect(k.plan).NotTo(BeNil(), k.name)
		g.Expect(k.search.Weight > 0 && k.search.Aim != 0).To(Equal(k.search.Use != Never), "%s: only a fault for searches has a weight and an aim", k.name)
		g.Expect(k.subject == aPartition || k.subject == aTopic).To(Equal(k.reach == onTopic), "%s: only a fault on a topic has one as its subject", k.name)
		g.Expect(k.counting == notCounted || k.lifetime == untilHealed).To(BeTrue(), "%s: only a heal can report that no traffic came", k.name)
		g.Expect(regexp.MustCompile("`"+k.name+"[` ]").Match(manual)).To(BeTrue(), "%s is not documented", k.name)
	}
}

func mustParse(t *testing.T, spelling string) Fault {
	t.Helper()
	f, err := Parse(spelling)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return f
}

func TestScopeOfASpelling(t *testing.T) {
	const revoke = "revoke-acl user=billing operation=read resource="
	for spelling, want := range map[string]history.Scope{
		"no such fault":        {},
		"kill leader:orders/0": {},
		"move-addresses":       {},
		"isolate node:1 traffic=controller,replication": {},
		"isolate active-controller traffic=client":      {},
		"move-leader orders/2":                          {Topic: "orders", Partitions: []int{2}},
		"elect-unclean orders/0":                        {Topic: "orders", Partitions: []int{0}, Truncates: true},
		"recreate-topic orders":                         {Topic: "orders", Truncates: true},
		"tear-log leader:orders/0":                      {Truncates: true},
		"rolling-restart disk=wiped":                    {Truncates: true},
		"kill coordinator:billing when=reply":           {Group: "billing"},
		"pause majority":                                {Controllers: true},
		"isolate node:1 traffic=controller":             {Controllers: true},
		"cut-link node:1 peer=active-controller":        {Controllers: true},
		"lose-quorum by=cut":                            {Controllers: true},
		"remove-voter node:2":                           {Controllers: true},
		"drop active-controller topic=orders":           {Requests: true},
		revoke + "topic:orders":                         {Topic: "orders", Denies: true},
		revoke + "topic:ord*":                           {Denies: true},
		revoke + "group:billing":                        {Denies: true},
	} {
		NewWithT(t).Expect(ScopeOf(spelling)).To(Equal(want), spelling)
	}
}

func TestOptionsCanMakeAFaultPermanent(t *testing.T) {
	for spelling, want := range map[string]bool{
		"restart node:1 by=kill":     false,
		`kill "coordinator:a set=b"`: false,
		"restart node:1 disk=wiped":  true,
		"restart node:1 kafka=4.4":   true,
		`restart node:1 "set=a=b c"`: true,
		"add-broker":                 true,
	} {
		NewWithT(t).Expect(mustParse(t, spelling).Permanent()).To(Equal(want), spelling)
	}
}

func TestNamesComeFromTheSubjectTheOptionsAndTheTrigger(t *testing.T) {
	for spelling, want := range map[string]Names{
		"cut-link coordinator:a/1 peer=node:2,3":                     {Nodes: []int{2, 3}},
		"partition groups=1,2/3":                                     {Nodes: []int{1, 2, 3}},
		"reassign a/1 replicas=3,1":                                  {Nodes: []int{3, 1}, Partitions: []Partition{{"a", 1}}},
		"move-leader a/1 to=follower:b/0":                            {Partitions: []Partition{{"b", 0}, {"a", 1}}},
		"recreate-topic a":                                           {Topics: []string{"a"}},
		"drop topic=a when=reply when.broker=4 when.partition=b/0,1": {Nodes: []int{4}, Partitions: []Partition{{"b", 0}, {"b", 1}}},
	} {
		NewWithT(t).Expect(fmt.Sprint(mustParse(t, spelling).Names())).To(Equal(fmt.Sprint(want)), spelling)
	}
}

// Words come from the tables themselves, so a new kind or option is covered once it is there.
func TestWhateverParsesHasOneSpelling(t *testing.T) {
	subjects := []string{"", "node:02,1", "leader:orders/+1", "minority", "orders/0", "orders"}
	rapid.Check(t, func(t *rapid.T) {
		for _, k := range kinds {
			words := slices.Clone(k.options.required)
			if len(k.options.optional) > 0 {
				words = append(words, rapid.SliceOfNDistinct(rapid.SampledFrom(k.options.optional), 0, 2, rapid.ID).Draw(t, "options")...)
			}
			for i, name := range words {
				if words[i] += "="; name == OptSet {
					words[i] += "a.b=c"
				} else {
					words[i] += new(Fault).option(name).example
				}
			}
			start := k.name + " " + rapid.SampledFrom(subjects).Draw(t, "subject") + " "
			fault, err := Parse(start + strings.Join(words, " "))
			if err != nil {
				continue
			}
			slices.Reverse(words)
			NewWithT(t).Expect(Parse(start + strings.Join(words, "  "))).To(Equal(fault))
			NewWithT(t).Expect(Parse(fault.String())).To(Equal(fault))
		}
	})
}
