package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/test/manual"
)

func TestTheCommandsInTheManualParse(t *testing.T) {
	checked := 0
	try := func(at, script string, whole bool) {
		// Package manual reports a script that does not parse, and most code spans are no scripts.
		commands, _ := manual.Commands(strings.ReplaceAll(script, "go run ./cmd/kraftchaos", "kraftchaos"))
		for _, words := range commands {
			if len(words) < 2 || words[0] != "kraftchaos" || words[1] == "COMMAND" {
				continue
			}
			checked++
			if err := parseCommand(words[1:], whole); err != nil {
				t.Errorf("%s: %s: %v", at, strings.Join(words, " "), err)
			}
		}
	}
	for _, page := range manual.Read(t, "../..") {
		for _, fence := range page.Fences {
			if fence.Language == "sh" {
				try(fence.At, fence.Text, true)
			}
		}
		for _, span := range page.Code {
			try(page.Path, span, false)
		}
	}
	if checked == 0 {
		t.Error("found no command in the manual")
	}
}

// parseCommand runs nothing. It checks the arguments only of a whole command line, since prose may leave them out.
func parseCommand(words []string, whole bool) error {
	command, rest, err := new(app).root().Find(words)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(rest); err != nil || !whole {
		return err
	}
	args := command.Flags().Args()
	if dashes := command.ArgsLenAtDash(); dashes >= 0 {
		args = args[:dashes]
	}
	switch command.Name() {
	case "inject":
		_, err = parseWords(args, chaos.Parse)
	case "verify":
		_, err = parseWords(args, check.Parse)
	case "check":
		if spellings, _ := command.Flags().GetStringArray("check"); len(spellings) > 0 {
			_, err = parseWords(spellings, check.Parse)
		}
	case "await":
		_, err = file.ParseAwait(joinWords(args))
	case "run", "explore", "scenarios", "prepare":
		for _, source := range args {
			// Any other file is the reader's own.
			if strings.HasPrefix(source, "examples/") || !strings.HasSuffix(source, ".yaml") {
				_, mistakes := file.Load(source, "")
				err = errors.Join(err, mistakes)
			}
		}
	}
	return errors.Join(err, command.ValidateArgs(args))
}
