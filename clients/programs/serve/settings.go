package serve

import (
	"flag"
	"fmt"
	"strings"
)

// Settings maps a client's setting names to their values.
type Settings map[string]string

// The settings that every client gets.
const (
	Bootstrap = "bootstrap.servers"
	ClientID  = "client.id"
	Group     = "group.id"
)

// Brokers returns the bootstrap addresses.
func (s Settings) Brokers() []string { return strings.Split(s[Bootstrap], ",") }

// Parse sets the flag of each setting's name. A setting that has no flag is an error.
func (s Settings) Parse(known *flag.FlagSet) error {
	for name, value := range s {
		if name == Bootstrap || name == ClientID || name == Group {
			continue
		}
		if err := known.Set(name, value); err != nil {
			return fmt.Errorf("%s=%s: %w", name, value, err)
		}
	}
	return nil
}
