package driver_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
)

// scripted returns a producer whose program answers each call with the lines for its verb, and hangs up on any other.
func scripted(t *testing.T, answers map[string][]string) *driver.Client {
	t.Helper()
	answers["open"] = []string{"ok\t"}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for calls := bufio.NewScanner(far); calls.Scan(); {
			call := strings.Split(calls.Text(), "\t")
			if answers[call[1]] == nil {
				return
			}
			for _, answer := range answers[call[1]] {
				fmt.Fprintf(far, "%s\t%s\n", call[0], answer)
			}
		}
	}()
	client, err := driver.Open(t.Context(), near, driver.Producer, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestSendReportsTheAnswer(t *testing.T) {
	for answer, want := range map[string]string{
		"ok\t2 7":         "&{2 7} <nil>",
		"ok\t0 -1":        "<nil> <nil>",
		"ok\tnonsense":    "<nil> expected integer",
		"failed\ttoo big": "<nil> too big",
	} {
		ended := make(chan string, 2)
		scripted(t, map[string][]string{"send": {answer}}).Send("orders", 0, workload.Record{}, func(at *history.Position, err error) {
			ended <- fmt.Sprint(at, " ", err)
		})
		if got := <-ended; got != want {
			t.Errorf("%q gave %q, want %q", answer, got, want)
		}
	}
}

func TestCallsFailWhenTheProgramDisconnects(t *testing.T) {
	client := scripted(t, map[string][]string{})
	for _, when := range []string{"during", "before"} {
		if err := client.Publish(t.Context(), "orders", 0, "value"); !errors.Is(err, driver.ErrDisconnected) {
			t.Errorf("a program that disconnected %s the call gave %v", when, err)
		}
	}
}

func TestTextCannotBecomeAnotherCall(t *testing.T) {
	client := scripted(t, map[string][]string{"send": {"ok\t0 0"}})
	if err := client.Publish(t.Context(), "orders\n9\tstop", 0, ""); err == nil || !strings.Contains(err.Error(), "line break") {
		t.Errorf("a topic with a line break gave %v", err)
	}
	if err := client.Publish(t.Context(), "orders", 0, "a\tvalue\n9\tstop"); err != nil {
		t.Errorf("a value with a line break gave %v", err)
	}
}
