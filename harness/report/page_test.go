//go:build unix

package report_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/report"
)

func TestThePageInChromium(t *testing.T) {
	b := startBrowser(t)
	crash := runOf(leaderCrash(), check.NoLoss, check.NoDuplicates)
	crash.Output = "published 417 orders"
	crash.Logs = map[int]string{
		1: logLine(at(2000), "INFO all is well") + logLine(at(4400), "WARN Fencing broker 2"),
		3: logLine(at(4430), "INFO Leader orders-7f3a-0 starts"),
	}
	// xOf is where a time of the crash lies while the whole run is shown. Node 1 is up throughout.
	xOf := func(seconds float64) float64 {
		lane := b.find("#nodes .span")
		return lane.left + (lane.right-lane.left)*seconds/8
	}
	const before, after = " li:has(+ .now)", " .now + li"

	t.Run("shows the run on one axis", func(t *testing.T) {
		g := b.open(t, crash)
		g.Expect(b.texts("#nodes text")).To(Equal([]string{
			"node 1 combined", "up, active controller", "node 2 combined", "up", "down", "fenced", "node 3 combined", "up", "paused",
		}))
		g.Expect(b.texts("#partitions text")).To(Equal([]string{"orders-7f3a/0", "leader 2, ISR 1 2 3", "leader 3, ISR 1 3"}))
		g.Expect(b.texts("#faults text, #outages text")).To(Equal([]string{"fault", "kill leader:orders-7f3a/0 (node 2)", "could not serve", "orders-7f3a/0 has no leader"}))
		g.Expect(b.texts("#errors .label, #clients .label")).To(Equal([]string{"NOT_LEADER_OR_FOLLOWER", "send unknown", "billing"}))
		g.Expect(b.texts("#marks text")).To(Equal([]string{"#101 acknowledged ← first missing record"}))
		g.Expect(b.texts("#acked title")).To(ContainElement("+6.000s to +6.100s\nacked 100/s\nmissing 0/s"))
		g.Expect(b.texts("#latency title")).To(ContainElement("+6.000s to +6.100s\nslowest 2 ms\nmean 2 ms"))
		g.Expect(b.texts("#output, #facts dd")).To(Equal([]string{"published 417 orders", "8841"}))
		for selector, seconds := range map[string]float64{
			".band": 2.11, "#outages .span": 2.11, "#nodes .down": 2.2, "#partitions .short": 4.42, "#acked .line.missing": 2.1,
			"#errors .error": 2.15, "#clients .refresh": 4.45, "#marks line": 2.104,
		} {
			g.Expect(b.find(selector).left).To(BeNumerically("~", xOf(seconds), 2), selector)
		}
	})

	t.Run("opens at the first mark, and a click shows another moment", func(t *testing.T) {
		g := b.open(t, crash)
		g.Expect(b.texts("#cursor, #exchanges" + before)).To(Equal([]string{"+2.104s", "+2.104s 2.0 ms billing -> node 2 Produce v13 acks=1, orders-7f3a/0 offset 100"}))

		b.drag(xOf(4.415), xOf(4.415), b.find("#nodes .span").y)
		g.Expect(b.texts("#logs" + before + ", #logs" + after)).To(Equal([]string{"+4.400s node 1 WARN Fencing broker 2", "+4.430s node 3 INFO Leader orders-7f3a-0 starts"}))
		g.Expect(b.texts("#exchanges" + after)).To(ConsistOf(HaveSuffix("Metadata v13, orders-7f3a/0 leader 3")))
		g.Expect(b.texts("#state")).To(ConsistOf("kill leader:orders-7f3a/0 (node 2) · node 2 combined: down"))
		g.Expect(b.find("#exchanges .now").y).To(BeNumerically("~", b.find("#exchanges").y, 20), "the moment is scrolled into view")

		b.click("#errors .error")
		g.Expect(b.texts("#exchanges" + before)).To(ConsistOf(MatchRegexp(`^\+2.150s .* NOT_LEADER_OR_FOLLOWER$`)))
		b.click("#events li:last-child")
		g.Expect(b.texts("#cursor")).To(ConsistOf("+5.870s"))
	})

	t.Run("filters the lists", func(t *testing.T) {
		g := b.open(t, crash)
		b.click("#no-routine")
		g.Expect(b.texts("#exchanges .text")).To(HaveLen(7))
		g.Expect(b.texts("#logs .text")).To(ConsistOf("WARN Fencing broker 2"))
		b.click("#search")
		b.call("Input.insertText", object{"text": "metadata"})
		g.Expect(b.texts("#exchanges .text")).To(ConsistOf(ContainSubstring("Metadata v13")))
	})

	t.Run("zooms", func(t *testing.T) {
		g := b.open(t, crash)
		axis := func() []string { return b.texts("#axis text") }
		whole, lane, mark := axis(), b.find("#nodes .span"), b.find("#marks line").middle
		g.Expect(whole).To(ContainElements(HavePrefix("+0"), HavePrefix("+8")))

		b.drag(xOf(4.96), xOf(4.04), lane.y)
		g.Expect(axis()).To(And(ContainElements("+4.1s", "+4.9s"), HaveEach(HavePrefix("+4."))))
		g.Expect(b.texts("#marks text")).To(BeEmpty())
		b.drag(lane.middle, lane.middle, lane.y)
		g.Expect(b.texts("#cursor")).To(ConsistOf(MatchRegexp(`^\+4\.(49|50)`)))
		b.click("#later")
		g.Expect(axis()).To(ContainElement("+5.3s"))
		b.click("#to-mark")
		g.Expect(b.find("#marks line").middle).To(BeNumerically("~", lane.middle, 2))
		b.click("#zoom-all")
		g.Expect(axis()).To(Equal(whole))

		for range 12 {
			b.click("#zoom-in")
		}
		g.Expect(axis()).To(HaveEach(HavePrefix("+2.10")))
		g.Expect(b.find("#marks line").middle).To(BeNumerically("~", mark, 2), "the cursor stays where it is")
		for range 12 {
			b.click("#zoom-out")
		}
		g.Expect(axis()).To(Equal(whole))

		const ctrl = 2
		b.call("Input.dispatchMouseEvent", object{"type": "mouseWheel", "x": lane.right - 2, "y": lane.y, "deltaX": 0, "deltaY": -100, "modifiers": ctrl})
		g.Eventually(axis).WithTimeout(time.Minute).Should(HaveEach(Not(MatchRegexp(`^\+[012]`))))
	})

	t.Run("keeps users' text as text", func(t *testing.T) {
		const hostile = `</script></title></pre><!--<img src=x onerror=console.log(1)>"'&amp;{{.}}`
		g := b.open(t, crowded(hostile, 3))
		b.click("#errors .error")
		g.Expect(b.texts("img, [onerror]")).To(BeEmpty())
		g.Expect(b.texts("script")).To(HaveLen(2))
		for _, selector := range []string{
			"head title", "h1", ".subject", "#cut-off", "header pre", "header dd", "#others li", "#marks title", "#faults title", "#outages title", "#nodes title",
			"#partitions title", "#clients title", "#state", "#exchanges .text", "#logs .text", "#events .text", "#output", "#facts dt", "#facts dd",
		} {
			g.Expect(b.texts(selector)).To(ContainElement(ContainSubstring(hostile)), selector)
		}
	})

	t.Run("draws only a little of a long run at once", func(t *testing.T) {
		g := b.open(t, longRun(100_000))
		g.Expect(len(b.texts("#chart *, li"))).To(BeNumerically("<", 2000))
		g.Expect(b.texts("#exchanges" + before)).To(ConsistOf(HaveSuffix("offset 50000")))
		lane := b.find("#nodes .span")
		b.drag(lane.right-50, lane.right-50, lane.y)
		g.Expect(b.texts("#exchanges .gap")).To(ContainElement("100 left out of this page"))
	})

	for name, run := range map[string]report.Run{"of nothing": {}, "of a crowd": crowded("x", 2000)} {
		t.Run("makes sense "+name, func(t *testing.T) {
			g := b.open(t, run)
			b.click("#zoom-in")
			g.Expect(b.texts("#axis text")).NotTo(BeEmpty())
			g.Expect(each[string](b, "#chart", "String(/NaN|Infinity|undefined/.test(e.outerHTML))")).To(ConsistOf("false"))
		})
	}
}
