//go:build unix

package program

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

func shell(t *testing.T, script string, grace time.Duration) (*Process, *gbytes.Buffer) {
	output := gbytes.NewBuffer()
	command := Command{Args: []string{"sh", "-c", script, "sh", "{topic}@{bootstrap}", "$HOME; x"}, Environment: os.Environ(), Grace: grace}
	p, err := Start(t.Context(), command, Target{Values: map[string]string{"bootstrap": "a:1,b:2", "topic": "orders"}, Output: output, Report: func(Event) {}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(p.Kill)
	return p, output
}

func TestArgumentsAndVariables(t *testing.T) {
	p, output := shell(t, `echo "$1|$2|$KRAFTCHAOS_BOOTSTRAP|$KRAFTCHAOS_TOPIC"`, time.Minute)
	<-p.Exited()
	p.Stop()
	NewWithT(t).Expect(string(output.Contents())).To(Equal("orders@a:1,b:2|$HOME; x|a:1,b:2|orders\n"))
}

func TestEndings(t *testing.T) {
	const idle = "echo ready; while :; do sleep 0.05; done"
	for _, c := range []struct {
		name, script, fault, output string
		early                       bool
		grace                       time.Duration
	}{
		{name: "done", script: "true", early: true},
		{name: "failed", script: "exit 7", early: true, fault: "it exited with status 7 before it was told to stop"},
		{name: "crashed", script: "kill -KILL $$", early: true, fault: "it crashed (signal: killed) before it was told to stop"},
		{name: "terminated", script: idle},
		{name: "terminated as a JVM", script: "trap 'exit 143' TERM; " + idle},
		{name: "failed to flush", script: "trap 'exit 1' TERM; " + idle, fault: "it exited with status 1 when it was told to stop"},
		{name: "flushed in a pipeline", script: "true | (trap 'sleep 0.2; echo flushed; exit' TERM; " + idle + ")", output: "flushed"},
		{name: "hung", script: "trap '' TERM; " + idle, grace: 50 * time.Millisecond, fault: "it hung: it was still running 50ms after SIGTERM, and was killed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			p, output := shell(t, c.script, cmp.Or(c.grace, time.Minute))
			if c.early {
				<-p.Exited()
			} else {
				g.Eventually(output, time.Minute).Should(gbytes.Say("ready"))
			}
			g.Expect(p.Stop().Fault()).To(Equal(c.fault))
			g.Expect(string(output.Contents())).To(ContainSubstring(c.output))
		})
	}
}

func TestInputEndsBeforeSIGTERM(t *testing.T) {
	g := NewWithT(t)
	input, typing := io.Pipe()
	defer typing.Close()
	feed := NewFeed(input)
	for _, line := range []string{"first\n", "second\n"} {
		output := gbytes.NewBuffer()
		p, err := Start(t.Context(), Command{Args: []string{"cat"}, Input: feed, Grace: time.Minute}, Target{Output: output})
		g.Expect(err).NotTo(HaveOccurred())
		_, _ = io.WriteString(typing, line)
		g.Eventually(output, time.Minute).Should(gbytes.Say(line))
		g.Expect(p.Stop().State.Success()).To(BeTrue(), "it must have ended by itself")
	}
}

func TestVerifiableLines(t *testing.T) {
	var events []Event
	var v verifiable
	for line := range strings.Lines(`a log line
{"name":"startup_complete"}
{"name":"producer_send_success","key":null,"value":"0","offset":4,"topic":"t","partition":1}
{"name":"producer_send_success","key":"k","value":"1","offset":-1,"topic":"t","partition":1}
{"name":"producer_send_error","key":null,"value":"2","topic":"t","exception":"class X","message":"timed out"}
{"name":"records_consumed","count":2,"partitions":[{"topic":"t","partition":1,"count":2,"minOffset":4,"maxOffset":5}]}
{"name":"offsets_committed","offsets":[{"topic":"t","partition":1,"offset":9}],"error":"no","success":false}
{"name":"offsets_committed","offsets":[{"topic":"t","partition":1,"offset":6}],"success":true}
{"name":"record_data","key":null,"value":"6","topic":"t","partition":1,"offset":6}
{"name":"records_consumed","count":1,"partitions":[{"topic":"t","partition":1,"count":1,"minOffset":6,"maxOffset":6}]}
{"name":"producer_send_success","value":`) {
		v.read([]byte(line), func(e Event) { events = append(events, e) })
	}
	at := func(offset int64) *history.Position { return &history.Position{Partition: 1, Offset: offset} }
	NewWithT(t).Expect(events).To(Equal([]Event{
		{Kind: Sent, Topic: "t", At: at(4), Record: workload.Record{Value: []byte("0")}},
		{Kind: Sent, Topic: "t", Record: workload.Record{Key: []byte("k"), Value: []byte("1")}},
		{Kind: Sent, Topic: "t", Record: workload.Record{Value: []byte("2")}, Err: errors.New("timed out")},
		{Kind: Processed, Topic: "t", At: at(4)}, {Kind: Processed, Topic: "t", At: at(5)},
		{Kind: Committed, Topic: "t", At: at(6)},
		{Kind: Processed, Topic: "t", At: at(6)},
	}))
}
