package control

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/advice"
)

const (
	// maxLogBytes bounds the memory that one JVM's output takes. The older half goes first.
	maxLogBytes    = 16 << 20
	droppedNotice  = "[kraftchaos dropped earlier lines]\n"
	complaintLines = 6
	complaintWidth = 400
)

// logBuffer keeps the latest output of a JVM, or of all the runs of one node.
type logBuffer struct {
	mu      sync.Mutex
	text    []byte
	dropped int
	awaited []byte
	printed chan struct{}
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
		cut := len(l.text) - maxLogBytes/2
		cut += bytes.IndexByte(l.text[cut:], '\n') + 1
		l.text, l.dropped = slices.Clone(l.text[cut:]), l.dropped+cut
	}
	return len(p), nil
}

// awaitText returns a channel that is closed once text is written. An empty text never is.
func (l *logBuffer) awaitText(text string) <-chan struct{} {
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

// complaint picks from a JVM's output the lines that say why it ended: errors and
// exceptions without their stack frames, or failing that its last lines.
func complaint(output string) string {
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
		for line := range strings.SplitSeq(advice.Tail(output, 3), "\n") {
			picked = append(picked, clip(line))
		}
	}
	return advice.Tail(strings.Join(picked, "\n"), complaintLines)
}

func clip(line string) string {
	if len(line) <= complaintWidth {
		return line
	}
	return strings.ToValidUTF8(line[:complaintWidth], "") + "..."
}
