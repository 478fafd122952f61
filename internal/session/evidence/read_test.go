package evidence_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// sample is from a real run, with its node log shortened. Users keep bundles, so it must never be written again.
const sample = "testdata/format-1"

func copyOfSample(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	NewWithT(t).Expect(os.CopyFS(dir, os.DirFS(sample))).To(Succeed())
	return dir
}

func read(t *testing.T, dir string) *evidence.Bundle {
	t.Helper()
	b, err := evidence.Read(dir)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return b
}

func edit(t *testing.T, path string, change func(string) string) {
	t.Helper()
	g := NewWithT(t)
	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	changed := change(string(content))
	g.Expect(changed).NotTo(Equal(string(content)))
	g.Expect(os.WriteFile(path, []byte(changed), 0o644)).To(Succeed())
}

func statuses(verdicts []check.Verdict) map[string]check.Status {
	byName := map[string]check.Status{}
	for _, verdict := range verdicts {
		byName[verdict.Name] = verdict.Status
	}
	return byName
}

func checksOf(t *testing.T, b *evidence.Bundle) (checks []check.Check) {
	t.Helper()
	for _, verdict := range b.Judgements[0].Verdicts {
		c, err := check.Parse(verdict.Name)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		checks = append(checks, c)
	}
	return checks
}

func TestFormat1OpensWholeWithTheSameVerdicts(t *testing.T) {
	g := NewWithT(t)
	b := read(t, filepath.Join(copyOfSample(t), "history.jsonl"))
	g.Expect(b.CutOff).To(BeEmpty())
	g.Expect(b.Manifest).To(And(HaveField("Name", "TestOrdersSurviveALostReply"), HaveField("Kafka", "4.4.0"), HaveField("Seed", uint64(42616))))
	g.Expect(b.Logs[1]).To(ContainSubstring("Kafka Server started"))

	h, verdicts := b.Judge(checksOf(t, b)...)
	g.Expect(h.Topics).To(ConsistOf(And(HaveField("Sends", HaveLen(5)), HaveField("Deliveries", HaveLen(6)), HaveField("Log.Entries", HaveLen(6)))))
	g.Expect(h.Wire.Count(wire.Filter{API: wire.Produce})).To(Equal(6))
	g.Expect(statuses(verdicts)).To(And(HaveLen(10), HaveKeyWithValue("no-duplicates", check.Broken), Equal(statuses(b.Judgements[0].Verdicts))))

	page, err := b.Render()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile(page)).To(ContainSubstring("1 of 5 records are in orders more than once"))
}

// treacherous writes a run whose beginning alone gives other verdicts: the consumer catches up after the final
// read, an outage excuses a long wait, and a hung send, an error and a Metadata request come last.
func treacherous(t *testing.T) string {
	t.Helper()
	const s = time.Second
	first, second := history.Position{Offset: 0}, history.Position{Offset: 1}
	w := evidence.Create(t.TempDir(), evidence.Manifest{Name: "treacherous"})
	h := history.History{
		Start: s, End: 20 * s, Evidence: w.Dir(),
		Topics: []history.Topic{{
			Name: "orders", Consumers: []history.Consumer{{Group: "billing", Begin: s}},
			Sends: []history.Send{
				{ID: 1, Begin: s, End: 2 * s, Outcome: history.Acknowledged},
				{ID: 2, Begin: 3 * s, End: 12 * s, Outcome: history.Acknowledged},
			},
			Deliveries: []history.Delivery{{ID: 1, Consumer: 1, At: 2 * s}, {ID: 2, Consumer: 1, At: 13 * s}},
			Log:        history.Log{Entries: []history.Entry{{ID: 1, Position: first}, {ID: 2, Position: second}}, Complete: true},
		}, {
			Name: "audit", Sends: []history.Send{{ID: 1, Begin: s, End: 2 * s, Outcome: history.Acknowledged}, {ID: 2, Begin: 19 * s, Hung: true}},
			Log: history.Log{Complete: true, Entries: []history.Entry{{ID: 1, Position: first}, {ID: 1, Position: second}}},
		}},
		Faults:  []history.Fault{{Spelling: "kill node:1", Begin: 3 * s, End: 11 * s}},
		Outages: []history.Outage{{Topic: "orders", Begin: 3 * s, End: 11 * s, Reason: "no leader"}},
		Wire: wire.Trace{Exchanges: []wire.Exchange{
			{ID: 1, API: wire.Metadata, Sent: s, Ended: 2 * s, Fate: wire.Answered},
			{ID: 2, API: wire.Produce, Sent: 3 * s, Ended: 4 * s, Fate: wire.Answered, Error: wire.RequestTimedOut},
			{ID: 3, API: wire.Produce, Sent: 5 * s, Ended: 6 * s, Fate: wire.Answered},
		}},
	}
	write(w, h)
	_, _ = w.Write([]byte("published\n"))
	evidence.Judged(h, check.Run(h, check.NoLoss, check.NoDuplicates, check.AllConsumed, check.NoHang, check.RecoversWithin(5*s),
		check.NeverSawError(wire.Filter{}), check.SawError(wire.Filter{}), check.Requests(wire.Filter{API: wire.Metadata}, 1, 1)))
	NewWithT(t).Expect(w.Close(evidence.Closed{At: h.End})).To(Succeed())
	return w.Dir()
}

// cuts returns the lengths to cut a file to, the longest first. For a long file, or with -short, they are a sample and those around each line's end.
func cuts(content []byte) (lengths []int) {
	for length := len(content) - 1; length >= 0; length-- {
		if !testing.Short() && len(content) < 4000 || length == 0 || content[length] == '\n' || content[length-1] == '\n' || length%97 == 0 {
			lengths = append(lengths, length)
		}
	}
	return lengths
}

// linesRead counts what a bundle holds, as a measure of how far it was read.
func linesRead(b *evidence.Bundle) int {
	h := b.History
	count := len(h.Events) + len(h.Wire.Exchanges) + len(h.Wire.Connections) + len(b.Judgements) + len(b.Logs[1]) + len(b.Output)
	for _, topic := range h.Topics {
		count += len(topic.Sends) + len(topic.Deliveries) + len(topic.Log.Entries)
	}
	return count
}

func TestEveryCutIsReadAsFarAsItGoesAndGivesNoFalseVerdict(t *testing.T) {
	for name, create := range map[string]func(*testing.T) string{"real": copyOfSample, "treacherous": treacherous} {
		files, _ := os.ReadDir(create(t))
		for _, file := range files {
			t.Run(name+"/"+file.Name(), func(t *testing.T) {
				cutEverywhere(t, create(t), file.Name(), filepath.Ext(file.Name()) == ".jsonl")
			})
		}
	}
}

func cutEverywhere(t *testing.T, dir, file string, judgedFrom bool) {
	g, path, whole := NewWithT(t), filepath.Join(dir, file), read(t, dir)
	checks, truth := checksOf(t, whole), statuses(whole.Judgements[0].Verdicts)
	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	previous := linesRead(whole)
	for _, length := range cuts(content) {
		g.Expect(os.Truncate(path, int64(length))).To(Succeed())
		b, err := evidence.Read(dir)
		if file == "manifest.json" && !bytes.Contains(content[:length], []byte(`"format": 1,`)) {
			g.Expect(err).To(MatchError(ContainSubstring("names no format")))
			continue
		}
		g.Expect(err).NotTo(HaveOccurred(), "at %d bytes", length)
		if file != "manifest.json" || !json.Valid(content[:length]) {
			g.Expect(b.CutOff).NotTo(BeEmpty(), "at %d bytes", length)
		}
		// Only the truncated line is lost, and a line holds at most six entries.
		g.Expect(previous-linesRead(b)).To(BeNumerically("<=", max(6, len(content)-length)), "at %d bytes", length)
		previous, content = linesRead(b), content[:length]

		_, named := b.Judge(checks...)
		_, own := b.Judge()
		_, recorded := b.Last()
		for _, verdict := range slices.Concat(named, own, recorded) {
			allowed := []check.Status{truth[verdict.Name]}
			if judgedFrom && allowed[0] == check.Broken {
				allowed = append(allowed, check.Inconclusive)
			} else if judgedFrom {
				allowed[0] = check.Inconclusive
			}
			g.Expect(allowed).To(ContainElement(verdict.Status), "%s at %d bytes: %s", verdict.Name, length, verdict.Summary)
		}
	}
}

func TestAKilledRunIsJudgedByTheChecksThatItMeantToApply(t *testing.T) {
	g, dir := NewWithT(t), copyOfSample(t)
	g.Expect(os.Remove(filepath.Join(dir, "verdicts.jsonl"))).To(Succeed())
	edit(t, filepath.Join(dir, "history.jsonl"), func(text string) string {
		open, _, _ := strings.Cut(text, `{"closed"`)
		return open
	})
	edit(t, filepath.Join(dir, "manifest.json"), strings.NewReplacer(`"seed"`, `"checks": ["no-loss", "no-duplicates", "my-own"], "seed"`).Replace)
	b := read(t, dir)
	g.Expect(b.CutOff).To(ContainSubstring("it was killed"))
	_, verdicts := b.Judge()
	g.Expect(statuses(verdicts)).To(Equal(map[string]check.Status{"no-loss": check.Inconclusive, "no-duplicates": check.Broken, "my-own": check.Inconclusive}))
}

func TestDamageIsNamedAndGivesNoFalseVerdict(t *testing.T) {
	const send = `{"topic":1,"send":{"id":4,`
	for name, damage := range map[string]struct{ file, old, new, says string }{
		"bytes that are no JSON":   {"history.jsonl", send, "\x00\xff" + send, `^history.jsonl is damaged at line \d+: invalid character`},
		"an empty line":            {"history.jsonl", send, "\n" + send, `^history.jsonl is damaged at line`},
		"a topic that is unknown":  {"history.jsonl", send, `{"topic":7,"send":{"id":4,`, `out of turn`},
		"an id far ahead":          {"history.jsonl", send, `{"topic":1,"send":{"id":4000000000,`, `out of turn`},
		"a consumer that is alien": {"history.jsonl", `"delivery":{"id":4,"consumer":1`, `"delivery":{"id":4,"consumer":9`, `out of turn`},
		"an outcome that is none":  {"history.jsonl", `"acknowledged"`, `"perhaps"`, `"perhaps" is not an outcome`},
		"a digit that has changed": {"history.jsonl", `{"id":4,"position"`, `{"id":9,"position"`, `^history.jsonl has changed since it was written`},
		"a changed trace":          {"wire.jsonl", `"OffsetCommit"`, `"OffsetDelete"`, `^wire.jsonl has changed`},
		"a damaged verdict":        {"verdicts.jsonl", `"broken"`, `"braken"`, `^verdicts.jsonl is damaged at line 1`},
	} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), copyOfSample(t)
			checks := checksOf(t, read(t, dir))
			edit(t, filepath.Join(dir, damage.file), strings.NewReplacer(damage.old, damage.new).Replace)
			b := read(t, dir)
			g.Expect(b.CutOff).To(MatchRegexp(damage.says))
			g.Expect(b.History.Topics[0].Sends).NotTo(BeEmpty())
			_, verdicts := b.Judge(checks...)
			g.Expect(verdicts).To(HaveEach(HaveField("Status", check.Inconclusive)))
			page, err := b.Render()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(os.ReadFile(page)).To(ContainSubstring("This evidence is cut off"))
		})
	}
}

func TestAFileThatIsGoneIsMissed(t *testing.T) {
	for _, file := range []string{"wire.jsonl", "verdicts.jsonl", "node-1.log"} {
		g, dir := NewWithT(t), copyOfSample(t)
		g.Expect(os.Rename(filepath.Join(dir, file), filepath.Join(dir, file+".gz"))).To(Succeed())
		b := read(t, dir)
		g.Expect(b.CutOff).To(HavePrefix(file + " has 0 of its"))
		if file == "node-1.log" {
			g.Expect(b.Logs).To(BeEmpty(), "what is compressed is no log")
		}
	}
}

func TestWhatIsNoBundleOfOursIsRefusedByName(t *testing.T) {
	for manifest, says := range map[string]string{
		`{"format": 2, "seed": "of another type"}`: `has evidence format 2, and this kraftchaos reads up to 1\s+try +upgrade kraftchaos`,
		`{"format": 12, "na`:                       `has evidence format 12`,
		`{"name": "a web app"}`:                    `holds no evidence: manifest.json names no format\s+try +name the folder`,
		`<html>`:                                   `holds no evidence`,
		`[1]`:                                      `holds no evidence`,
	} {
		g, dir := NewWithT(t), copyOfSample(t)
		edit(t, filepath.Join(dir, "manifest.json"), func(string) string { return manifest })
		g.Expect(evidence.Read(dir)).Error().To(MatchError(And(HavePrefix(dir), MatchRegexp(says))))
	}
	NewWithT(t).Expect(evidence.Read(t.TempDir())).Error().To(MatchError(ContainSubstring("holds no evidence")))
}
