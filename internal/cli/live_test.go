package cli

import (
	"bytes"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestClientErrorsAreCounted(t *testing.T) {
	g := NewWithT(t)
	var out bytes.Buffer
	view := newLiveView(&out, true)
	for i, text := range []string{"reset", "no reply", "reset", "reset"} {
		view.noteError(time.Duration(i+1)*time.Second, text)
	}
	g.Expect(view.recent()).To(HavePrefix("client errors\n  +2.000s  no reply\n  +4.000s  reset (3 times)\n"))

	view.printErrors(4 * time.Second)
	view.noteError(5*time.Second, "reset")
	view.printErrors(5 * time.Second)
	g.Expect(out.String()).To(Equal("  +2.000s  client error: no reply\n  +4.000s  client error: reset (3 times)\n"))
	view.printErrors(4*time.Second + errorQuiet)
	g.Expect(out.String()).To(HaveSuffix("  +5.000s  client error: reset\n"))
}

func TestAFrameFitsItsTerminal(t *testing.T) {
	NewWithT(t).Expect(fitted("ééé\nb\nc\n", 2, 2)).To(Equal([]string{"éé", "b"}))
}
