package errmsg

import (
	"errors"
	"io"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnErrorAlignsItsLinesAndKeepsItsCause(t *testing.T) {
	g := NewWithT(t)
	base := New(io.EOF).With("it said", "one\ntwo\n").With("empty", "")
	err := base.Try("again")
	g.Expect(err.Error()).To(Equal("EOF\n    it said      one\n                 two\n    try          again"))
	g.Expect(errors.Is(err, io.EOF)).To(BeTrue())
	g.Expect(base.Error()).NotTo(ContainSubstring("again"), "a shared error must not grow")
}

func TestNearest(t *testing.T) {
	valid := []string{"kill", "stop", "rolling-restart", "restart", "active-controller"}
	for word, want := range map[string]string{"kil": "kill", "KILL": "kill", "sotp": "stop", "rolling": "rolling-restart", "active": "active-controller"} {
		NewWithT(t).Expect(Nearest(word, valid)).To(Equal(want), word)
	}
}

func TestFormatting(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Unknown("fault", "kil", []string{"kill", "stop"})).To(MatchError(`unknown fault "kil"; did you mean "kill"? (valid: kill, stop)`))
	g.Expect(Unknown("topic", "orders", nil)).To(MatchError(`unknown topic "orders"; there are none`))
	g.Expect([]string{Nodes([]int{2}), Nodes([]int{1, 3}), Numbers(nil)}).To(Equal([]string{"node 2", "nodes 1 3", "none"}))
	g.Expect([]string{Tail("a\nb\nc\n", 2), Tail("a", 2)}).To(Equal([]string{"b\nc", "a"}))
}
