package cli

import (
	"fmt"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kraftchaos/kraftchaos/internal/test/apicheck"
)

func TestTheCommandKeepsItsPromises(t *testing.T) {
	var present []string
	for _, command := range new(app).root().Commands() {
		present = append(present, command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			present = append(present, fmt.Sprintf("%s --%s %s, by default %q", command.Name(), flag.Name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				present = append(present, fmt.Sprintf("%s -%s is --%s", command.Name(), flag.Shorthand, flag.Name))
			}
		})
	}
	apicheck.Hold(t, "testdata/command.txt", present)
}
