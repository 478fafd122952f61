package bundle

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// Of returns the history that a judgement was made on.
func (b *Bundle) Of(j Judgement) history.History {
	h := b.History.Since(j.Start)
	h.Start, h.End, h.Topics = j.Start, j.End, nil
	for _, name := range j.Topics {
		// A topic may have had several loads, and the one that was judged is the first that began in time.
		latest := -1
		for i, topic := range b.History.Topics {
			if topic.Name == name && b.opened[i] <= j.End && (latest < 0 || b.opened[latest] < j.Start) {
				latest = i
			}
		}
		if latest >= 0 {
			h.Topics = append(h.Topics, b.History.Topics[latest])
		}
	}
	h.Faults = j.Faults
	h.Wire.Exchanges = slices.DeleteFunc(h.Wire.Exchanges, func(e wire.Exchange) bool { return e.Sent > j.End })
	for i, e := range h.Wire.Exchanges {
		if e.Ended > j.End {
			h.Wire.Exchanges[i].Fate, h.Wire.Exchanges[i].Ended = wire.Pending, 0
		}
	}
	h.Wire.Connections = slices.DeleteFunc(h.Wire.Connections, func(c wire.Connection) bool { return c.Opened > j.End })
	for i, c := range h.Wire.Connections {
		if c.Closed > j.End {
			h.Wire.Connections[i].Ending, h.Wire.Connections[i].Closed = "", 0
		}
	}
	return h
}

// Last returns the history and the verdicts of the worst judgement, the latest among
// equals. With no judgement it returns the whole history.
func (b *Bundle) Last() (history.History, []check.Verdict) {
	if len(b.Judgements) == 0 {
		return b.History, nil
	}
	worst := b.Judgements[0]
	for _, j := range b.Judgements {
		if check.Worst(j.Verdicts) >= check.Worst(worst.Verdicts) {
			worst = j
		}
	}
	return b.Of(worst), worst.Verdicts
}

// Judge judges Last's history again. With no checks it takes those of that judgement, or else
// those that the run meant to apply. A verdict that is not of a built-in check is kept as it was.
func (b *Bundle) Judge(checks ...check.Check) (history.History, []check.Verdict) {
	h, verdicts := b.Last()
	if len(checks) > 0 {
		return h, check.Run(h, checks...)
	}
	verdicts = slices.Clone(verdicts)
	if len(verdicts) == 0 {
		for _, name := range b.Checks {
			verdicts = append(verdicts, check.Verdict{Name: name, Finding: check.Finding{Status: check.Inconclusive, Summary: "it is not a built-in check"}})
		}
	}
	for i, verdict := range verdicts {
		if builtIn, err := check.Parse(verdict.Name); err == nil {
			verdicts[i] = check.Run(h, builtIn)[0]
		}
	}
	return h, verdicts
}

// Render writes the bundle's report, on Last's history, and returns its path.
func (b *Bundle) Render() (string, error) {
	h, verdicts := b.Last()
	if len(verdicts) == 0 {
		h, verdicts = b.Judge()
	}
	var page bytes.Buffer
	err := report.HTML(&page, report.Run{
		Name: b.Name, History: h, Verdicts: verdicts, Failure: b.Failure, CutOff: b.CutOff, Started: b.Started, Logs: b.Logs, Output: b.Output,
		Facts: []check.Detail{
			{Label: "Kafka", Text: b.Kafka}, {Label: "runtime", Text: b.Runtime}, {Label: "seed", Text: strconv.FormatUint(b.Seed, 10)},
			{Label: "kraftchaos", Text: b.Kraftchaos}, {Label: "config", Text: compact(b.Config)},
		},
	})
	path := filepath.Join(b.Dir, report.Page)
	if err == nil {
		err = os.WriteFile(path, page.Bytes(), 0o644)
	}
	return path, err
}

func compact(config json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Compact(&text, config) // It was parsed with the manifest.
	return text.String()
}
