package manual

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestCommands(t *testing.T) {
	for script, want := range map[string][][]string{
		"a b  # it's no command\nc":         {{"a", "b"}, {"c"}},
		"A=1 a --b='c d' \\\n  \"e|f\" > g": {{"a", "--b=c d", "e|f"}},
		`export A=$(a | b 'join(",")')`:     {{"a"}, {"b", `join(",")`}},
		`a "$(b c)/d" && e`:                 {{"a", "OUTPUT/d"}, {"b", "c"}, {"e"}},
	} {
		NewWithT(t).Expect(Commands(script)).To(Equal(want), script)
	}
	NewWithT(t).Expect(Commands("a 'b")).Error().To(MatchError(ContainSubstring("closing quote")))
}
