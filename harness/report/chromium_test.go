//go:build unix

package report_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/runtime/child"
)

// browser drives a headless Chromium through its DevTools pipe. That takes so little that it is not worth a module in every user's go.sum.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	lastID   int
	session  string
	// requests are the addresses that the page has asked for, and complaints its exceptions and what the console shows.
	requests, complaints []string
}

// object is a JSON object of the protocol.
type object = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	g := NewWithT(t)
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the page is tested in chromium, which is not installed")
	}
	theirCommands, commands, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	replies, theirReplies, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(replies.SetReadDeadline(time.Now().Add(5 * time.Minute))).To(Succeed())

	// The sandbox does not start as root, and the only page is our own.
	command := exec.Command(program, "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--window-size=1280,2000", "--user-data-dir="+t.TempDir(),
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")
	// Every process of the browser inherits its output, so the wait for that outlasts them all.
	command.ExtraFiles, command.Stderr = []*os.File{theirCommands, theirReplies}, io.Discard
	exited, err := child.Start(command)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(errors.Join(theirCommands.Close(), theirReplies.Close())).To(Succeed())
	t.Cleanup(func() {
		_ = commands.Close() // The browser exits at the end of its pipe.
		_, _ = io.Copy(io.Discard, replies)
		_ = command.Process.Kill()
		_, _ = <-exited, replies.Close()
	})

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{})
	}
	return b
}

// result has the fields of all the results that are used.
type result struct {
	TargetID, SessionID string
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

type message struct {
	ID            int
	Method        string
	Params, Error json.RawMessage
	Result        result
}

func (b *browser) send(method string, parameters object) {
	b.t.Helper()
	b.lastID++
	command, _ := json.Marshal(object{"id": b.lastID, "method": method, "params": parameters, "sessionId": b.session})
	if _, err := b.commands.Write(append(command, 0)); err != nil {
		b.t.Fatalf("%s: %v", method, err)
	}
}

func (b *browser) receive(awaited func(message) bool) message {
	b.t.Helper()
	for {
		var m message
		encoded, err := b.replies.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(encoded[:len(encoded)-1], &m)
		}
		if err != nil || m.Error != nil || m.Result.ExceptionDetails != nil {
			b.t.Fatalf("chromium said %s: %v", encoded, err)
		}
		switch m.Method {
		case "Network.requestWillBeSent":
			var sent struct{ Request struct{ URL string } }
			_ = json.Unmarshal(m.Params, &sent)
			b.requests = append(b.requests, sent.Request.URL)
		case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
			b.complaints = append(b.complaints, string(m.Params))
		}
		if awaited(m) {
			return m
		}
	}
}

func (b *browser) call(method string, parameters object) result {
	b.t.Helper()
	b.send(method, parameters)
	return b.receive(func(m message) bool { return m.ID == b.lastID }).Result
}

// open shows a run to a test, which fails if the page complains or asks for anything but itself.
func (b *browser) open(t *testing.T, run report.Run) *WithT {
	t.Helper()
	g, path := NewWithT(t), filepath.Join(t.TempDir(), report.Page)
	page, _ := render(t, run)
	g.Expect(os.WriteFile(path, []byte(page), 0o644)).To(Succeed())
	b.t, b.requests, b.complaints = t, nil, nil
	b.send("Page.navigate", object{"url": "file://" + path})
	b.receive(func(m message) bool { return m.Method == "Page.loadEventFired" && len(b.requests) > 0 })
	t.Cleanup(func() {
		g.Expect(b.complaints).To(BeEmpty())
		g.Expect(b.requests).To(ConsistOf(HaveSuffix(report.Page)))
	})
	return g
}

// each evaluates an expression for each element e that a selector finds.
func each[Value string | []float64](b *browser, selector, expression string) (values []Value) {
	b.t.Helper()
	script := fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => %s)", selector, expression)
	if err := json.Unmarshal(b.call("Runtime.evaluate", object{"expression": script, "returnByValue": true}).Result.Value, &values); err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return values
}

// texts leaves out the tooltips that the elements hold.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return each[string](b, selector, `[...e.childNodes].filter(n => n.nodeName != "title").map(n => n.textContent).join(" ")`)
}

type box struct{ left, middle, right, y float64 }

// find returns where the first match is in the window.
func (b *browser) find(selector string) box {
	b.t.Helper()
	boxes := each[[]float64](b, selector, "(r => [r.left, r.right, r.top + r.height / 2])(e.getBoundingClientRect())")
	if len(boxes) == 0 {
		b.t.Fatalf("the page has no %s", selector)
	}
	return box{boxes[0][0], (boxes[0][0] + boxes[0][1]) / 2, boxes[0][1], boxes[0][2]}
}

func (b *browser) drag(from, to, y float64) {
	b.t.Helper()
	b.call("Input.dispatchMouseEvent", object{"type": "mousePressed", "x": from, "y": y, "button": "left", "clickCount": 1})
	b.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": to, "y": y, "button": "left"})
	b.call("Input.dispatchMouseEvent", object{"type": "mouseReleased", "x": to, "y": y, "button": "left", "clickCount": 1})
}

func (b *browser) click(selector string) {
	b.t.Helper()
	target := b.find(selector)
	b.drag(target.middle, target.middle, target.y)
}
