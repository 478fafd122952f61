package control

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExitReason(t *testing.T) {
	const routine = "[2026-01-01 10:00:00,000] INFO KafkaConfig values:\nnot.indented = 1\n"
	for name, c := range map[string]struct{ output, want string }{
		"an error with its cause, once and without frames": {
			routine + strings.Repeat("[2026-01-01 10:00:01,000] ERROR Exiting (kafka.Kafka$)\nConfigException: Invalid value\n\tat kafka.Kafka.main\n", 2) + routine,
			"ERROR Exiting (kafka.Kafka$)\nConfigException: Invalid value",
		},
		"the JVM's own":   {routine + "Terminating due to java.lang.OutOfMemoryError\n", "Terminating due to java.lang.OutOfMemoryError"},
		"after a trim":    {droppedNotice + routine + "Terminating due to x\n", "Terminating due to x"},
		"before any log":  {"Error: Could not find or load main class\n", "Error: Could not find or load main class"},
		"none: the tail":  {routine, strings.TrimSpace(routine)},
		"a very long one": {"x" + strings.Repeat("é", exitReasonWidth), "x" + strings.Repeat("é", exitReasonWidth/2-1) + "..."},
	} {
		NewWithT(t).Expect(exitReason(c.output)).To(Equal(c.want), name)
	}
}

func TestALogDropsItsOldestWholeLines(t *testing.T) {
	g, line := NewWithT(t), strings.Repeat("x", 999)+"\n"
	var log logBuffer
	for range maxLogBytes/len(line) + 1 {
		_, _ = fmt.Fprint(&log, line)
	}
	position := log.end()
	_, _ = fmt.Fprint(&log, "latest\n")
	g.Expect(log.since(position)).To(Equal("latest\n"))
	g.Expect(len(log.String())).To(BeNumerically("~", maxLogBytes/2, len(line)))
	g.Expect(log.String()[:len(droppedNotice+line)]).To(Equal(droppedNotice + line))
}

func TestTheLastBrokerEpochOutlastsItsLine(t *testing.T) {
	g := NewWithT(t)
	var log logBuffer
	g.Expect(log.brokerEpoch()).To(BeEmpty())
	for _, epoch := range []string{"7", "12"} {
		_, _ = fmt.Fprintln(&log, "INFO Successfully registered broker 1 with broker epoch", epoch)
		g.Expect(log.brokerEpoch()).To(Equal(epoch))
		for range 2 {
			_, _ = fmt.Fprintln(&log, "chatter")
			log.trim()
		}
		g.Expect(log.String()).NotTo(ContainSubstring("registered"))
		g.Expect(log.brokerEpoch()).To(Equal(epoch))
	}
}

func TestAnAwaitedTextIsFoundAcrossWrites(t *testing.T) {
	g := NewWithT(t)
	var log logBuffer
	printed := log.awaitText("Server started")
	_, _ = fmt.Fprint(&log, "Kafka Server st")
	g.Expect(printed).NotTo(BeClosed())
	_, _ = fmt.Fprint(&log, "arted")
	_, _ = fmt.Fprint(&log, "Server started")
	g.Expect(printed).To(BeClosed())
}
