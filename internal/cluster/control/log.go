package control

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const (
	// maxLogBytes bounds the memory that one JVM's output takes. The older half goes first.
	maxLogBytes     = 16 << 20
	droppedNotice   = "[kraftchaos dropped earlier lines]\n"
	exitReasonLines = 6
	exitReasonWidth = 400
)

// logBuffer keeps the latest output of a JVM, or of all the runs of one node.
type logBuffer struct {
	mu      sync.Mutex
	text    []byte
	dropped int
	// droppedEpoch is the last broker epoch in the lines that were dropped.
	droppedEpoch string
	awaited      []byte
	printed      chan struct{}
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if l.awaited != nil && bytes.Contains(l.text[max(0, len(l.text)-len(p)-len(l.awaited)):], l.awaited) {
		l.awaited = nil
		close(l.printed)
	}
	if len(l.text) > maxLogBytes {
		l.keepLast(maxLogBytes / 2)
	}
	return len(p), nil
}

func (l *logBuffer) trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keepLast(0)
}

// keepLast drops whole lines. The caller holds the mutex.
func (l *logBuffer) keepLast(size int) {
	cut := len(l.text) - size
	cut += bytes.IndexByte(l.text[cut:], '\n') + 1
	l.droppedEpoch = cmp.Or(lastEpochIn(l.text[:cut]), l.droppedEpoch)
	l.text, l.dropped = append([]byte(nil), l.text[cut:]...), l.dropped+cut
}

// registration matches the log line with a broker's epoch, which no request returns.
var registration = regexp.MustCompile(`Successfully registered broker \d+ with broker epoch (\d+)`)

func lastEpochIn(text []byte) (epoch string) {
	for _, found := range registration.FindAllSubmatch(text, -1) {
		epoch = string(found[1])
	}
	return epoch
}

// brokerEpoch is empty for a broker that has never registered.
func (l *logBuffer) brokerEpoch() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(lastEpochIn(l.text), l.droppedEpoch)
}

// awaitText returns a channel that is closed once text is written. For an empty text it is never closed.
func (l *logBuffer) awaitText(text string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text != "" {
		l.awaited, l.printed = []byte(text), make(chan struct{})
	}
	return l.printed
}

// end returns the position after all that was written so far.
func (l *logBuffer) end() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dropped + len(l.text)
}

func (l *logBuffer) since(position int) string {
	text, _ := l.read(position)
	return text
}

func (l *logBuffer) read(position int) (text string, end int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position < l.dropped {
		return droppedNotice + string(l.text), l.dropped + len(l.text)
	}
	return string(l.text[min(position-l.dropped, len(l.text)):]), l.dropped + len(l.text)
}

func (l *logBuffer) String() string { return l.since(0) }

// exitReason picks from a JVM's output the lines that say why it ended: errors and
// exceptions without their stack frames, or failing that its last lines.
func exitReason(output string) string {
	output = strings.TrimPrefix(output, droppedNotice)
	var picked []string
	routine := false
	for line := range strings.Lines(output) {
		if _, rest, stamped := strings.Cut(line, "] "); stamped && strings.HasPrefix(line, "[2") {
			routine = !strings.HasPrefix(rest, "ERROR") && !strings.HasPrefix(rest, "FATAL")
			line = rest
		} else if strings.HasPrefix(line, "Exception in thread") || strings.HasPrefix(line, "Terminating due to") {
			routine = false
		}
		if routine || strings.HasPrefix(line, "\t") {
			continue
		}
		if line = clip(strings.TrimSpace(line)); line != "" && !slices.Contains(picked, line) {
			picked = append(picked, line)
		}
	}
	if len(picked) == 0 {
		for line := range strings.SplitSeq(errmsg.Tail(output, 3), "\n") {
			picked = append(picked, clip(line))
		}
	}
	return errmsg.Tail(strings.Join(picked, "\n"), exitReasonLines)
}

func clip(line string) string {
	if len(line) <= exitReasonWidth {
		return line
	}
	return strings.ToValidUTF8(line[:exitReasonWidth], "") + "..."
}
