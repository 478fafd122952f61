package bundle

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/advice"
)

// Bundle is the evidence of one run.
type Bundle struct {
	Manifest
	Dir string
	// History is the whole run. Of narrows it to what one judgement covered.
	History    history.History
	Judgements []Judgement
	// Failure is what ended the run, if that was no verdict.
	Failure string
	// CutOff says why the bundle is not whole. It is empty if it is.
	CutOff string
	Logs   map[int]string
	Output string

	// opened is when each topic's load began.
	opened []time.Duration
	closed bool
}

// Read reads a bundle as far as it goes. dir may also be a file in it.
func Read(dir string) (*Bundle, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	b := &Bundle{Dir: dir, Logs: map[int]string{}}
	if err := b.readManifest(); err != nil {
		return nil, err
	}
	err := errors.Join(readLines(b, historyFile, b.addLine), readLines(b, wireFile, b.addWire), b.readLogs(),
		readLines(b, verdictsFile, func(j Judgement) error {
			b.Judgements = append(b.Judgements, j)
			return nil
		}))
	if err != nil {
		return nil, fmt.Errorf("read the evidence in %s: %w", dir, err)
	}
	if !b.closed {
		b.CutOff = cmp.Or(b.CutOff, "the run did not end in order; it was killed, or is still going")
	}
	b.arrange()
	return b, nil
}

func (b *Bundle) readManifest() error {
	content, err := os.ReadFile(filepath.Join(b.Dir, manifestFile))
	// The version is read alone, as a later format may have changed the rest.
	var version struct {
		Format int `json:"format"`
	}
	if err == nil {
		err = json.Unmarshal(content, &version)
	}
	switch {
	case err == nil && version.Format > Format:
		return advice.New(fmt.Errorf("%s has evidence format %d, and this kraftchaos reads up to %d", b.Dir, version.Format, Format)).Try("upgrade kraftchaos")
	case err == nil && version.Format < 1:
		err = errors.New(manifestFile + " names no format")
	case err == nil:
		err = json.Unmarshal(content, &b.Manifest)
	}
	if err != nil {
		return advice.New(fmt.Errorf("%s holds no evidence: %w", b.Dir, err)).Try("name the folder that a failure printed, such as artifacts/NAME/20260131T120000")
	}
	return nil
}

// readLines stops at the first line that is damaged, since what follows may build on it.
func readLines[Content Line | wireLine | Judgement](b *Bundle, name string, add func(Content) error) error {
	disk, err := os.Open(filepath.Join(b.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer disk.Close()
	lines := bufio.NewReaderSize(disk, 1<<20)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if len(line) == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var content Content
		if err = json.Unmarshal(line, &content); err == nil {
			err = add(content)
		}
		if err != nil {
			b.CutOff = cmp.Or(b.CutOff, fmt.Sprintf("%s ends or is damaged at line %d: %v", name, number, err))
			return nil
		}
	}
}

var errOutOfTurn = errors.New("it is out of turn")

// put sets the element with a number, counted from 1, which may be the next.
func put[Element any](list *[]Element, number int, element Element) error {
	switch {
	case number < 1 || number > len(*list)+1:
		return errOutOfTurn
	case number > len(*list):
		*list = append(*list, element)
	default:
		(*list)[number-1] = element
	}
	return nil
}

func (b *Bundle) addLine(line Line) error {
	h := &b.History
	switch {
	case line.Opened != nil:
		h.Topics = append(h.Topics, history.Topic{Name: line.Opened.Name, From: line.Opened.From, FromWire: line.Opened.FromWire})
		b.opened = append(b.opened, line.Opened.At)
	case line.Fault != nil:
		return put(&h.Faults, line.Number, *line.Fault)
	case line.Outage != nil:
		return put(&h.Outages, line.Number, *line.Outage)
	case line.Event != nil:
		h.Events, h.End = append(h.Events, *line.Event), max(h.End, line.Event.At)
	case line.Change != nil:
		h.Changes = append(h.Changes, *line.Change)
	case line.Closed != nil:
		b.closed, b.Failure, h.End = true, line.Closed.Failure, line.Closed.At
	case line.Topic < 1 || line.Topic > len(h.Topics):
		return errOutOfTurn
	default:
		return b.addToTopic(&h.Topics[line.Topic-1], line)
	}
	return nil
}

func (b *Bundle) addToTopic(t *history.Topic, line Line) error {
	member := func(number int) error {
		if number < 1 || number > len(t.Consumers) {
			return errOutOfTurn
		}
		return nil
	}
	switch {
	case line.Send != nil:
		b.History.End = max(b.History.End, line.Send.Begin, line.Send.End)
		return put(&t.Sends, line.Send.ID, *line.Send)
	case line.Consumer != nil:
		return put(&t.Consumers, line.Number, *line.Consumer)
	case line.Transaction != nil:
		return put(&t.Transactions, line.Number, *line.Transaction)
	case line.Delivery != nil:
		t.Deliveries = append(t.Deliveries, *line.Delivery)
		return member(line.Delivery.Consumer)
	case line.Commit != nil:
		t.Commits = append(t.Commits, *line.Commit)
		return member(line.Commit.Consumer)
	case line.Log != nil:
		line.Log.Entries = t.Log.Entries
		t.Log = *line.Log
	default:
		t.Log.Entries, t.Log.Obstacle = append(t.Log.Entries, line.Entries...), "the evidence is cut off"
	}
	return nil
}

func (b *Bundle) addWire(line wireLine) error {
	if trace := &b.History.Wire; line.Exchange != nil {
		trace.Exchanges = append(trace.Exchanges, *line.Exchange)
	} else if line.Connection != nil {
		trace.Connections = append(trace.Connections, *line.Connection)
	}
	return nil
}

func (b *Bundle) readLogs() error {
	files, err := os.ReadDir(b.Dir)
	for _, f := range files {
		var node int
		if _, notLog := fmt.Sscanf(f.Name(), logFiles, &node); notLog != nil && f.Name() != outputFile {
			continue
		}
		content, err := os.ReadFile(filepath.Join(b.Dir, f.Name()))
		if err != nil {
			return err
		}
		if f.Name() == outputFile {
			b.Output = string(content)
		} else {
			b.Logs[node] = string(content)
		}
	}
	return err
}

// arrange puts what was written as it ended into the order that a history has.
func (b *Bundle) arrange() {
	h := &b.History
	h.Evidence, h.Rerun = b.Dir, b.Rerun
	if len(b.opened) > 0 {
		h.Start = b.opened[0]
	}
	slices.SortStableFunc(h.Wire.Exchanges, func(x, y wire.Exchange) int { return cmp.Or(cmp.Compare(x.Sent, y.Sent), x.ID-y.ID) })
	slices.SortStableFunc(h.Wire.Connections, func(x, y wire.Connection) int { return cmp.Or(cmp.Compare(x.Opened, y.Opened), x.ID-y.ID) })
	for _, t := range h.Topics {
		slices.SortStableFunc(t.Deliveries, func(x, y history.Delivery) int { return cmp.Compare(x.At, y.At) })
	}
	if b.CutOff != "" {
		// Requests that were open at the cut are missing, so no check may reason from an absence.
		h.Wire.Forgotten = max(h.End, 1)
	}
}
