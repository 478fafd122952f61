package manual

import (
	"regexp"
	"slices"
	"strings"
)

var (
	substitution = regexp.MustCompile(`\$\(((?:'[^']*'|"[^"$]*"|[^()])*)\)`)
	token        = regexp.MustCompile(`#.*|[\n|;&]|(?:'[^']*'|"[^"]*"|[^\s|;&'"])+`)
	quoted       = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	assignment   = regexp.MustCompile(`^\w+=`)
)

// Commands splits a script into the words of each command, including those in pipes and in $(...). It leaves out comments,
// redirections, and the variables set before a command. It knows only as much of the shell as the manual uses.
func Commands(script string) (commands [][]string) {
	script = substitution.ReplaceAllStringFunc(strings.ReplaceAll(script, "\\\n", " "), func(match string) string {
		commands = append(commands, Commands(match[len("$("):len(match)-len(")")])...)
		return "OUTPUT"
	})
	var words []string
	for _, word := range token.FindAllString(script+"\n", -1) {
		switch {
		case strings.HasPrefix(word, "#"), len(words) == 0 && assignment.MatchString(word):
		case slices.Contains([]string{"\n", "|", ";", "&"}, word):
			if redirection := slices.Index(words, ">"); redirection >= 0 {
				words = words[:redirection]
			}
			if len(words) > 0 {
				commands = append(commands, words)
			}
			words = nil
		default:
			words = append(words, quoted.ReplaceAllString(word, "$1$2"))
		}
	}
	return commands
}
