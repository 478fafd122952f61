package manual

import (
	"errors"
	"io"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Commands returns the words of each command in a script. It runs nothing, so each $(...) stands for the word OUTPUT.
func Commands(script string) (commands [][]string, _ error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	shell := &expand.Config{CmdSubst: func(output io.Writer, _ *syntax.CmdSubst) error {
		_, err := io.WriteString(output, "OUTPUT")
		return err
	}}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
			words, mistake := expand.Fields(shell, call.Args...)
			if err = errors.Join(err, mistake); len(words) > 0 {
				commands = append(commands, words)
			}
		}
		return true
	})
	return commands, err
}
